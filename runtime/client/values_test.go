package client_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/transport"
)

func TestTextIsReadIntoAnyStringType(t *testing.T) {
	type label string
	atEach(t, func(t *testing.T, r protocol.Revision) {
		srv := newServer()
		addTool(t, srv, "words", returning("plain words"))
		addTool(t, srv, "digits", returning("12"))
		addTool(t, srv, "quote", returning(`"to be"`))
		addTool(t, srv, "label", returning(label("red")))
		c := connect(t, srv, r)
		for tool, want := range map[string]label{"words": "plain words", "digits": "12", "label": "red"} {
			equal(t, must(client.CallToolAs[label](t.Context(), c, tool, nil))(t), want)
			equal(t, *must(client.CallToolAs[*label](t.Context(), c, tool, nil))(t), want)
		}
		equal(t, must(client.CallToolAs[string](t.Context(), c, "quote", nil))(t), `"to be"`)
		equal(t, must(client.CallToolAs[json.Number](t.Context(), c, "digits", nil))(t), "12")
	})
}

func TestOutputTooCostlyToCheckIsNotCalledAMismatch(t *testing.T) {
	c := connect(t, careless(t, map[string]string{"t": `{"type":"object","if":{}}`}), protocol.Latest())
	_, err := client.CallToolAs[json.RawMessage](t.Context(), c, "t", json.RawMessage(`{"n":1e9999999}`))
	if err == nil || !strings.Contains(err.Error(), "the output could not be checked") {
		t.Errorf("got %v", err)
	}
}

type givenConn struct{ conn transport.Conn }

func (g givenConn) Connect(context.Context) (transport.Conn, error) { return g.conn, nil }

// scriptedServer connects a client to a peer that has answered its handshake.
func scriptedServer(t *testing.T, r protocol.Revision, option client.Option) *wiretest.Peer {
	p, conn := wiretest.NewPeer(t)
	go func() {
		p.Sendf(`{"jsonrpc":"2.0","id":%s,"result":{"protocolVersion":%q,"capabilities":{},"serverInfo":{"name":"s","version":"1"}}}`, p.Receive().Get("id"), r)
		p.Receive()
	}()
	c := must(client.Connect(t.Context(), givenConn{conn}, client.WithRevision(r), option))(t)
	t.Cleanup(func() { c.Close() })
	synctest.Wait()
	return p
}

func TestRepliesThatWaitInBatchesAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		large := json.RawMessage(`{"x":"` + strings.Repeat("x", 6<<20) + `"}`)
		p := scriptedServer(t, protocol.V20250326, client.WithDefaultHandler(
			func(context.Context, string, json.RawMessage) (json.RawMessage, error) { return large, nil }))
		for range 2 { // the room is given back
			const ask = `{"jsonrpc":"2.0","id":%d,"method":"x/large"}`
			p.Sendf("["+ask+","+ask+","+ask+"]", 1, 2, 3)
			replies := string(p.Receive())
			equal(t, strings.Count(replies, `"result"`), 2)
			equal(t, strings.Count(replies, "does not fit in the batch"), 1)
		}
	})
}

func TestADefaultThatTheRevisionCannotCarryIsLeftOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := scriptedServer(t, protocol.V20250618, client.WithElicitation(func(_ context.Context, params protocol.ElicitRequestParams) (*protocol.ElicitResult, error) {
			form := params.(*protocol.ElicitRequestFormParams)
			var entered protocol.ElicitResult
			err := json.Unmarshal([]byte(`{"action":"accept","content":`+form.Message+`}`), &entered)
			entered.Content = client.FillDefaults(form.RequestedSchema, entered.Content)
			return &entered, err
		}))
		const ask = `{"jsonrpc":"2.0","id":%d,"method":"elicitation/create","params":{"message":%q,"requestedSchema":{"type":"object","properties":{` +
			`"ok":{"type":"boolean","default":true},"tags":{"type":"array","items":{"type":"string","enum":["a","b"]},"default":[ "\u0061" ]}}}}}`
		p.Sendf(ask, 1, `{}`)
		wiretest.Equal(t, p.Receive().Get("result"), `{"action":"accept","content":{"ok":true}}`)
		p.Sendf(ask, 2, `{"tags":["b"]}`)
		wiretest.Equal(t, p.Receive().Get("error", "code"), `-32603`)
	})
}
