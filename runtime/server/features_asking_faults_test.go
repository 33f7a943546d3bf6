package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/server"
)

func TestAClientIsNotAskedWhatItDidNotDeclare(t *testing.T) {
	withTools := func(ctx context.Context, req *server.Request) (string, error) {
		params := &protocol.CreateMessageRequestParams{Tools: []protocol.Tool{{Name: "t", InputSchema: json.RawMessage(`{"type":"object"}`)}}}
		return sampledText(ctx, server.Ask(req, "k", protocol.SamplingCreateMessage, params))
	}
	roots := func(ctx context.Context, req *server.Request) (string, error) {
		_, err := server.Ask(req, "k", protocol.RootsList, nil).Answer(ctx)
		return "", err
	}
	for _, test := range []struct {
		from                        protocol.Revision
		ask                         func(context.Context, *server.Request) (string, error)
		declared, missing, required string
	}{
		{protocol.V20241105, askForSeat, `{"sampling":{}}`, "elicitation", `{"elicitation":{}}`},
		{protocol.V20241105, roots, `{}`, "roots", `{"roots":{}}`},
		{protocol.V20251125, askForSeat, `{"elicitation":{"url":{}}}`, "elicitation.form", `{"elicitation":{"form":{}}}`},
		{protocol.V20241105, askToVisit, takesForms, "elicitation.url", `{"elicitation":{"url":{}}}`},
		{protocol.V20241105, withTools, takesAll, "sampling.tools", `{"sampling":{"tools":{}}}`},
	} {
		rigsFrom(t, test.from, func(r *rig) {
			var missing *server.MissingCapabilityError
			r.tool("ask", func(ctx context.Context, req *server.Request) (string, error) {
				_, err := test.ask(ctx, req)
				missing, _ = errors.AsType[*server.MissingCapabilityError](err)
				return "", err
			})
			if p := r.peer(test.declared); r.revision.Traits().Handshake {
				r.contains(p.result("tools/call", `{"name":"ask"}`), `"isError":true`, test.missing)
			} else {
				r.has(p.failure("tools/call", `{"name":"ask"}`, protocol.CodeMissingCapability), "data.requiredCapabilities", test.required)
			}
			r.same(missing, fmt.Sprintf(`{"Capability":%q}`, test.missing))
		})
	}
}

func TestAClientIsNotAskedWhatItsRevisionCannotSay(t *testing.T) {
	type choices struct {
		Meals []string `json:"meals" enum:"fish,tofu"`
	}
	rigsWhere(t, func(r protocol.Revision) bool { return r <= protocol.V20250618 }, func(r *rig) {
		r.tool("ask", func(ctx context.Context, req *server.Request) (string, error) {
			_, err := server.Elicit[choices](req, "k", "Pick").Answer(ctx)
			_, missing := errors.AsType[*server.MissingCapabilityError](err)
			return fmt.Sprint(missing, errors.Is(err, protocol.ErrNoFaithfulForm)), nil
		})
		elicits := r.revision == protocol.V20250618
		r.contains(r.peer(takesForms).result("tools/call", `{"name":"ask"}`), fmt.Sprint(!elicits, elicits))
	})
}

func TestMistakesInAskingAreErrors(t *testing.T) {
	rigsFrom(t, protocol.V20250618, func(r *rig) {
		r.tool("twice", func(ctx context.Context, req *server.Request) (string, error) {
			server.Elicit[seatForm](req, "seat", "First")
			return askForSeat(ctx, req)
		})
		r.tool("nested", func(ctx context.Context, req *server.Request) (string, error) {
			_, err := server.Elicit[struct{ Inner seatForm }](req, "k", "Pick").Answer(ctx)
			return "", err
		})
		r.tool("nothing", func(context.Context, *server.Request) (string, error) { return "", server.ErrInputRequired })
		p := r.peer(takesForms)
		r.contains(p.result("tools/call", `{"name":"twice"}`), `"isError":true`, "seat")
		r.contains(p.result("tools/call", `{"name":"nested"}`), `"isError":true`, "Inner")
		p.failure("tools/call", `{"name":"nothing"}`, protocol.CodeInternalError)
	})
}

func TestOtherMethodsNeverAnswerThatInputIsRequired(t *testing.T) {
	rigsWithoutHandshake(t, func(r *rig) {
		r.ok(server.Handle(r.srv, protocol.ToolsList, func(ctx context.Context, req *server.Request, _ *protocol.PaginatedRequestParams) (*protocol.ListToolsResult, error) {
			_, err := askForSeat(ctx, req)
			return nil, err
		}))
		r.peer(takesForms).failure("tools/list", `{}`, protocol.CodeInternalError)
		r.contains(r.log, "cannot be asked")
	})
}

func TestAHandlerSeesAClientsRefusalOrFaultyAnswer(t *testing.T) {
	rigsWithHandshake(t, func(r *rig) {
		r.tool("ask", func(ctx context.Context, req *server.Request) (string, error) {
			_, err := poseSample(req, "k", "x").Answer(ctx)
			return fmt.Sprint(err), nil
		})
		p := r.peer(takesAll)
		for reply, want := range map[string]string{`"error":{"code":-1,"message":"No"}`: "No (code -1)", `"result":{}`: "invalid reply"} {
			p.request("1", "tools/call", `{"name":"ask"}`)
			p.Sendf(`{"jsonrpc":"2.0","id":%s,%s}`, p.Receive().Get("id"), reply)
			r.contains(p.Receive().Get("result"), want)
		}
	})
}

func TestAnAnswerWithoutAnActionIsAnError(t *testing.T) {
	rigsWhere(t, func(r protocol.Revision) bool { return r.Traits().Handshake && r >= protocol.V20250618 }, func(r *rig) {
		r.tool("ask", askForSeat)
		_, result := r.peer(takesForms).converse("seat", `{"content":{"name":"Ada"}}`)
		r.contains(result, `"isError":true`, "action")
	})
}

func TestAQuestionIsWithdrawnWhenItsRequestIsCancelled(t *testing.T) {
	rigsWithHandshake(t, func(r *rig) {
		r.tool("ask", func(ctx context.Context, req *server.Request) (string, error) {
			return sampledText(ctx, poseSample(req, "k", "x"))
		})
		p := r.peer(takesAll)
		p.request(`"mine"`, "tools/call", `{"name":"ask"}`)
		question := p.Receive().Get("id")
		p.Send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"mine"}}`)
		r.has(p.Receive(), "method", `"notifications/cancelled"`, "params.requestId", string(question))
		p.ExpectNothing()
	})
}
