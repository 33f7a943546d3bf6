package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/server"
)

type person struct {
	Name string `json:"name"`
	Age  int    `json:"age" default:"36"`
}

// interviewer has a tool "t" that asks for two people in turn.
func interviewer(t *testing.T) *server.Server {
	srv := newServer()
	addTool(t, srv, "t", func(ctx context.Context, req *server.Request) (string, error) {
		var people []person
		for _, key := range []string{"first", "second"} {
			form, err := server.Elicit[person](req, key, key).Answer(ctx)
			if err != nil {
				return "", err
			}
			people = append(people, form.Value)
		}
		return fmt.Sprint(people), nil
	})
	return srv
}

func named(name string) *protocol.ElicitResult {
	return &protocol.ElicitResult{Action: protocol.ElicitActionAccept, Content: map[string]protocol.ElicitValue{"name": protocol.ElicitValueString(name)}}
}

func TestOneElicitationHandlerServesBothErasAtTheUsersPace(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		c := connect(t, interviewer(t), r, client.WithElicitation(func(_ context.Context, params protocol.ElicitRequestParams) (*protocol.ElicitResult, error) {
			time.Sleep(3 * time.Minute)
			return named(params.(*protocol.ElicitRequestFormParams).Message), nil
		}))
		equal(t, must(client.CallToolAs[string](t.Context(), c, "t", nil))(t), "[{first 36} {second 36}]")
	}, "elicitation/create")
}

func TestSamplingAndRootsHandlersServeBothEras(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		srv := newServer()
		addTool(t, srv, "t", func(ctx context.Context, req *server.Request) (string, error) {
			askRoots := server.Ask(req, "roots", protocol.RootsList, nil)
			askModel := server.Ask(req, "model", protocol.SamplingCreateMessage, &protocol.CreateMessageRequestParams{MaxTokens: 9})
			roots, rootsErr := askRoots.Answer(ctx)
			message, modelErr := askModel.Answer(ctx)
			if err := errors.Join(rootsErr, modelErr); err != nil {
				return "", err
			}
			return roots.Roots[0].URI + " " + message.Model, nil
		})
		c := connect(t, srv, r,
			client.WithRoots(func(context.Context) ([]protocol.Root, error) {
				return []protocol.Root{{URI: "file:///a", Meta: protocol.Meta{"k": *raw(`1`)}}}, nil
			}),
			client.WithSampling(func(_ context.Context, p *protocol.CreateMessageRequestParams) (*protocol.CreateMessageResult, error) {
				return &protocol.CreateMessageResult{Model: fmt.Sprint("m", p.MaxTokens), Role: "assistant", Content: protocol.SamplingContentList{&protocol.TextContent{}}}, nil
			}))
		equal(t, must(client.CallToolAs[string](t.Context(), c, "t", nil))(t), "file:///a m9")
		check(t, c.RootsChanged(t.Context()))
	})
}

func TestACallCanBeResumedByHand(t *testing.T) {
	unused := client.WithElicitation(func(context.Context, protocol.ElicitRequestParams) (*protocol.ElicitResult, error) {
		return nil, errBored
	})
	declared := client.WithCapabilities(protocol.ClientCapabilities{Elicitation: &protocol.ElicitationCapability{}})
	for name, test := range map[string]struct {
		option client.Option
		call   client.CallOption
	}{"without a handler": {declared, client.WithMeta(nil)}, "when told to": {unused, client.WithManualInput()}} {
		bubble(t, name, func(t *testing.T) {
			c := connect(t, interviewer(t), current, test.option)
			text, err := client.CallToolAs[string](t.Context(), c, "t", nil, test.call)
			for _, key := range []string{"first", "second"} {
				required := wantAs[*client.InputRequiredError](t, err)
				equal(t, required.Requests[key].(*protocol.ElicitRequest).Params.(*protocol.ElicitRequestFormParams).Message, key)
				wiretest.Equal(t, wiretest.Message(required.Result).Get("resultType"), `"input_required"`)
				text, err = client.CallToolAs[string](t.Context(), c, "t", nil, test.call, client.WithInput(protocol.InputResponses{key: named("Ada")}, required.State))
			}
			equal(t, must(text, err)(t), "[{Ada 36} {Ada 36}]")
		})
	}
}

const askRoots = `"inputRequests":{"r":{"method":"roots/list"}}`

func noRoots(err error) client.Option {
	return client.WithRoots(func(context.Context) ([]protocol.Root, error) { return nil, err })
}

func TestEachRoundCarriesOnlyItsOwnInputUnderANewID(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		c, peer := scripted(t, current, noRoots(nil), client.WithMaxInputRounds(3))
		done := start(func() (*json.RawMessage, error) {
			return client.Call(t.Context(), c, rawMethod("tools/call"), raw(`{"name":"t"}`))
		})
		ids := map[wiretest.Message]bool{}
		for _, round := range []struct {
			responses, state wiretest.Message
			next             string
		}{
			{``, ``, askRoots + `,"requestState":" a\"é<\n"`},
			{`{"r":{"roots":[]}}`, `" a\"é<\n"`, `"requestState":""`},
			{``, `""`, askRoots},
			{`{"r":{"roots":[]}}`, ``, askRoots},
		} {
			request := peer.answer("tools/call", `{"resultType":"input_required",`+round.next+`}`)
			equal(t, []wiretest.Message{request.Get("params", "inputResponses"), request.Get("params", "requestState")}, []wiretest.Message{round.responses, round.state})
			ids[request.Get("id")] = true
		}
		wantText(t, wantAs[*client.InputRequiredError](t, failure(done())), "after 3 rounds")
		equal(t, len(ids), 4)
		peer.ExpectNothing()
	})
}

func TestRequiredInputThatCannotBeGivenFailsTheCallLocally(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		c, peer := scripted(t, current, noRoots(errBored))
		done := callTool(t.Context(), c)
		peer.answer("tools/call", `{"resultType":"input_required",`+askRoots+`}`)
		wantIs(t, failure(done()), errBored)

		done = callTool(t.Context(), c)
		peer.answer("tools/call", `{"resultType":"input_required","inputRequests":{"r":{"method":"roots/list"},"x":{"method":"later/thing"}}}`)
		wantText(t, wantAs[*client.InputRequiredError](t, failure(done())), `no handler for "later/thing"`)
		peer.ExpectNothing()
	})
}

func TestDefaultsFillWhatTheUserLeftOut(t *testing.T) {
	var form protocol.FormSchema
	check(t, json.Unmarshal([]byte(`{"type":"object","properties":{
		"s":{"type":"string","default":""}, "n":{"type":"number","default":1.5}, "i":{"type":"integer","default":30},
		"b":{"type":"boolean","default":false}, "e":{"type":"string","enum":["x"],"default":"x"},
		"m":{"type":"array","items":{"type":"string","enum":["x"]},"default":["x"]},
		"name":{"type":"string","default":"Bob"}, "none":{"type":"string"}}}`), &form))
	given := named("Ada").Content
	wiretest.Equal(t, must(json.Marshal(protocol.ElicitResult{Action: "accept", Content: client.FillDefaults(form, given)}))(t),
		`{"action":"accept","content":{"s":"","n":1.5,"i":30,"b":false,"e":"x","m":["x"],"name":"Ada"}}`)
	equal(t, given, named("Ada").Content)
}

func TestTheDefaultHandlerAnswersRequiredInputToo(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		c, peer := scripted(t, current, client.WithDefaultHandler(func(_ context.Context, method string, _ json.RawMessage) (json.RawMessage, error) {
			return *raw(`{"undefined":1, "roots":[{"uri":"file:///` + method + `"}]}`), nil
		}))
		done := callTool(t.Context(), c)
		peer.answer("tools/call", `{"resultType":"input_required",`+askRoots+`}`)
		wiretest.Equal(t, peer.answer("tools/call", `{}`).Get("params", "inputResponses"), `{"r":{"roots":[{"uri":"file:///roots/list"}]}}`)
		must(done())(t)
	})
}
