package client_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/server"
)

func sameAtEachRevision[Out any](t *testing.T, name string, want Out) {
	t.Run(name, func(t *testing.T) {
		atEach(t, func(t *testing.T, r protocol.Revision) {
			srv := newServer()
			addTool(t, srv, "t", returning(want))
			equal(t, must(client.CallToolAs[Out](t.Context(), connect(t, srv, r), "t", nil))(t), want)
		})
	})
}

func TestATypedCallGivesTheSameValueAtEveryRevision(t *testing.T) {
	type looksWrapped struct {
		Result []int `json:"result"`
	}
	type colour string
	sameAtEachRevision(t, "struct", person{"Ada", 36})
	sameAtEachRevision(t, "slice", []person{{"Ada", 36}})
	sameAtEachRevision(t, "number", int64(9007199254740995))
	sameAtEachRevision(t, "false", false)
	sameAtEachRevision(t, "named string", colour(`"red"`))
	sameAtEachRevision(t, "text", "plain words")
	sameAtEachRevision(t, "text that is JSON", "null")
	sameAtEachRevision(t, "an object like a wrapper", looksWrapped{[]int{1}})
}

func TestWrappingIsUndoneInSchemasAndResults(t *testing.T) {
	const schema = `{"$schema":"http://json-schema.org/draft-07/schema#","type":["array","null"],
		"items":{"anyOf":[{"$ref":"#/definitions/n"},{"$ref":"#"}]},"definitions":{"n":{"type":"integer"}}}`
	for _, r := range []protocol.Revision{protocol.V20250618, lastWithInit, current} {
		bubble(t, string(r), func(t *testing.T) {
			srv := newServer()
			check(t, server.AddTool(srv, protocol.Tool{Name: "t", OutputSchema: *raw(schema)},
				func(_ context.Context, _ *server.Request, in json.RawMessage) (json.RawMessage, error) {
					return json.RawMessage(wiretest.Message(in).Get("out")), nil
				}))
			c := connect(t, srv, r)
			tool := must(collect(c.Tools(t.Context())))(t)[0]
			wiretest.Equal(t, tool.OutputSchema, schema)
			equal(t, tool.Meta, nil)
			for _, output := range []string{`[1,[2]]`, `null`} {
				args := *raw(`{"out":` + output + `}`)
				result := must(c.CallListedTool(t.Context(), tool, args))(t)
				wiretest.Equal(t, result.StructuredContent, output)
				equal(t, result.Meta[protocol.MetaWrappedOutput], nil)
				wiretest.Equal(t, must(client.CallToolAs[json.RawMessage](t.Context(), c, "t", args))(t), output)
			}
		})
	}
}

func TestArgumentsMayBeAnyObject(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		srv := newServer()
		check(t, server.AddTool(srv, protocol.Tool{Name: "t"}, func(_ context.Context, _ *server.Request, in json.RawMessage) (string, error) { return string(in), nil }))
		c := connect(t, srv, r)
		for _, args := range []any{person{"Ada", 36}, &person{"Ada", 36}, map[string]any{"name": "Ada", "age": 36}, *raw("{\"name\":\"Ada\",\n\"age\":36}")} {
			wiretest.Equal(t, must(client.CallToolAs[string](t.Context(), c, "t", args))(t), `{"name":"Ada","age":36}`)
		}
		for _, args := range []any{nil, (*person)(nil), map[string]any(nil), json.RawMessage(nil)} {
			wiretest.Equal(t, must(client.CallToolAs[string](t.Context(), c, "t", args))(t), `{}`)
		}
	})
}

func TestAToolsFailureIsAResultUnlessTheCallIsTyped(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		srv := newServer()
		addTool(t, srv, "t", func(context.Context, *server.Request) (person, error) { return person{}, errBored })
		addTool(t, srv, "words", returning("no JSON"))
		c := connect(t, srv, r)
		equal(t, must(c.CallTool(t.Context(), "t", nil))(t).IsError, true)
		equal(t, wantAs[*client.ToolError](t, failure(client.CallToolAs[person](t.Context(), c, "t", nil))).Error(), `tool "t" failed: "bored"`)
		wantIs(t, failure(client.CallToolAs[person](t.Context(), c, "words", nil)), client.ErrInvalidReply)
	})
}

// careless returns a server that lists these output schemas by tool name, and
// returns the arguments of each call as its output, unchecked.
func careless(t *testing.T, schemas map[string]string) *server.Server {
	srv := newServer()
	check(t, server.Handle(srv, protocol.ToolsList, func(context.Context, *server.Request, *protocol.PaginatedRequestParams) (*protocol.ListToolsResult, error) {
		var page protocol.ListToolsResult
		for name, schema := range schemas {
			page.Tools = append(page.Tools, protocol.Tool{Name: name, InputSchema: *raw(`{"type":"object"}`), OutputSchema: *raw(schema)})
		}
		return &page, nil
	}))
	check(t, server.Handle(srv, protocol.ToolsCall, func(_ context.Context, _ *server.Request, p *protocol.CallToolRequestParams) (*protocol.CallToolResult, error) {
		return &protocol.CallToolResult{StructuredContent: p.Arguments}, nil
	}))
	return srv
}

func TestOutputIsCheckedInItsSchemasDialect(t *testing.T) {
	const tuple = `{"$schema":"http://json-schema.org/draft-07/schema#","type":"object","properties":{"a":{"items":[{"type":"integer"}],"additionalItems":false}}}`
	atEach(t, func(t *testing.T, r protocol.Revision) {
		var sent journal
		c := connect(t, careless(t, map[string]string{"tuple": tuple, "odd": `{"$schema":"https://example.com/dialect","type":"object"}`}), r, sent.asTrace())
		call := func(name, output string) error {
			return failure(client.CallToolAs[json.RawMessage](t.Context(), c, name, *raw(output)))
		}

		wantText(t, call("odd", `{}`), `tool "odd"`)
		wantText(t, call("odd", `{}`), "example.com/dialect")
		equal(t, sent.count("tools/call"), 0)
		check(t, call("tuple", `{"a":[1]}`))
		equal(t, sent.count("tools/list"), 1)
		wantIs(t, call("tuple", `{"a":[1,2]}`), client.ErrInvalidReply)
		wantIs(t, failure(c.CallListedTool(t.Context(), protocol.Tool{Name: "tuple", OutputSchema: *raw(tuple)}, *raw(`{"a":["x"]}`))), client.ErrInvalidReply)
	}, "elicitation/create")
}

func TestSchemasAreListedAgainOnlyWhenInDoubt(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		var sent journal
		schemas := map[string]string{"t": `{"required":["a"]}`}
		c := connect(t, careless(t, schemas), current, sent.asTrace())
		for range 3 {
			for _, name := range []string{"t", "unlisted", "also unlisted"} {
				must(client.CallToolAs[any](t.Context(), c, name, *raw(`{"a":1}`)))(t)
			}
		}
		equal(t, sent.count("tools/list"), 3)
		schemas["t"] = `{"required":["b"]}`
		must(client.CallToolAs[any](t.Context(), c, "t", *raw(`{"b":1}`)))(t)
		equal(t, []int{sent.count("tools/list"), sent.count("tools/call")}, []int{4, 10})
	})
}

func TestATypedCallNeedsAListOnlyFromAServerThatHasOne(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		c, peer := scripted(t, current)
		call := func() (int, error) { return client.CallToolAs[int](t.Context(), c, "t", nil) }
		done := start(call)
		peer.refuse(peer.expect("tools/list"), `{"code":-32603,"message":"broken"}`)
		wantText(t, failure(done()), "broken")

		done = start(call)
		peer.refuse(peer.expect("tools/list"), methodNotFound)
		peer.answer("tools/call", `{"structuredContent":null,"content":[{"type":"text","text":"1"},{"type":"text","text":"7"},{"type":"text","text":"Done."}]}`)
		equal(t, must(done())(t), 7)
	})
}
