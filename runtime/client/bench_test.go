package client_test

import (
	"context"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/mcptest"
	"github.com/mcpmill/mcpmill/runtime/server"
)

// BenchmarkCallTool measures a round trip in memory, the server's share included.
func BenchmarkCallTool(b *testing.B) {
	srv := newServer()
	if err := server.AddTool(srv, protocol.Tool{Name: "greet"}, func(_ context.Context, _ *server.Request, p person) (string, error) { return p.Name, nil }); err != nil {
		b.Fatal(err)
	}
	for _, r := range []protocol.Revision{lastWithInit, current} {
		b.Run(string(r), func(b *testing.B) {
			c, err := client.Connect(b.Context(), mcptest.Transport(srv), client.WithRevision(r))
			if err != nil {
				b.Fatal(err)
			}
			defer c.Close()
			b.ReportAllocs()
			for b.Loop() {
				if result, err := c.CallTool(b.Context(), "greet", person{"Ada", 36}); err != nil || result.IsError {
					b.Fatal(result, err)
				}
			}
		})
	}
}
