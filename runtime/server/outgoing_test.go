package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/mcptest"
	"github.com/mcpmill/mcpmill/runtime/server"
)

func serverOfOneTool[In, Out any](t *testing.T, tool protocol.Tool, run func(context.Context, In) (Out, error)) *server.Server {
	t.Helper()
	srv := server.New("s", "1", server.WithLogger(slog.New(slog.DiscardHandler)))
	if err := server.AddTool(srv, tool, func(ctx context.Context, _ *server.Request, in In) (Out, error) { return run(ctx, in) }); err != nil {
		t.Fatal(err)
	}
	return srv
}

func TestReservedErrorCodesAreSentOnlyWhereTheRevisionAllows(t *testing.T) {
	mcptest.EachRevision(t, func(t *testing.T, r protocol.Revision) {
		type failing struct{ Code protocol.ErrorCode }
		srv := serverOfOneTool(t, protocol.Tool{Name: "t"}, func(_ context.Context, in failing) (string, error) {
			return "", fmt.Errorf("wrapped: %w", &protocol.Error{Code: in.Code, Message: "m", Data: json.RawMessage(`{"elicitations":[]}`)})
		})
		c := mcptest.Connect(t, srv, client.WithRevision(r))
		for code, forbidden := range map[protocol.ErrorCode]bool{-32019: false, -32023: true, -32042: true, -32099: true, -32100: false} {
			want := code
			if forbidden && r == protocol.V20260728 {
				want = protocol.CodeInternalError
			}
			_, err := c.CallTool(t.Context(), "t", failing{code})
			if got, ok := errors.AsType[*protocol.Error](err); !ok || got.Code != want {
				t.Errorf("code %d: got %v, want %d", code, err, want)
			}
		}
	})
}

func TestAValueTooCostlyToCheckIsNotCalledInvalid(t *testing.T) {
	schema := json.RawMessage(`{"type":"object","if":{}}`)
	costly := json.RawMessage(`{"n":1e9999999}`)
	srv := serverOfOneTool(t, protocol.Tool{Name: "t", InputSchema: schema, OutputSchema: schema},
		func(context.Context, json.RawMessage) (json.RawMessage, error) { return costly, nil })
	c := mcptest.Connect(t, srv)
	for want, arguments := range map[string]json.RawMessage{"arguments could not be checked": costly, "result that is too costly to check": nil} {
		if _, err := client.CallToolAs[json.RawMessage](t.Context(), c, "t", arguments); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRepliesThatWaitInBatchesShareOneLimit(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		large, release := strings.Repeat("x", 6<<20), make(chan struct{})
		srv := serverOfOneTool(t, protocol.Tool{Name: "t"}, func(_ context.Context, in map[string]bool) (string, error) {
			if in["wait"] {
				<-release
				return "", nil
			}
			return large, nil
		})
		p, conn := wiretest.NewPeer(t)
		go func() { _ = srv.Serve(t.Context(), conn) }()
		p.Send(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-03-26","capabilities":{},"clientInfo":{"name":"c","version":"1"}}}`)
		p.Receive()
		const call = `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"t","arguments":{"wait":%t}}}`
		p.Sendf("["+call+","+call+","+call+"]", 1, false, 2, false, 3, true)
		p.ExpectNothing()
		p.Sendf("["+call+"]", 4, false)
		p.Expect(`[{"jsonrpc":"2.0","id":4,"error":{"code":-32603,"message":"The request ran, but its reply does not fit in the batch"}}]`)
		close(release)
		if got := strings.Count(string(p.Receive()), `"result"`); got != 3 {
			t.Errorf("the first batch has %d results, want 3", got)
		}
		synctest.Wait()
		p.Sendf("["+call+"]", 5, false)
		if got := p.Receive(); len(got) < len(large) {
			t.Errorf("the room was not given back: %s", got)
		}
	})
}
