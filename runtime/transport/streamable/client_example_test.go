package streamable_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport"
	"github.com/mcpmill/mcpmill/runtime/transport/streamable"
)

func ExampleURL() {
	srv := server.New("desk", "1.0.0")
	err := server.AddTool(srv, protocol.Tool{Name: "tenant"}, func(ctx context.Context, _ *server.Request, _ struct{}) (string, error) {
		return streamable.Header(ctx).Get("X-Tenant"), nil
	})
	if err != nil {
		log.Fatal(err)
	}
	site := httptest.NewServer(streamable.NewHandler(srv))
	defer site.Close()

	ctx := context.Background()
	c, err := client.Connect(ctx, streamable.URL(site.URL, streamable.WithHeader("X-Tenant", "north")))
	if err != nil {
		panic(err)
	}
	defer c.Close()
	fmt.Println(client.CallToolAs[string](ctx, c, "tenant", nil))

	south := streamable.ContextWithHeader(ctx, http.Header{"X-Tenant": {"south"}})
	fmt.Println(client.CallToolAs[string](south, c, "tenant", nil))
	// Output:
	// north <nil>
	// south <nil>
}

func ExampleURL_statusError() {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "120")
		http.Error(w, "down for repairs", http.StatusServiceUnavailable)
	}))
	defer site.Close()

	_, err := client.Connect(context.Background(), streamable.URL(site.URL))
	if status, ok := errors.AsType[*transport.StatusError](err); ok {
		fmt.Println(status.StatusCode, http.Header(status.Header).Get("Retry-After"))
	}
	fmt.Println(err)
	// Output:
	// 503 120
	// server/discover: the server answered with HTTP status 503 and a body of type "text/plain", "down for repairs"
}
