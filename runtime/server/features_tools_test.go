package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/mcpmill/mcpmill/internal/rawjson"
	"github.com/mcpmill/mcpmill/internal/toolschema"
	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/server"
)

type tripQuery struct {
	City string `json:"city" jsonschema:"Where to go" minLength:"1"`
	Days int    `json:"days" minimum:"1" maximum:"14" default:"3"`
	By   string `json:"by,omitempty" enum:"rail,road"`
}

type tripPlan struct {
	Summary string   `json:"summary"`
	Stops   []string `json:"stops"`
}

func (r *rig) tripTool() (calls *int) {
	calls = new(int)
	r.ok(server.AddTool(r.srv, protocol.Tool{Name: "trip"}, func(_ context.Context, _ *server.Request, q tripQuery) (tripPlan, error) {
		*calls++
		return tripPlan{Summary: fmt.Sprintf("%d days in %s", q.Days, q.City)}, nil
	}))
	return calls
}

func addConstantTool[Out any](r *rig, tool protocol.Tool, out Out, err error) {
	r.Helper()
	r.ok(server.AddTool(r.srv, tool, func(context.Context, *server.Request, struct{}) (Out, error) { return out, err }))
}

func (p *rigPeer) firstTool() wiretest.Message {
	for tool := range rawjson.Elements([]byte(p.result("tools/list", `{}`).Get("tools"))) {
		return wiretest.Message(tool)
	}
	return ""
}

func (r *rig) structured() bool { return r.revision >= protocol.V20250618 }

func TestToolSchemasAreInferredFromTypes(t *testing.T) {
	rigs(t, func(r *rig) {
		r.tripTool()
		tool := r.peer(`{}`).firstTool()
		r.has(tool, "inputSchema.type", `"object"`, "inputSchema.required", `["city"]`,
			"inputSchema.properties.city", `{"type":"string","description":"Where to go","minLength":1}`,
			"inputSchema.properties.days", `{"type":"integer","minimum":1,"maximum":14,"default":3}`,
			"inputSchema.properties.by.enum", `["rail","road"]`)
		if r.structured() {
			r.has(tool, "outputSchema.properties.summary", `{"type":"string"}`)
		} else {
			r.has(tool, "outputSchema", "")
		}
	})
}

func TestToolOutputIsStructuredAndAlsoText(t *testing.T) {
	rigs(t, func(r *rig) {
		r.tripTool()
		const want = `{"summary":"3 days in Oslo","stops":[]}`
		result := r.peer(`{}`).result("tools/call", `{"name":"trip","arguments":{"city":"Oslo"}}`)
		r.has(result, "content", fmt.Sprintf(`[{"type":"text","text":%q}]`, want), "isError", "")
		if r.structured() {
			r.has(result, "structuredContent", want)
		} else {
			r.has(result, "structuredContent", "")
		}
		plan, err := client.CallToolAs[tripPlan](r.Context(), r.client(), "trip", tripQuery{City: "Bern", Days: 9})
		r.ok(err)
		r.same(plan, `{"summary":"9 days in Bern","stops":[]}`)
	})
}

func TestBadToolArgumentsTellTheModelWhatToFix(t *testing.T) {
	rigs(t, func(r *rig) {
		calls, c := r.tripTool(), r.client()
		for arguments, hints := range map[string][]string{
			`{}`:                             {"city"},
			`{"city":7}`:                     {"/city", "string"},
			`{"city":"Oslo","days":15}`:      {"/days", "14"},
			`{"city":"Oslo","days":1.5}`:     {"/days", "integer"},
			`{"city":"Oslo","by":"air"}`:     {"/by", "rail", "road"},
			`{"City":"Oslo"}`:                {"City", "city"},
			`{"city":"","days":0}`:           {"/city", "/days"},
			`{"city":"Oslo","days":1e99999}`: {"/days"},
		} {
			r.contains(r.text(c, "trip", arguments), append(hints, "error: ")...)
		}
		p := r.peer(`{}`)
		r.has(p.result("tools/call", `{"name":"trip"}`), "isError", "true")
		r.has(p.result("tools/call", `{"name":"trip","arguments":null}`), "isError", "true")
		p.failure("tools/call", `{"name":"trip","arguments":[]}`, protocol.CodeInvalidParams)
		r.contains(p.failure("tools/call", `{"name":"cruise"}`, protocol.CodeInvalidParams), "cruise")
		if *calls != 0 {
			r.Errorf("the handler ran %d times", *calls)
		}
	})
}

func TestRawToolSchemasAreListedAndEnforced(t *testing.T) {
	const schema = `{"type":"object","$defs":{"code":{"type":"string","pattern":"^[A-W]+$"}},
		"properties":{"code":{"$ref":"#/$defs/code"},"n":{"default":2}},"required":["code"],"x-vendor":1.50}`
	rigs(t, func(r *rig) {
		r.ok(server.AddTool(r.srv, protocol.Tool{Name: "raw", InputSchema: json.RawMessage(schema)},
			func(_ context.Context, _ *server.Request, in json.RawMessage) (string, error) { return string(in), nil }))
		r.has(r.peer(`{}`).firstTool(), "inputSchema", schema, "outputSchema", "")
		c := r.client()
		wiretest.Equal(r, r.text(c, "raw", `{"code":"AB"}`), `{"code":"AB","n":2}`)
		r.contains(r.text(c, "raw", `{"code":"XB"}`), "error: ", "/code")
	})
}

func TestToolArgumentsKeepTheirDigits(t *testing.T) {
	type number struct {
		N int64 `json:"n"`
	}
	rigs(t, func(r *rig) {
		r.ok(server.AddTool(r.srv, protocol.Tool{Name: "same"}, func(_ context.Context, _ *server.Request, in number) (number, error) { return in, nil }))
		c := r.client()
		r.says(c, "same", `{"n":9007199254740995}`, `{"n":9007199254740995}`)
		r.says(c, "same", `{"n":4.0}`, `{"n":4}`)
		r.contains(r.text(c, "same", `{"n":9223372036854775808}`), "error: ", "/n")
	})
}

func TestToolOutputThatBreaksItsSchemaIsALoggedError(t *testing.T) {
	type bounded struct {
		Score float64 `json:"score" maximum:"10"`
	}
	schema := json.RawMessage(`{"type":"object","required":["score"]}`)
	rigs(t, func(r *rig) {
		addConstantTool(r, protocol.Tool{Name: "high"}, bounded{11}, nil)
		addConstantTool(r, protocol.Tool{Name: "nan"}, bounded{math.NaN()}, nil)
		addConstantTool(r, protocol.Tool{Name: "nil"}, (*bounded)(nil), nil)
		addConstantTool(r, protocol.Tool{Name: "text", OutputSchema: schema}, "eleven", nil)
		addConstantTool(r, protocol.Tool{Name: "broken"}, json.RawMessage(`{"score":`), nil)
		addConstantTool(r, protocol.Tool{Name: "empty", OutputSchema: schema}, &protocol.CallToolResult{}, nil)
		addConstantTool(r, protocol.Tool{Name: "other", OutputSchema: schema}, &protocol.CallToolResult{StructuredContent: json.RawMessage(`{}`)}, nil)
		p := r.peer(`{}`)
		for _, name := range []string{"high", "nan", "nil", "text", "broken", "empty", "other"} {
			r.has(p.failure("tools/call", fmt.Sprintf(`{"name":%q}`, name), protocol.CodeInternalError), "data", "")
			r.contains(r.log, `tool \"`+name)
		}
	})
}

func TestToolErrorsAreResultsUnlessTheyAreProtocolErrors(t *testing.T) {
	rigs(t, func(r *rig) {
		addConstantTool(r, protocol.Tool{Name: "own"}, tripPlan{}, errors.New("no trains today"))
		addConstantTool(r, protocol.Tool{Name: "coded"}, tripPlan{}, fmt.Errorf("wrapped: %w", &protocol.Error{Code: 7, Message: "no"}))
		addConstantTool(r, protocol.Tool{Name: "built", OutputSchema: json.RawMessage(`{"type":"object"}`)},
			&protocol.CallToolResult{IsError: true, Content: []protocol.ContentBlock{&protocol.TextContent{Text: "strike"}}}, nil)
		c := r.client()
		r.says(c, "own", `{}`, "error: no trains today")
		r.says(c, "built", `{}`, "error: strike")
		_, err := c.CallTool(r.Context(), "coded", nil)
		r.refused(err, 7)
	})
}

func TestToolResultsBuiltByHandHaveTheirOutputAsTextOnce(t *testing.T) {
	rigs(t, func(r *rig) {
		withText := func(text string) *protocol.CallToolResult {
			return &protocol.CallToolResult{StructuredContent: json.RawMessage(`{"a": 1}`), Content: []protocol.ContentBlock{&protocol.TextContent{Text: text}}}
		}
		addConstantTool(r, protocol.Tool{Name: "prose"}, withText("one"), nil)
		addConstantTool(r, protocol.Tool{Name: "copy"}, withText(`{ "a":1 }`), nil)
		addConstantTool(r, protocol.Tool{Name: "nothing"}, (*protocol.CallToolResult)(nil), nil)
		p := r.peer(`{}`)
		for range 2 {
			r.has(p.result("tools/call", `{"name":"prose"}`), "content", `[{"type":"text","text":"one"},{"type":"text","text":"{\"a\":1}"}]`)
		}
		r.has(p.result("tools/call", `{"name":"copy"}`), "content", `[{"type":"text","text":"{ \"a\":1 }"}]`)
		r.has(p.result("tools/call", `{"name":"nothing"}`), "content", `[]`, "structuredContent", "")
	})
}

func checkNonObjectOutput[Out any](t *testing.T, out Out, want string) {
	t.Helper()
	rigs(t, func(r *rig) {
		addConstantTool(r, protocol.Tool{Name: "out"}, out, nil)
		got, err := client.CallToolAs[Out](r.Context(), r.client(), "out", nil)
		r.ok(err)
		r.same(got, want)
		if !r.structured() {
			return
		}
		p, onWire := r.peer(`{}`), want
		if r.revision < protocol.V20260728 {
			onWire = `{"result":` + want + `}`
		}
		r.has(p.result("tools/call", `{"name":"out"}`), "structuredContent", onWire)
		schema, err := toolschema.Compile([]byte(p.firstTool().Get("outputSchema")))
		r.ok(err)
		r.ok(schema.Validate([]byte(onWire)))
	})
}

func TestNonObjectToolOutputAgreesWithItsListedSchema(t *testing.T) {
	checkNonObjectOutput(t, []tripPlan{{Summary: "a"}}, `[{"summary":"a","stops":[]}]`)
	checkNonObjectOutput(t, []int(nil), `[]`)
	checkNonObjectOutput(t, 0, `0`)
	checkNonObjectOutput(t, false, `false`)
}

func TestAnAnyFieldHasAnObjectForItsSchema(t *testing.T) {
	type free struct {
		Value any `json:"value"`
	}
	rigsWithHandshake(t, func(r *rig) {
		r.ok(server.AddTool(r.srv, protocol.Tool{Name: "free"}, func(_ context.Context, _ *server.Request, in free) (free, error) { return in, nil }))
		r.has(r.peer(`{}`).firstTool(), "inputSchema.properties.value", `{}`)
		r.says(r.client(), "free", `{"value":[9007199254740995,null]}`, `{"value":[9007199254740995,null]}`)
	})
}

func TestFaultyRegistrationsAreRefusedAndLeaveNothing(t *testing.T) {
	srv := server.New("rig", "1.0.0")
	raw := func(context.Context, *server.Request, json.RawMessage) (string, error) { return "", nil }
	withSchema := func(schema string) error {
		return server.AddTool(srv, protocol.Tool{Name: "t", InputSchema: json.RawMessage(schema)}, raw)
	}
	for _, test := range []struct {
		err  error
		want string
	}{
		{server.AddTool(srv, protocol.Tool{}, raw), "name"},
		{server.AddTool[struct{}, string](srv, protocol.Tool{Name: "t"}, nil), "handler"},
		{server.AddTool(srv, protocol.Tool{Name: "t"}, func(context.Context, *server.Request, int) (string, error) { return "", nil }), "inputSchema"},
		{server.AddTool(srv, protocol.Tool{Name: "t"}, func(context.Context, *server.Request, struct{}) (chan int, error) { return nil, nil }), "output schema"},
		{withSchema(`{"type":`), "input schema"},
		{withSchema(`{"type":"array"}`), "inputSchema"},
		{withSchema(`{"type":"object","properties":{"a":{"$ref":"#/$defs/missing"}}}`), "missing"},
		{srv.AddPrompt(protocol.Prompt{Name: "p"}, nil), "handler"},
		{srv.AddResource(protocol.Resource{Name: "r"}, fixedResource("")), "URI"},
		{srv.AddResource(protocol.Resource{URI: "a:b", Name: "r", Annotations: &protocol.Annotations{Priority: new(2.0)}}, fixedResource("")), "priority"},
		{srv.AddResourceTemplate(protocol.ResourceTemplate{URITemplate: "a:{b", Name: "r"}, fixedResource("")), "a:{b"},
		{srv.AddCompletion(nil, nil), "prompt"},
	} {
		if test.err == nil || !strings.Contains(test.err.Error(), test.want) {
			t.Errorf("got %v, want an error about %s", test.err, test.want)
		}
	}
	if tools := srv.Tools(); len(tools) != 0 {
		t.Errorf("the server has %v", tools)
	}
}
