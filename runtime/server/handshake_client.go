package server

import (
	"bytes"
	"fmt"

	"github.com/mcpmill/mcpmill/internal/rawjson"
	"github.com/mcpmill/mcpmill/protocol"
)

// maxIntroduction bounds what a session keeps of its initialize request.
const maxIntroduction = 64 << 10

// keepClient copies what the params of initialize say of the client. Icons are
// the one part that is large in honest use, so they give way first.
func (h *handshake) keepClient(params []byte) error {
	client, capabilities := rawjson.Get(params, "clientInfo"), rawjson.Get(params, "capabilities")
	if len(client)+len(capabilities) > maxIntroduction {
		client = rawjson.Set(client, "icons", nil)
	}
	if len(client)+len(capabilities) > maxIntroduction {
		return &protocol.Error{
			Code:    protocol.CodeInvalidParams,
			Message: fmt.Sprintf("clientInfo and capabilities are together larger than the limit of %d bytes", maxIntroduction),
		}
	}
	h.client, h.capabilities = bytes.Clone(client), bytes.Clone(capabilities)
	return nil
}
