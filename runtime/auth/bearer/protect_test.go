package bearer_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/auth/bearer"
	"github.com/mcpmill/mcpmill/runtime/server"
)

const challengeStart = `Bearer resource_metadata="` + metadataURL + `"`

func TestChallengesSayWhatIsWrongAndWhereToSignIn(t *testing.T) {
	s := newSite(t, newServer(), bearer.WithScopes("read", "list"))
	const plain = challengeStart + `, scope="read list"`
	good, hello := s.token(claims{"scope": "read list"}), initialize(protocol.V20251125)
	for _, method := range []string{"GET", "POST", "DELETE", "PUT", "OPTIONS"} {
		s.open(method, "/mcp", "", "").is(401, "needs a bearer token").has("WWW-Authenticate", plain)
	}
	s.post("", hello, "Authorization", "Basic YTpi").is(401, "").has("WWW-Authenticate", plain)
	s.post("", hello, "Authorization", "bEARER   "+good).is(200, "serverInfo").has("WWW-Authenticate", "")
	s.post(s.token(claims{"exp": 1}), hello).is(401, "expired").
		has("WWW-Authenticate", plain+`, error="invalid_token", error_description="invalid token: it has expired"`)
	s.post(s.token(claims{"scope": "list openid"}), hello).is(403, "").
		has("WWW-Authenticate", plain+`, error="insufficient_scope", error_description="the token lacks the scope read"`)
	for reason, got := range map[string]reply{
		"Bearer must be followed by one token":                          s.post("a b", hello),
		"there is more than one Authorization header":                   s.post(good, hello, "Authorization", "Bearer "+good),
		"a token belongs in the Authorization header, never in the URL": s.open("POST", "/mcp?access_token="+good, "", hello),
	} {
		got.is(400, reason).has("WWW-Authenticate", plain+`, error="invalid_request", error_description="`+reason+`"`)
	}
	s.post("", hello, "Authorization", "Bearer").is(400, "one token")
}

func toolScopes() []bearer.Option {
	return []bearer.Option{bearer.WithScopes("read"), bearer.WithToolScopes("write", "write"), bearer.WithToolScopes("wipe", "wipe", "audit")}
}

func (r reply) asksFor(scopes string) {
	r.t.Helper()
	if got := r.is(403, "").Header.Get("WWW-Authenticate"); !strings.Contains(got, `scope="`+scopes+`", error="insufficient_scope"`) {
		r.t.Errorf("got the challenge %s, want the scopes %q", got, scopes)
	}
}

func TestAToolNeedsItsScopesAtEveryRevision(t *testing.T) {
	s := newSite(t, newServer(), toolScopes()...)
	reader, writer := s.token(claims{"scope": "read"}), s.token(claims{"scope": "read write profile"})
	for _, revision := range protocol.Revisions() {
		call := s.call
		if revision.Traits().Handshake {
			session := s.session(reader, revision)
			call = func(token, tool string) reply { return s.post(token, toolCall(tool), session...) }
		}
		call(reader, "read").is(200, "read ran")
		call(reader, "write").asksFor("read write")
		call(writer, "write").is(200, "write ran")
		call(writer, "wipe").asksFor("read wipe audit write")
		call(s.token(nil), "write").asksFor("read write")
	}
}

func TestABatchNeedsTheScopesOfAllItsMembers(t *testing.T) {
	s := newSite(t, newServer(), toolScopes()...)
	reader := s.token(claims{"scope": "read"})
	session := s.session(reader, protocol.V20250326)
	batch := "[7," + toolCall("read") + "," + toolCall("write") + "," + toolCall("wipe") + "]"
	s.post(reader, batch, session...).asksFor("read write wipe audit")
	s.post(s.token(claims{"scope": "read write wipe audit"}), batch, session...).is(200, "wipe ran")
}

func TestTheBodyAloneDecidesWhichToolIsCalled(t *testing.T) {
	s := newSite(t, newServer(), toolScopes()...)
	reader := s.token(claims{"scope": "read"})
	session := s.session(reader, protocol.V20251125)
	s.modern(reader, "tools/call", "read", `"name":"write",`).asksFor("read write")
	s.post(reader, toolCall("write"), append(session, "Mcp-Method", "ping", "Mcp-Name", "read")...).asksFor("read write")
	for members, status := range map[string]int{
		`"method":"tools\/call","params":{"n\u0061me":"wr\u0069te"}`:                 403,
		`"method":"tools/call","Method":"ping","params":{"name":"write","Name":"x"}`: 403,
		`"method":"tools/call","result":{},"params":{"name":"write"}`:                403,
		`"method":"tools/call","params":{"name":"write","x":"\ud800"}`:               403,
		`"method":"tools/call","params":{"name":"read","name":"write"}`:              400,
		`"method":"ping","method":"tools/call","params":{"name":"write"}`:            400,
		`"method":"ping"}` + strings.TrimSuffix(toolCall("write"), "}"):              400,
	} {
		s.post(reader, `{"jsonrpc":"2.0","id":1,`+members+`}`, session...).is(status, `"error"`)
	}
}

func TestABodyThatCannotBeReadGoesNoFurther(t *testing.T) {
	anyone := bearer.VerifierFunc(func(context.Context, string) (*server.Principal, error) { return &server.Principal{}, nil })
	handler := must(bearer.New(resourceURL, issuerURL, bearer.WithVerifier(anyone), bearer.WithMaxBodySize(200), bearer.WithStallTimeout(time.Second))).
		Protect(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }))
	for body, want := range map[string]int{toolCall("read"): 418, "\x1f\x8b\x08": 400, "[]": 400, toolCall(strings.Repeat("x", 100)): 413} {
		req, got := httptest.NewRequest(http.MethodPost, resourceURL, strings.NewReader(body)), httptest.NewRecorder()
		req.Header = http.Header{"Authorization": {"Bearer t"}, "Content-Type": {"application/json"}}
		if handler.ServeHTTP(got, req); got.Code != want {
			t.Errorf("%q got %d, want %d", body, got.Code, want)
		}
	}
}

func TestABroadScopeImpliesNarrowOnes(t *testing.T) {
	s := newSite(t, newServer(), append(toolScopes(),
		bearer.WithImpliedScopes("admin", "write", "admin"), bearer.WithImpliedScopes("write", "read"))...)
	s.call(s.token(claims{"scope": "admin"}), "write").is(200, "write ran")
	s.call(s.token(claims{"scope": "read"}), "write").asksFor("read write")
}

func TestAllowedPagesPassPreflightAndReadChallenges(t *testing.T) {
	s := newSite(t, newServer())
	preflight := func(origin, body string) reply {
		return s.open("OPTIONS", "/mcp", "", body, "Origin", origin, "Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "authorization")
	}
	preflight(appOrigin, "").is(204, "").has("Access-Control-Allow-Origin", appOrigin).has("Access-Control-Allow-Headers", "authorization")
	preflight("https://other.example", "").is(403, "").has("Access-Control-Allow-Origin", "")
	preflight(appOrigin, toolCall("read")).is(401, "")
	hello := initialize(protocol.V20251125)
	s.post("", hello, "Origin", appOrigin).is(401, "").
		has("Access-Control-Allow-Origin", "*").has("Access-Control-Expose-Headers", "WWW-Authenticate, Retry-After")
	s.post(s.token(nil), hello, "Origin", appOrigin).is(200, "").has("Access-Control-Allow-Origin", appOrigin)
	s.post(s.token(nil), hello, "Origin", "https://other.example").is(403, "").has("Access-Control-Allow-Origin", "")
}

func TestStreamsEndWithTheirTokenAndCallsFinish(t *testing.T) {
	for name, open := range map[string]func(s *site, token string) reply{
		"listen": func(s *site, token string) reply {
			return s.modern(token, "subscriptions/listen", "", `"notifications":{"toolsListChanged":true},`)
		},
		"session": func(s *site, token string) reply {
			return s.open("GET", "/mcp", token, "", s.session(token, protocol.V20251125)...)
		},
		"httpsse": func(s *site, token string) reply { return s.open("GET", "/sse", token, "") },
	} {
		inBubble(t, name, func(t *testing.T) {
			s, expiry := newSite(t, newServer()), time.Now().Add(5*time.Minute)
			s.http.Timeout = time.Hour
			if open(s, s.token(claims{"exp": expiry.Unix()})).is(200, "keep-alive"); !time.Now().Equal(expiry) {
				t.Errorf("the stream ended %v after its token", time.Since(expiry))
			}
		})
	}
	inBubble(t, "call", func(t *testing.T) {
		s := newSite(t, newServer())
		s.call(s.token(claims{"exp": time.Now().Unix() + 1}), "slow").is(200, "slow ran")
	})
}

func TestAnIssuerThatIsDownDoesNotSendClientsToSignIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, newServer())
		s.route("/keys", failing)
		s.call(s.token(nil), "read").is(503, "try again").has("WWW-Authenticate", "").has("Retry-After", "2")
		s.rotate()
		s.call(s.token(nil), "read").is(200, "read ran")
	})
}

func TestTokensReachNeitherLogsNorReplies(t *testing.T) {
	const token = "s3cr3t-t0k3n"
	for _, c := range []struct {
		err       error
		status    int
		log, tell string
	}{
		{fmt.Errorf("%w: %q\r\nX: é", bearer.ErrInvalidToken, token), 401, "[token]", `error_description="invalid token: ?[token]???X: ?"`},
		{errors.New("database lost " + token), 503, "database lost [token]", "try again"},
		{nil, 503, "neither a principal nor an error", "try again"},
	} {
		var log bytes.Buffer
		s := newSite(t, newServer(),
			bearer.WithLogger(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))),
			bearer.WithVerifier(bearer.VerifierFunc(func(context.Context, string) (*server.Principal, error) { return nil, c.err })))
		got := s.call(token, "read")
		told := fmt.Sprint(got.Header, got.text())
		if got.StatusCode != c.status || strings.Contains(told+log.String(), token) || strings.Contains(told, "database") ||
			!strings.Contains(log.String(), c.log) || !strings.Contains(told, c.tell) {
			t.Errorf("for %v, got %d %s and logged %s", c.err, got.StatusCode, told, &log)
		}
	}
}
