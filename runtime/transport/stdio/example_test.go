package stdio_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport/stdio"
)

func ExampleServe() {
	if err := stdio.Serve(context.Background(), server.New("mill", "1.0.0")); err != nil {
		log.Fatal(err)
	}
}

func ExampleCommand() {
	c, err := client.Connect(context.Background(), stdio.Command("./mill", "-verbose"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close() // stops the process
	fmt.Println(c.Server().Info.Name)
}

func ExampleNewConn() {
	input := strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}` + "\n")
	var output strings.Builder
	if err := server.New("mill", "1.0.0").Serve(context.Background(), stdio.NewConn(input, &output)); err != nil {
		log.Fatal(err)
	}
	fmt.Print(output.String())
	// Output: {"jsonrpc":"2.0","id":1,"result":{}}
}
