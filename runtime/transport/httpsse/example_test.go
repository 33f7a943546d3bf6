package httpsse_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport/httpsse"
	"github.com/mcpmill/mcpmill/runtime/transport/streamable"
)

// One server can have both transports, side by side.
func Example() {
	srv := server.New("desk", "1.0.0")
	mux := http.NewServeMux()
	mux.Handle("/mcp", streamable.NewHandler(srv))
	mux.Handle("/sse", httpsse.NewHandler(srv))
	site := httptest.NewServer(mux)
	defer site.Close()

	c, err := client.Connect(context.Background(), httpsse.URL(site.URL+"/sse"), client.WithRevision(protocol.V20241105))
	if err != nil {
		panic(err)
	}
	defer c.Close()
	fmt.Println(c.Server().Info.Name, "speaks", c.Revision())
	// Output: desk speaks 2024-11-05
}
