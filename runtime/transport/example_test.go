package transport_test

import (
	"context"
	"fmt"
	"log"
	"net"

	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport"
	"github.com/mcpmill/mcpmill/runtime/transport/stdio"
)

// pipe is a Transport that reaches a server through a net.Conn.
type pipe struct{ srv *server.Server }

func (p pipe) Connect(ctx context.Context) (transport.Conn, error) {
	near, far := net.Pipe()
	go func() {
		if err := p.srv.Serve(context.WithoutCancel(ctx), stdio.NewConn(far, far)); err != nil {
			log.Print(err)
		}
	}()
	return stdio.NewConn(near, near), nil
}

// Any byte stream can be made a transport.
func Example() {
	c, err := client.Connect(context.Background(), pipe{server.New("mill", "1.0.0")})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	fmt.Println(c.Server().Info.Name)
	// Output: mill
}
