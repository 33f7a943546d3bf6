// Hello is a server with one tool, on standard input and output.
package main

import (
	"context"
	"log"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport/stdio"
)

type person struct {
	Name string `json:"name" jsonschema:"Whom to greet"`
}

func greet(_ context.Context, _ *server.Request, p person) (string, error) {
	return "Hello, " + p.Name + "!", nil
}

func main() {
	srv := server.New("hello", "1.0.0")
	if err := server.AddTool(srv, protocol.Tool{Name: "greet", Description: "Say hello"}, greet); err != nil {
		log.Fatal(err)
	}
	if err := stdio.Serve(context.Background(), srv); err != nil {
		log.Fatal(err)
	}
}
