package bearer_test

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/mcpmill/mcpmill/internal/sse"
	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/server"
)

func TestMiddlewareAndHandlersSeeThePrincipalOfEachRequest(t *testing.T) {
	seen := make(chan *server.Principal, 1)
	s := newSite(t, newServer(server.WithMiddleware(func(next server.Handler) server.Handler {
		return func(ctx context.Context, req *server.Request) (json.RawMessage, error) {
			if req.Method == "tools/call" {
				seen <- req.Principal()
			}
			return next(ctx, req)
		}
	})))
	// The sessions open with a token that has no scope.
	first, later := s.token(nil), s.token(claims{"scope": "a b", "client_id": "cli", "team": "blue"})
	session, old := s.session(first, protocol.V20251125), s.openOld(first)
	for name, call := range map[string]func(){
		"no session": func() { s.call(later, "read").is(200, "read ran for ada") },
		"session":    func() { s.post(later, toolCall("read"), session...).is(200, "read ran for ada") },
		"httpsse":    func() { old.call(later, "read") },
	} {
		call()
		got := <-seen
		if fmt.Sprintln(got.Issuer, got.Subject, got.ClientID, got.Scopes) != issuerURL+" ada cli [a b]\n" || !strings.Contains(string(got.Claims), `"team":"blue"`) {
			t.Errorf("%s: got %s", name, must(json.Marshal(got)))
		}
	}
}

// An oldSession is one of HTTP with SSE.
type oldSession struct {
	*site
	path   string
	events *sse.Reader
}

func (s *site) openOld(token string) *oldSession {
	events := sse.NewReader(s.open("GET", "/sse", token, "").Body, 1<<20)
	path := "/sse?" + strings.SplitN(string(must(events.Next()).Data), "?", 2)[1]
	s.open("POST", path, token, initialize(protocol.V20241105)).is(202, "")
	must(events.Next())
	return &oldSession{s, path, events}
}

func (o *oldSession) call(token, tool string) {
	o.t.Helper()
	o.open("POST", o.path, token, toolCall(tool)).is(202, "")
	if got := must(o.events.Next()).Data; !strings.Contains(string(got), tool+" ran") {
		o.t.Errorf("got %s", got)
	}
}

func TestScopesHoldOverHTTPWithSSE(t *testing.T) {
	s := newSite(t, newServer(), toolScopes()...)
	reader := s.token(claims{"scope": "read"})
	old := s.openOld(reader)
	s.open("POST", old.path, reader, toolCall("write")).asksFor("read write")
	old.call(s.token(claims{"scope": "read write"}), "write")
}

// eachPair runs a test with an owner's first and later token, and a stranger's.
func eachPair(t *testing.T, test func(s *site, first, later, stranger string)) {
	inBubble(t, "two subjects", func(t *testing.T) {
		s := newSite(t, newServer())
		test(s, s.token(nil), s.token(nil), s.token(claims{"sub": "bob"}))
	})
	inBubble(t, "no subjects", func(t *testing.T) {
		s, nobody := newSite(t, newServer()), claims{"sub": nil, "client_id": "shared"}
		own := s.token(nobody)
		test(s, own, own, s.token(nobody))
	})
}

func TestASessionIsUselessToAnotherPrincipal(t *testing.T) {
	eachPair(t, func(s *site, first, later, stranger string) {
		session := s.session(first, protocol.V20251125)
		s.post(stranger, toolCall("read"), session...).is(404, "session is unknown")
		s.open("GET", "/mcp", stranger, "", session...).is(404, "session is unknown")
		s.open("DELETE", "/mcp", stranger, "", session...).is(404, "session is unknown")
		s.post("", toolCall("read"), session...).is(401, "")
		s.post(later, toolCall("read"), session...).is(200, "read ran")

		old := s.openOld(first)
		s.open("POST", old.path, stranger, toolCall("wipe")).is(404, "session")
		old.call(later, "read")
	})
}

func (r reply) find(pattern string) string {
	r.t.Helper()
	body := r.text()
	match := regexp.MustCompile(pattern).FindStringSubmatch(body)
	if match == nil {
		r.t.Fatalf("no %s in %s", pattern, body)
	}
	return match[1]
}

func TestAStreamIsResumedOnlyByItsPrincipal(t *testing.T) {
	eachPair(t, func(s *site, first, later, stranger string) {
		session := s.session(first, protocol.V20251125)
		from := []string{"Last-Event-ID", s.post(first, toolCall("slow"), session...).find(`id: ?(\S+)`)}
		s.open("GET", "/mcp", stranger, "", append(from, session...)...).is(404, "session is unknown")
		s.open("GET", "/mcp", stranger, "", append(from, s.session(stranger, protocol.V20251125)...)...).is(410, "is unknown")
		s.open("GET", "/mcp", later, "", append(from, session...)...).is(200, "slow ran")
	})
}

func TestRequestStateIsUselessToAnotherPrincipal(t *testing.T) {
	eachPair(t, func(s *site, first, later, stranger string) {
		params := `"name":"ask","inputResponses":{"sure":{"action":"decline"}},` + s.call(first, "ask").find(`("requestState":"[^"]+")`) + ","
		if code := s.modern(stranger, "tools/call", "ask", params).find(`"error":\{"code":(-\d+)`); code != "-32602" {
			s.t.Errorf("got the code %s", code)
		}
		s.modern(later, "tools/call", "ask", params).is(200, "ask ran")
	})
}
