package bridge

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/server"
)

// Tasks end at the bridge: it waits for the upstream's, and its clients make plain calls.

// mirrored returns the upstream's capabilities as a client of the bridge can use them.
func mirrored(all protocol.ServerCapabilities) protocol.ServerCapabilities {
	all.Tasks, all.Extensions = nil, without(all.Extensions, protocol.ExtensionTasks)
	return all
}

func isAboutTasks(r protocol.Revision, method string) bool {
	info, _ := r.Method(method)
	return info.Extension == protocol.ExtensionTasks || strings.HasPrefix(info.Capability, "tasks") || info.Name == protocol.NotificationsTasksStatus.Name()
}

func withoutTasks(next server.Handler) server.Handler {
	return func(ctx context.Context, req *server.Request) (json.RawMessage, error) {
		if !isAboutTasks(req.Revision, req.Method) || req.ID.IsZero() {
			return next(ctx, req)
		}
		name, _ := json.Marshal(req.Method) // a string
		return nil, &protocol.Error{Code: protocol.CodeMethodNotFound, Message: "Method not found", Data: name}
	}
}
