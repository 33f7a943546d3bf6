// Echo is a server for load tests, on standard input and output or over HTTP. It
// uses the public API and its defaults, and nothing else.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport/stdio"
	"github.com/mcpmill/mcpmill/runtime/transport/streamable"
)

func main() {
	extra := flag.Uint("tools", 0, "add this many tools, to lengthen the list")
	address := flag.String("http", "", "serve /mcp at this address, such as 127.0.0.1:8080")
	flag.Parse()
	if err := run(*extra, *address); err != nil {
		log.Fatal(err)
	}
}

func run(extra uint, address string) error {
	srv, err := newServer(extra)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if address == "" {
		return stdio.Serve(ctx, srv)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "http://%s/mcp\n", listener.Addr())
	return streamable.NewHandler(srv).Serve(ctx, listener)
}

func newServer(extra uint) (*server.Server, error) {
	srv := server.New("echo", "1.0.0")
	err := errors.Join(
		server.AddTool(srv, protocol.Tool{Name: "echo", Description: "Return the text"}, echo),
		server.AddTool(srv, protocol.Tool{Name: "add", Description: "Add two numbers"}, add),
		server.AddTool(srv, protocol.Tool{Name: "sleep", Description: "Wait, unless cancelled"}, sleep),
	)
	for i := uint(0); i < extra && err == nil; i++ {
		err = server.AddTool(srv, protocol.Tool{
			Name:        fmt.Sprintf("search_%03d", i),
			Description: fmt.Sprintf("Describe a search of collection %d, without running it", i),
		}, search)
	}
	return srv, err
}

type message struct {
	Text string `json:"text"`
}

func echo(_ context.Context, _ *server.Request, in message) (string, error) {
	return in.Text, nil
}

type terms struct {
	A float64 `json:"a"`
	B float64 `json:"b"`
}

type total struct {
	Sum float64 `json:"sum"`
}

func add(_ context.Context, _ *server.Request, in terms) (total, error) {
	return total{Sum: in.A + in.B}, nil
}

type delay struct {
	Milliseconds int64 `json:"ms,omitempty" minimum:"0" maximum:"86400000"`
}

func sleep(ctx context.Context, _ *server.Request, in delay) (string, error) {
	select {
	case <-time.After(time.Duration(in.Milliseconds) * time.Millisecond):
		return "slept", nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

type query struct {
	Text   string   `json:"text" jsonschema:"Words to look for"`
	Limit  int      `json:"limit,omitempty" jsonschema:"Most results to return"`
	Offset int      `json:"offset,omitempty" jsonschema:"Results to skip"`
	Exact  bool     `json:"exact,omitempty" jsonschema:"Match whole words only"`
	Order  string   `json:"order,omitempty" jsonschema:"Field to sort by"`
	Tags   []string `json:"tags,omitempty" jsonschema:"Tags that a result must have"`
}

func search(_ context.Context, _ *server.Request, in query) (string, error) {
	return fmt.Sprintf("%+v", in), nil
}
