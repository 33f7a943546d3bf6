package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/server"
)

// A sessionWatch learns a connection's session from its first message.
type sessionWatch struct{ session *server.Session }

func (w *sessionWatch) option() server.Option {
	return around(func(ctx context.Context, req *server.Request, next server.Handler) (json.RawMessage, error) {
		if w.session == nil {
			w.session = req.Session
		}
		return next(ctx, req)
	})
}

func (w *sessionWatch) expect(t *testing.T, r protocol.Revision, client string, initialized bool) {
	t.Helper()
	synctest.Wait()
	expectEqual(t, "the session's revision", w.session.Revision(), r)
	expectEqual(t, "the session's client", w.session.Client().Name, client)
	expectEqual(t, "the initialized signal", isClosed(w.session.Initialized()), initialized)
}

func TestInitializeCountersAnyOtherOfferWithTheNewestHandshake(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		f := newFixture(t)
		for _, offered := range []protocol.Revision{protocol.V20260728, "2099-01-01", "1.0", ""} {
			p := f.dial(line{})
			wiretest.Equal(t, p.result("initialize", offer(offered)).Get("protocolVersion"), `"2025-11-25"`)
			p.returns("x/revision", "", `{"request":"2025-11-25","session":"2025-11-25"}`)
		}
	})
}

// introduce returns what the server says of itself at a revision.
func introduce(f *fixture, r protocol.Revision) wiretest.Message {
	f.t.Helper()
	p := f.dial(line{})
	if p.revision = r; r.Traits().Handshake {
		return p.result("initialize", offer(r))
	}
	return p.result("server/discover", "")
}

func TestServerIntroducesItself(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		f := newFixture(t, server.WithInstructions("Be brief."), server.WithInfo(protocol.Implementation{Title: "The Mill"}),
			server.WithCapabilities(protocol.ServerCapabilities{
				Experimental: map[string]protocol.JSONObject{"turbo": json.RawMessage(`{"level":1.5}`)},
				Extensions:   map[string]protocol.JSONObject{"com.example/ui": json.RawMessage(`{"mimeTypes":["text/html"]}`)},
			}))
		told := introduce(f, r)
		identity, want := told.Get("serverInfo"), serverIdentity
		if !r.Traits().Handshake {
			identity = told.Get("_meta", protocol.MetaServerInfo)
		}
		if r >= protocol.V20250618 {
			want = `{"name":"mill","version":"1.2","title":"The Mill"}`
		}
		wiretest.Equal(t, identity, want)
		wiretest.Equal(t, told.Get("instructions"), `"Be brief."`)
		wiretest.Equal(t, told.Get("capabilities"),
			`{"logging":{},"experimental":{"turbo":{"level":1.5}},"extensions":{"com.example/ui":{"mimeTypes":["text/html"]}}}`)
	})
}

func TestCapabilitiesFollowFromWhatIsRegistered(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		f := newFixture(t, server.WithRevisions(r))
		wiretest.Equal(t, introduce(f, r).Get("capabilities"), `{"logging":{}}`)
		for _, method := range []string{"tools/list", "prompts/list", "resources/list", "completion/complete"} {
			f.answer(method, `{}`, nil)
		}
		want := `"logging":{},"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"listChanged":true,"subscribe":true}`
		if r != protocol.V20241105 {
			want += `,"completions":{}`
		}
		wiretest.Equal(t, introduce(f, r).Get("capabilities"), "{"+want+"}")
	})
}

func TestDeclaredCapabilityIsSentAsItIs(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		f := newFixture(t, server.WithCapabilities(protocol.ServerCapabilities{Tools: &protocol.ToolsCapability{}}))
		wiretest.Equal(t, introduce(f, r).Get("capabilities", "tools"), `{}`)
		wiretest.Equal(t, f.open(r).result("tools/list", "").Get("tools"), `[]`)
	})
}

func TestUnknownClientCapabilitiesAreAccepted(t *testing.T) {
	atEachHandshake(t, func(t *testing.T, r protocol.Revision) {
		f := newFixture(t)
		handle(f, "x/declared", func(_ context.Context, req *server.Request, _ *struct{}) (*protocol.ClientCapabilities, error) {
			return new(req.Capabilities()), nil
		})
		const declared = `{"elicitation":{"url":{}},"laterThing":{},"extensions":{"com.example/ui":{"a":1}}}`
		p := f.dial(line{})
		p.result("initialize", strings.Replace(offer(r), clientCapabilities, declared, 1))
		p.returns("x/declared", "", declared)
	})
}

func TestInitializeOpensTheGateAndOnlyItsNotificationFiresTheSignal(t *testing.T) {
	atEachHandshake(t, func(t *testing.T, r protocol.Revision) {
		var watch sessionWatch
		var seen journal
		f := newFixture(t, watch.option())
		notice(f, "notifications/initialized", func(_ context.Context, req *server.Request, _ *protocol.NotificationParams) error {
			seen.add(fmt.Sprintf("%s %s %v", req.Session.Revision(), req.Session.Client().Name, isClosed(req.Session.Initialized())))
			return nil
		})
		p := f.dial(line{})
		p.result("initialize", offer(r))
		p.goesOn()
		watch.expect(t, r, "tester", false)

		p.notify("notifications/initialized", "")
		watch.expect(t, r, "tester", true)
		seen.expect(t, string(r)+" tester true")
	})
}

func TestInitializedNotificationOpensTheGateByItself(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		var watch sessionWatch
		f := newFixture(t, watch.option())
		heard := f.overhear("notifications/initialized")
		p := f.dial(line{})
		p.notify("notifications/initialized", "")
		p.goesOn()
		watch.expect(t, "", "", true)
		heard.expect(t, "2025-11-25")
	})
}

func TestMalformedHandshakeChangesNothing(t *testing.T) {
	atEachHandshake(t, func(t *testing.T, r protocol.Revision) {
		var watch sessionWatch
		p := newFixture(t, watch.option()).dial(line{})
		for _, params := range []string{"", `{}`, `[]`, `{"protocolVersion":5}`, strings.Replace(offer(r), clientIdentity, `{"name":"a"}`, 1)} {
			p.fails("initialize", params, invalidParams)
		}
		p.notify("notifications/initialized", `{"_meta":5}`)
		p.notify("notifications/initialized", `[]`)
		p.fails("x/echo", `{"text":"a"}`, invalidParams)
		watch.expect(t, "", "", false)

		watch.session = nil // over HTTP, only a good handshake's session lasts
		p.speak(r).goesOn()
		watch.expect(t, r, "tester", true)
	})
}

func TestInitializeCannotBeGivenAHandler(t *testing.T) {
	err := server.Handle(server.New("a", "1"), protocol.NewMethod[echoed, echoed]("initialize"),
		func(context.Context, *server.Request, *echoed) (*echoed, error) { return nil, nil })
	if err == nil || !strings.Contains(err.Error(), "middleware") {
		t.Errorf("got %v, want an error that points to middleware", err)
	}
}

func TestHandshakeIsCommittedOnlyAfterAllMiddleware(t *testing.T) {
	atEachHandshake(t, func(t *testing.T, r protocol.Revision) {
		for _, tier := range tiers {
			for want, veto := range map[string]func() (json.RawMessage, error){
				internalError: func() (json.RawMessage, error) { return nil, errors.New("no") },
				invalidResult: func() (json.RawMessage, error) { return json.RawMessage(`{}`), nil },
			} {
				var watch sessionWatch
				p := newFixture(t, watch.option(), tier(func(method string, next func() (json.RawMessage, error)) (json.RawMessage, error) {
					if result, err := next(); method != "initialize" || err != nil {
						return result, err
					}
					return veto()
				})).dial(line{})
				p.fails("initialize", offer(r), want)
				watch.expect(t, "", "", false)
				p.fails("x/echo", `{"text":"a"}`, invalidParams)
				p.returns("ping", "", `{}`)
			}
		}
	})
}

func TestMessagesSentBehindInitializeWaitForIt(t *testing.T) {
	atEachHandshake(t, func(t *testing.T, r protocol.Revision) {
		f := newFixture(t, step(func(method string, next func() (json.RawMessage, error)) (json.RawMessage, error) {
			if method == "initialize" {
				time.Sleep(time.Second)
			}
			return next()
		}).inServer())
		cancellations := f.overhear("notifications/cancelled")
		p := f.dial(line{})
		first := p.start("initialize", offer(r))
		p.notify("notifications/initialized", "")
		second := p.start("x/revision", "")
		p.cancel(first) // which the specification forbids, and so is ignored
		p.cancel(p.start("x/wait", forAnHour))
		wiretest.Equal(t, p.replyTo(first, "result").Get("protocolVersion"), strconv.Quote(string(r)))
		wiretest.Equal(t, p.replyTo(second, "result"), fmt.Sprintf(`{"request":%q,"session":%q}`, r, r))
		cancellations.expect(t, string(r), string(r))
	})
}

func TestInitializedHandlerAndItsRepeatsHoldNoRequestUp(t *testing.T) {
	atEachHandshake(t, func(t *testing.T, r protocol.Revision) {
		f := newFixture(t)
		notice(f, "notifications/initialized", func(ctx context.Context, _ *server.Request, _ *struct{}) error {
			<-ctx.Done()
			return nil
		})
		p := f.open(r)
		p.goesOn()
		p.notify("notifications/initialized", "")
		p.goesOn()
	})
}

func TestStatelessConnectionHasNoGateAndRemembersNoHandshake(t *testing.T) {
	atEachHandshake(t, func(t *testing.T, r protocol.Revision) {
		var watch sessionWatch
		p := newFixture(t, watch.option()).dial(line{stateless: true})
		p.goesOn()
		watch.expect(t, "", "", true)
		p.speak(r).returns("x/revision", "", `{"request":"`+string(unnamed(t))+`","session":""}`)
		watch.expect(t, "", "", true)
	})
}
