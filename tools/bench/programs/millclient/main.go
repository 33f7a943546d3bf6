// Millclient is a client of the echo server on mcpmill, with its defaults.
package main

import (
	"context"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/transport"
	"github.com/mcpmill/mcpmill/runtime/transport/stdio"
	"github.com/mcpmill/mcpmill/runtime/transport/streamable"
	"github.com/mcpmill/mcpmill/tools/bench/internal/rival"
)

func main() { rival.Program{Connect: connect}.Main() }

func connect(ctx context.Context, server, revision string) (rival.Echo, error) {
	var link transport.Transport = stdio.Command(server)
	if rival.IsURL(server) {
		link = streamable.URL(server, streamable.WithHTTPClient(rival.HTTPClient()))
	}
	c, err := client.Connect(ctx, link,
		client.WithInfo(protocol.Implementation{Name: "bench", Version: "1.0.0"}), client.WithRevision(protocol.Revision(revision)))
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, in rival.Message) (string, error) {
		result, err := c.CallTool(ctx, "echo", in)
		if err != nil || len(result.Content) != 1 {
			return "", err
		}
		return result.Content[0].(*protocol.TextContent).Text, nil
	}, nil
}
