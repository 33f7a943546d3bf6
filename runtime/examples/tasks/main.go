// Tasks is a server with one long-running tool, on standard input and output.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport/stdio"
)

type order struct {
	Sacks int `json:"sacks" jsonschema:"How many sacks of grain to mill"`
}

func mill(ctx context.Context, req *server.Request, o order) (string, error) {
	if o.Sacks < 1 {
		return "", errors.New("there is nothing to mill")
	}
	for sack := 1; sack <= o.Sacks; sack++ {
		if err := req.Progress(ctx, float64(sack), float64(o.Sacks), fmt.Sprintf("Milling sack %d", sack)); err != nil {
			return "", err
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
	return fmt.Sprintf("Milled %d sacks", o.Sacks), nil
}

func newServer() (*server.Server, error) {
	srv := server.New("mill", "1.0.0")
	err := server.AddTool(srv, protocol.Tool{
		Name:        "mill",
		Description: "Mill grain, at a second a sack",
		Execution:   &protocol.ToolExecution{TaskSupport: protocol.TaskSupportOptional},
	}, mill)
	return srv, err
}

func main() {
	srv, err := newServer()
	if err == nil {
		err = stdio.Serve(context.Background(), srv)
	}
	if err != nil {
		log.Fatal(err)
	}
}
