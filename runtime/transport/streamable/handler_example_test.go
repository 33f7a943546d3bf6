package streamable_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport/streamable"
)

func ExampleHandler_Serve() {
	srv := server.New("desk", "1.0.0")
	serve := func(ctx context.Context) error {
		listener, err := net.Listen("tcp", "127.0.0.1:8080")
		if err != nil {
			return err
		}
		return streamable.NewHandler(srv).Serve(ctx, listener) // at /mcp, until ctx ends
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := serve(ctx); err != nil {
		log.Print(err)
	}
}

// Behind a proxy, on an HTTP server of your own.
func ExampleNewHandler() {
	srv := server.New("desk", "1.0.0")
	handler := streamable.NewHandler(srv,
		streamable.WithAllowedHosts("mcp.example.com"),
		streamable.WithAllowedOrigins("https://app.example.com"))
	mux := http.NewServeMux()
	mux.Handle("/mcp", handler)
	httpServer := &http.Server{Handler: mux, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute}

	for _, host := range []string{"mcp.example.com", "other.example.com"} {
		response := httptest.NewRecorder()
		httpServer.Handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "http://"+host+"/mcp", nil))
		fmt.Println(host, response.Code)
	}

	ctx := context.Background()
	err := errors.Join(httpServer.Shutdown(ctx), handler.Shutdown(ctx))
	fmt.Println(err)
	// Output:
	// mcp.example.com 405
	// other.example.com 403
	// <nil>
}

func ExampleDisconnect() {
	srv := server.New("desk", "1.0.0")
	err := server.AddTool(srv, protocol.Tool{Name: "report"}, func(ctx context.Context, _ *server.Request, _ struct{}) (string, error) {
		if streamable.Disconnect(ctx, 50*time.Millisecond) {
			return "fetched later", nil
		}
		return "sent at once", nil
	})
	if err != nil {
		panic(err)
	}
	site := httptest.NewServer(streamable.NewHandler(srv))
	defer site.Close()

	for _, revision := range []protocol.Revision{protocol.V20251125, protocol.V20260728} {
		c, err := client.Connect(context.Background(), streamable.URL(site.URL), client.WithRevision(revision))
		if err != nil {
			panic(err)
		}
		fmt.Println(client.CallToolAs[string](context.Background(), c, "report", nil))
		c.Close()
	}
	// Output:
	// fetched later <nil>
	// sent at once <nil>
}
