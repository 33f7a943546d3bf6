package main

import (
	"context"
	"encoding/json"
	"testing"
	"testing/synctest"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/mcptest"
)

func placeOrder(ctx context.Context, c *client.Client) ([]byte, error) {
	task, err := c.StartTool(ctx, "mill", order{Sacks: 30})
	if err != nil {
		return nil, err
	}
	return json.Marshal(task)
}

func collectOrder(ctx context.Context, c *client.Client, receipt []byte) (*protocol.CallToolResult, error) {
	var task client.Task
	if err := json.Unmarshal(receipt, &task); err != nil {
		return nil, err
	}
	return c.WaitTask(ctx, task)
}

func TestAnotherClientCollectsTheOrder(t *testing.T) {
	mcptest.EachRevision(t, func(t *testing.T, r protocol.Revision) {
		synctest.Test(t, func(t *testing.T) {
			srv, err := newServer()
			if err != nil {
				t.Fatal(err)
			}
			receipt, err := placeOrder(t.Context(), mcptest.Connect(t, srv, client.WithRevision(r)))
			if err != nil {
				t.Fatal(err)
			}
			result, err := collectOrder(t.Context(), mcptest.Connect(t, srv), receipt)
			if err != nil {
				t.Fatal(err)
			}
			if got := result.Content[0].(*protocol.TextContent).Text; got != "Milled 30 sacks" {
				t.Errorf("got %q", got)
			}
		})
	})
}
