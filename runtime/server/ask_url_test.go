package server_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/mcptest"
	"github.com/mcpmill/mcpmill/runtime/server"
)

func TestOnlyAnAbsoluteURLIsPutToTheUser(t *testing.T) {
	type visit struct{ URL string }
	srv := server.New("test", "1")
	err := server.AddTool(srv, protocol.Tool{Name: "visit"}, func(ctx context.Context, req *server.Request, in visit) (string, error) {
		result, err := server.ElicitURL(req, "visit", "Go there", in.URL).Answer(ctx)
		return string(result.Action), err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, revision := range []protocol.Revision{protocol.V20251125, protocol.V20260728} {
		c := mcptest.Connect(t, srv, client.WithRevision(revision),
			client.WithCapabilities(protocol.ClientCapabilities{Elicitation: &protocol.ElicitationCapability{URL: json.RawMessage("{}")}}),
			client.WithElicitation(func(context.Context, protocol.ElicitRequestParams) (*protocol.ElicitResult, error) {
				return &protocol.ElicitResult{Action: protocol.ElicitActionAccept}, nil
			}))
		if got, err := client.CallToolAs[string](t.Context(), c, "visit", visit{"https://example.com/in"}); got != "accept" {
			t.Errorf("at %s, a good URL gave %q, %v", revision, got, err)
		}
		for _, bad := range []string{"", "/in", "example.com/in", "https://exa mple.com"} {
			if _, err := client.CallToolAs[string](t.Context(), c, "visit", visit{bad}); err == nil || !strings.Contains(err.Error(), "not an absolute URL") {
				t.Errorf("at %s, %q gave %v", revision, bad, err)
			}
		}
	}
}
