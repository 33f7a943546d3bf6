package client_test

import (
	"context"
	"strings"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/mcptest"
	"github.com/mcpmill/mcpmill/runtime/server"
)

func TestARootMustBeAFileURI(t *testing.T) {
	srv := server.New("test", "1")
	err := server.AddTool(srv, protocol.Tool{Name: "root"}, func(ctx context.Context, req *server.Request, _ struct{}) (string, error) {
		result, err := server.Ask(req, "roots", protocol.RootsList, nil).Answer(ctx)
		if err != nil {
			return "", err
		}
		return result.Roots[0].URI, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for uri, valid := range map[string]bool{"file:///src": true, "FILE:///src": true, "/src": false, "https://example.com/src": false} {
		c := mcptest.Connect(t, srv, client.WithRoots(func(context.Context) ([]protocol.Root, error) { return []protocol.Root{{URI: uri}}, nil }))
		got, err := client.CallToolAs[string](t.Context(), c, "root", nil)
		if refused := err != nil && strings.Contains(err.Error(), "does not start with file://"); refused == valid || valid && got != uri {
			t.Errorf("%s gave %q, %v", uri, got, err)
		}
	}
}
