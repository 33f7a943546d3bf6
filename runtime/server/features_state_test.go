package server_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mcpmill/mcpmill/internal/rawjson"
	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/server"
)

const sealedCall = `{"name":"ask","arguments":{"to":"é","n":[1,{"b":2,"a":1}]}}`

// sealing gives the rig a server whose tool and prompt "ask" keep a value over a question.
func (r *rig) sealing(options ...server.Option) (runs *int) {
	r.configure(options...)
	runs = new(int)
	ask := func(ctx context.Context, req *server.Request) (string, error) {
		*runs++
		quote, err := server.Once(req, "quote", func() (string, error) { return fmt.Sprint("secret quote ", *runs), nil })
		if err != nil {
			return "", err
		}
		seat, err := askForSeat(ctx, req)
		return quote + ", " + seat, err
	}
	r.tool("ask", ask)
	r.tool("other", ask)
	r.ok(r.srv.AddPrompt(protocol.Prompt{Name: "ask"}, func(ctx context.Context, req *server.Request, _ map[string]string) (*protocol.GetPromptResult, error) {
		_, err := ask(ctx, req)
		return nil, err
	}))
	return runs
}

func (r *rig) stateKeys(fills ...byte) *server.StateKeys {
	keys, err := server.NewStateKeys(filledSecrets(fills...)...)
	r.ok(err)
	return keys
}

func filledSecrets(fills ...byte) (secrets [][]byte) {
	for _, fill := range fills {
		secrets = append(secrets, bytes.Repeat([]byte{fill}, 32))
	}
	return secrets
}

func (p *rigPeer) sealed(params string) string {
	p.rig.Helper()
	state, _ := rawjson.String([]byte(p.result("tools/call", params).Get("requestState")))
	return state
}

func retryWithState(params, state string) string {
	return string(rawjson.Set(rawjson.Set([]byte(params), "requestState", rawjson.Quote(state)), "inputResponses", []byte(`{"seat":`+adaAccepts+`}`)))
}

func (p *rigPeer) opens(params, state string) {
	p.rig.Helper()
	p.rig.has(p.result("tools/call", retryWithState(params, state)), "content", `[{"type":"text","text":"secret quote 1, accept {Ada 9 }"}]`)
}

func (p *rigPeer) refuses(method, params, state string) {
	p.rig.Helper()
	p.failure(method, retryWithState(params, state), protocol.CodeInvalidParams)
}

func TestStateThatIsMadeUpOrChangedIsRefusedBeforeTheHandlerRuns(t *testing.T) {
	rigsWithoutHandshake(t, func(r *rig) {
		runs := r.sealing()
		p := r.peer(takesForms)
		state := p.sealed(sealedCall)
		forged := []string{"", "made up", "v1.", "v1.AAAA", "v2" + state[2:], state[3:], state + "A", state[:40]}
		for i := range len(state) {
			other := map[bool]string{true: "B", false: "A"}[state[i] == 'A']
			forged = append(forged, state[:i]+other+state[i+1:])
		}
		for _, state := range append(forged, state+"\n") {
			p.refuses("tools/call", sealedCall, state)
		}
		r.same(*runs, "1")
		p.opens(sealedCall, state)
	})
}

func TestStateHidesWhatItHolds(t *testing.T) {
	rigsWithoutHandshake(t, func(r *rig) {
		r.sealing()
		box, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(r.peer(takesForms).sealed(sealedCall), "v1."))
		if err != nil || len(box) == 0 || bytes.Contains(box, []byte("quote")) {
			r.Errorf("the state is %q, %v", box, err)
		}
	})
}

func TestStateIsBoundToItsRequest(t *testing.T) {
	rigsWithoutHandshake(t, func(r *rig) {
		runs := r.sealing()
		p := r.peer(takesForms)
		state := p.sealed(sealedCall)
		for _, change := range [][2]string{{`"ask"`, `"other"`}, {`"é"`, `"e"`}, {`"a":1`, `"a":"1"`}, {`"to"`, `"x":null,"to"`}} {
			p.refuses("tools/call", strings.Replace(sealedCall, change[0], change[1], 1), state)
		}
		r.same(*runs, "1")
		p.opens(`{"arguments": {"n":[1, {"a":1,"b":2}],"to":"\u00e9"},"_meta":{"progressToken":2},"name":"ask"}`, state)

		*runs = 0
		bare := p.sealed(`{"name":"ask"}`)
		p.refuses("prompts/get", `{"name":"ask"}`, bare)
		p.opens(`{"name":"ask","arguments":{ }}`, bare)
		p.refuses("tools/call", `{"name":"ask","arguments":{"n":9007199254740993}}`, p.sealed(`{"name":"ask","arguments":{"n":9007199254740992}}`))
	})
}

func TestStateIsBoundToItsPrincipal(t *testing.T) {
	rigsWithoutHandshake(t, func(r *rig) {
		r.sealing()
		r.principal = &server.Principal{Issuer: "idp", Subject: "ada"}
		state := r.peer(takesForms).sealed(sealedCall)
		for _, r.principal = range []*server.Principal{nil, {}, {Issuer: "idp", Subject: "bo"}, {Issuer: "other", Subject: "ada"}, {Issuer: "idpa", Subject: "da"}} {
			r.peer(takesForms).refuses("tools/call", sealedCall, state)
		}
		r.principal = &server.Principal{Issuer: "idp", Subject: "ada", Scopes: []string{"more"}}
		r.peer(takesForms).opens(sealedCall, state)
	})
}

func TestStateExpires(t *testing.T) {
	rigsWithoutHandshake(t, func(r *rig) {
		for lifetime, options := range map[time.Duration][]server.Option{10 * time.Minute: nil, time.Second: {server.WithStateLifetime(time.Second)}} {
			r.sealing(options...)
			p := r.peer(takesForms)
			state := p.sealed(sealedCall)
			time.Sleep(lifetime)
			p.opens(sealedCall, state)
			time.Sleep(time.Millisecond)
			p.refuses("tools/call", sealedCall, state)
		}
		r.contains(r.log, "expired")
	})
}

func TestStateKeysCanBeSharedAndRotated(t *testing.T) {
	rigsWithoutHandshake(t, func(r *rig) {
		replica := func(options ...server.Option) *rigPeer {
			r.sealing(options...)
			return r.peer(takesForms)
		}
		replica().refuses("tools/call", sealedCall, replica().sealed(sealedCall))

		keys := r.stateKeys('a')
		old, rotating := replica(server.WithStateKeys(r.stateKeys('a'))).sealed(sealedCall), replica(server.WithStateKeys(keys))
		r.ok(keys.Replace(filledSecrets('b', 'a')...))
		replica(server.WithStateKeys(r.stateKeys('b'))).opens(sealedCall, rotating.sealed(sealedCall))
		if keys.Replace() == nil || keys.Replace(make([]byte, 31)) == nil {
			r.Error("no secret, or a short one, was taken")
		}
		rotating.opens(sealedCall, old)
		r.ok(keys.Replace(filledSecrets('b')...))
		rotating.refuses("tools/call", sealedCall, old)
	})
}

// Replicas of different versions serve side by side, so this state must open for
// good. A bubble's clock always starts at the moment that it was sealed.
func TestStateOfVersionOneStillOpens(t *testing.T) {
	const state = "v1.quBA3WsW28GL1VDvJULx9fOK2KLKmEnlxurIGTLE9c4tGdDzxwWpN335IvvgLiFIOSxLU1rvV7bJDkwCbEE27L6Ae4rprk9Wlrd0E7ics4TH-sUPDqUo4_Lv8cLNHDETwvtL1gNY5LXdWGvFnt__DAKqvyFJ4oRiGRAYVpUkzGXuE9ljFxEFCLVGabd3RTwut3dlmUj029ZpBbA91MIHJ9q6bP9I6hRBdl71M2kR-X4"
	rigsWithoutHandshake(t, func(r *rig) {
		*r.sealing(server.WithStateKeys(r.stateKeys('k'))) = 7
		r.principal = &server.Principal{Issuer: "idp", Subject: "ada"}
		r.has(r.peer(takesForms).result("tools/call", string(rawjson.Set([]byte(sealedCall), "requestState", rawjson.Quote(state)))),
			"content", `[{"type":"text","text":"secret quote 1, accept {Ada 9 }"}]`)
	})
}

func TestMiddlewareCanAskAndThenRewriteTheRequest(t *testing.T) {
	rigsWithoutHandshake(t, func(r *rig) {
		r.sealing(server.WithMiddleware(func(next server.Handler) server.Handler {
			return func(ctx context.Context, req *server.Request) (json.RawMessage, error) {
				if _, err := server.Ask(req, "roots", protocol.RootsList, nil).Answer(ctx); err != nil {
					return nil, err
				}
				req.Params = rawjson.Set(req.Params, "name", []byte(`"other"`))
				return next(ctx, req)
			}
		}))
		p := r.peer(takesAll)
		p.opens(sealedCall, p.sealed(string(rawjson.Set([]byte(retryWithState(sealedCall, p.sealed(sealedCall))), "inputResponses", []byte(`{"roots":{"roots":[]}}`)))))
	})
}
