package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/server"
)

type seatForm struct {
	Name string `json:"name" title:"Your name"`
	Row  int    `json:"row" minimum:"1" default:"9"`
	Meal string `json:"meal,omitempty" enum:"fish,tofu"`
}

const (
	takesForms = `{"elicitation":{}}`
	takesAll   = `{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{}}`
	adaAccepts = `{"action":"accept","content":{"name":"Ada"}}`
)

func askForSeat(ctx context.Context, req *server.Request) (string, error) {
	form, err := server.Elicit[seatForm](req, "seat", "Pick a seat").Answer(ctx)
	return fmt.Sprint(form.Action, " ", form.Value), err
}

func poseSample(req *server.Request, key, prompt string) *server.Question[protocol.CreateMessageResult] {
	return server.Ask(req, key, protocol.SamplingCreateMessage, &protocol.CreateMessageRequestParams{
		MaxTokens: 5, Messages: []protocol.SamplingMessage{{Role: protocol.RoleUser, Content: &protocol.TextContent{Text: prompt}}},
	})
}

// echoingModel takes a second to repeat its prompt, with a mark.
func echoingModel() client.Option {
	return client.WithHandler(protocol.SamplingCreateMessage, func(_ context.Context, params *protocol.CreateMessageRequestParams) (*protocol.CreateMessageResult, error) {
		time.Sleep(time.Second)
		text := params.Messages[0].Content.(*protocol.TextContent).Text + "!"
		return &protocol.CreateMessageResult{Role: protocol.RoleAssistant, Model: "m", Content: &protocol.TextContent{Text: text}}, nil
	})
}

func sampledText(ctx context.Context, q *server.Question[protocol.CreateMessageResult]) (string, error) {
	result, err := q.Answer(ctx)
	if err != nil {
		return "", err
	}
	return result.Content.(*protocol.TextContent).Text, nil
}

// converse calls the tool "ask" and answers its one question, in the way of the
// revision. It returns the question's params and the tool's result.
func (p *rigPeer) converse(key, answer string) (params, result string) {
	p.rig.Helper()
	p.request("1", "tools/call", `{"name":"ask"}`)
	first := p.Receive()
	if p.rig.revision.Traits().Handshake {
		p.Sendf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, first.Get("id"), answer)
		return string(first.Get("params")), string(p.Receive().Get("result"))
	}
	p.rig.has(first, "result.resultType", `"input_required"`, "result.content", "")
	second := p.result("tools/call", fmt.Sprintf(`{"name":"ask","requestState":%s,"inputResponses":{%q:%s}}`, first.Get("result", "requestState"), key, answer))
	return string(first.Get("result", "inputRequests", key, "params")), string(second)
}

func TestAFormIsDescribedByItsTypeAndItsAnswerIsChecked(t *testing.T) {
	rigsFrom(t, protocol.V20250618, func(r *rig) {
		r.tool("ask", askForSeat)
		p := r.peer(takesForms)
		for answer, want := range map[string][]string{
			adaAccepts: {`"accept {Ada 9 }"`},
			`{"action":"accept","content":{"name":"Bo","row":2,"meal":"tofu"}}`: {`"accept {Bo 2 tofu}"`},
			`{"action":"accept","content":{"name":"Bo","unasked":true}}`:        {`"accept {Bo 9 }"`},
			`{"action":"decline","content":{"name":"Bo"}}`:                      {`"decline { 0 }"`},
			`{"action":"cancel"}`: {`"cancel { 0 }"`},
			`{"action":"accept"}`: {`"isError":true`, "name"},
			`{"action":"accept","content":{"name":"Bo","row":0}}`: {`"isError":true`, "/row"},
		} {
			params, result := p.converse("seat", answer)
			r.contains(params, `"message":"Pick a seat"`, `"required":["name"]`, `"title":"Your name"`, `"enum":["fish","tofu"]`)
			r.contains(result, want...)
		}
	})
}

func TestToolsPromptsAndResourcesCanAllAsk(t *testing.T) {
	rigsFrom(t, protocol.V20250618, func(r *rig) {
		r.tool("ask", askForSeat)
		r.ok(r.srv.AddPrompt(protocol.Prompt{Name: "ask"}, func(ctx context.Context, req *server.Request, _ map[string]string) (*protocol.GetPromptResult, error) {
			text, err := askForSeat(ctx, req)
			return &protocol.GetPromptResult{Description: text}, err
		}))
		r.ok(r.srv.AddResource(protocol.Resource{URI: "a:sk", Name: "ask"}, func(ctx context.Context, req *server.Request, uri string, _ url.Values) (*protocol.ReadResourceResult, error) {
			text, err := askForSeat(ctx, req)
			if err != nil {
				return nil, fmt.Errorf("wrapped: %w", err)
			}
			return fixedResource(text)(ctx, req, uri, nil)
		}))
		c := r.client(client.WithElicitation(func(context.Context, protocol.ElicitRequestParams) (*protocol.ElicitResult, error) {
			return &protocol.ElicitResult{Action: protocol.ElicitActionAccept, Content: map[string]protocol.ElicitValue{"name": protocol.ElicitValueString("Ada")}}, nil
		}))
		r.says(c, "ask", `{}`, "accept {Ada 9 }")
		prompt, err := c.GetPrompt(r.Context(), "ask", nil)
		r.ok(err)
		r.contains(prompt.Description, "Ada")
		resource, err := c.ReadResource(r.Context(), "a:sk")
		r.ok(err)
		r.contains(resource.Contents[0], "Ada")
	})
}

func askToVisit(ctx context.Context, req *server.Request) (string, error) {
	result, err := server.ElicitURL(req, "visit", "Sign in", "https://example.com/in").Answer(ctx)
	return string(result.Action), err
}

func TestAURLElicitationHasAnIDWhereItsRevisionWantsOne(t *testing.T) {
	rigsFrom(t, protocol.V20251125, func(r *rig) {
		r.tool("ask", askToVisit)
		params, result := r.peer(takesAll).converse("visit", `{"action":"accept"}`)
		var got protocol.ElicitRequestURLParams
		r.ok(json.Unmarshal([]byte(params), &got))
		r.same([]any{got.URL, got.Message, got.ElicitationID != ""}, fmt.Sprintf(`["https://example.com/in","Sign in",%t]`, r.revision == protocol.V20251125))
		r.contains(result, `"text":"accept"`)
	})
}

func TestAHandlerCanAskForRoots(t *testing.T) {
	rigs(t, func(r *rig) {
		r.tool("ask", func(ctx context.Context, req *server.Request) (string, error) {
			result, err := server.Ask(req, "roots", protocol.RootsList, nil).Answer(ctx)
			if err != nil {
				return "", err
			}
			return result.Roots[0].URI, nil
		})
		r.says(r.client(client.WithHandler(protocol.RootsList, func(context.Context, *protocol.RequestParams) (*protocol.ListRootsResult, error) {
			return &protocol.ListRootsResult{Roots: []protocol.Root{{URI: "file:///src"}}}, nil
		})), "ask", `{}`, "file:///src")
	})
}

func TestQuestionsCanBuildOnAnswersAndOnceRunsOnce(t *testing.T) {
	rigs(t, func(r *rig) {
		var runs, computed int
		r.tool("ask", func(ctx context.Context, req *server.Request) (string, error) {
			runs++
			text, err := server.Once(req, "seed", func() (string, error) {
				computed++
				return fmt.Sprint("<", computed, ">"), nil
			})
			for round := 0; round < 3 && err == nil; round++ {
				text, err = sampledText(ctx, poseSample(req, fmt.Sprint("round", round), text))
			}
			return text, err
		})
		c := r.client(echoingModel())
		r.says(c, "ask", `{}`, "<1>!!!")
		if want := map[bool]int{true: 1, false: 4}[r.revision.Traits().Handshake]; runs != want {
			r.Errorf("the handler ran %d times, want %d", runs, want)
		}
		r.says(c, "ask", `{}`, "<2>!!!")
	})
}

func TestOnceGivesWhatJSONKeepsAtEveryRevision(t *testing.T) {
	type partly struct{ Kept, lost int64 }
	rigs(t, func(r *rig) {
		r.tool("once", func(_ context.Context, req *server.Request) (string, error) {
			_, failed := server.Once(req, "k", func() (partly, error) { return partly{}, errors.New("not yet") })
			value, err := server.Once(req, "k", func() (partly, error) { return partly{9007199254740995, 1}, nil })
			return fmt.Sprint(failed, ": ", value.Kept, value.lost), err
		})
		r.says(r.client(), "once", `{}`, "not yet: 9007199254740995 0")
	})
}

func TestQuestionsPosedTogetherAreAskedTogether(t *testing.T) {
	rigs(t, func(r *rig) {
		r.tool("ask", func(ctx context.Context, req *server.Request) (string, error) {
			a, b := poseSample(req, "a", "x"), poseSample(req, "b", "y")
			first, err := sampledText(ctx, a)
			if err != nil {
				return "", err
			}
			second, err := sampledText(ctx, b)
			return first + second, err
		})
		p := r.peer(takesAll)
		p.request("1", "tools/call", `{"name":"ask"}`)
		if first := p.Receive(); r.revision.Traits().Handshake {
			r.has(first, "method", `"sampling/createMessage"`)
			r.has(p.Receive(), "method", `"sampling/createMessage"`)
		} else {
			r.has(first.Get("result", "inputRequests"), "a.method", `"sampling/createMessage"`, "b.method", `"sampling/createMessage"`)
		}
		r.says(r.client(echoingModel()), "ask", `{}`, "x!y!")
	})
}

func TestQuestionsCanBeAskedFromSeveralGoroutines(t *testing.T) {
	rigs(t, func(r *rig) {
		r.tool("ask", func(ctx context.Context, req *server.Request) (string, error) {
			var asking sync.WaitGroup
			texts, errs := make([]string, 3), make([]error, 3)
			for i := range texts {
				asking.Go(func() { texts[i], errs[i] = sampledText(ctx, poseSample(req, fmt.Sprint(i), fmt.Sprint(i))) })
			}
			asking.Wait()
			return fmt.Sprint(texts), errors.Join(errs...)
		})
		r.says(r.client(echoingModel()), "ask", `{}`, "[0! 1! 2!]")
	})
}

func TestOnlyMissingAnswersAreAskedForAgain(t *testing.T) {
	rigsWithoutHandshake(t, func(r *rig) {
		r.tool("ask", func(ctx context.Context, req *server.Request) (string, error) {
			roots := server.Ask(req, "roots", protocol.RootsList, nil)
			text, err := askForSeat(ctx, req)
			_, rootsErr := roots.Answer(ctx)
			return text, errors.Join(err, rootsErr)
		})
		p := r.peer(takesAll)
		result := p.result("tools/call", `{"name":"ask"}`)
		retry := func(responses string) {
			result = p.result("tools/call", fmt.Sprintf(`{"name":"ask","requestState":%s,"inputResponses":%s}`, result.Get("requestState"), responses))
		}
		retry(`{"seat":` + adaAccepts + `,"unasked":{"action":"cancel"}}`)
		r.has(result, "inputRequests", `{"roots":{"method":"roots/list"}}`)
		retry(`{"roots":{"roots":[]},"seat":{"action":"cancel"}}`)
		r.has(result, "content", `[{"type":"text","text":"accept {Ada 9 }"}]`)
	})
}
