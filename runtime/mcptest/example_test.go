package mcptest_test

import (
	"context"
	"fmt"
	"log"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/mcptest"
	"github.com/mcpmill/mcpmill/runtime/server"
)

// In a test, Connect does this, checks every message, and closes the client.
func ExampleTransport() {
	srv := server.New("clock", "1.0.0")
	err := server.AddTool(srv, protocol.Tool{Name: "revision"}, func(_ context.Context, req *server.Request, _ struct{}) (string, error) {
		return "served at " + string(req.Revision), nil
	})
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	c, err := client.Connect(ctx, mcptest.Transport(srv), client.WithRevision(protocol.V20250326))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	fmt.Println(client.CallToolAs[string](ctx, c, "revision", nil))
	// Output: served at 2025-03-26 <nil>
}
