package oauth_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/auth/oauth"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport/httpsse"
	"github.com/mcpmill/mcpmill/runtime/transport/streamable"
)

func TestConcurrentCallsShareOneSignInAndOneRefresh(t *testing.T) {
	inWorld(t, func(w *world) {
		auth := w.transport()
		crowd := func() { ok(w, together(50, func(int) error { return w.call(auth) })) }
		crowd()
		w.granted("authorization_code")

		time.Sleep(time.Hour - time.Second)
		before := len(w.seen("mcp.example/mcp"))
		crowd()
		w.granted("authorization_code refresh_token")
		equal(w, len(w.seen("mcp.example/mcp")), before+50)

		w.revoke("access")
		crowd()
		w.granted("authorization_code refresh_token refresh_token")
		equal(w, len(w.prompts), 1)

		w.revoke(mark)
		crowd()
		w.granted("authorization_code refresh_token refresh_token refresh_token authorization_code")
		equal(w, len(w.seen("auth.example/register")), 1)
	})
}

func TestConcurrentCallsShareADenial(t *testing.T) {
	inWorld(t, func(w *world) {
		w.denial, w.thinking = "access_denied", time.Second
		auth := w.transport()
		ok(w, together(20, func(int) error {
			equal(w, codeOf(w.call(auth)), "access_denied")
			return nil
		}))
		equal(w, len(w.prompts), 1)
		w.denial = ""
		ok(w, w.call(auth))
	})
}

func (w *world) connect(auth *oauth.Transport, options ...client.Option) (*client.Client, error) {
	return client.Connect(w.Context(), streamable.URL(endpoint, streamable.WithHTTPClient(auth.Client())), options...)
}

func TestASlowSignInOutlastsTheClientsTimeouts(t *testing.T) {
	for _, revision := range []protocol.Revision{protocol.V20251125, protocol.Latest()} {
		inWorld(t, func(w *world) {
			w.thinking = 4 * time.Minute
			w.set("mcp.example/mcp", w.protect(w.behindProxy(server.New("desk", "1", server.WithRevisions(revision)))))
			c, err := w.connect(w.transport(), client.WithTimeout(time.Second, 2*time.Second))
			ok(w, err)
			defer c.Close()
			equal(w, c.Revision(), revision)
			equal(w, len(w.prompts), 1)
		})
	}
}

// behindProxy serves as if the request had been passed on to localhost.
func (w *world) behindProxy(srv *server.Server) http.HandlerFunc {
	handler := streamable.NewHandler(srv)
	w.Cleanup(func() { ok(w, handler.Shutdown(context.Background())) })
	return func(rw http.ResponseWriter, r *http.Request) {
		r = r.Clone(r.Context())
		r.Host = "localhost"
		handler.ServeHTTP(rw, r)
	}
}

func TestTheClientsTimeoutRunsOnAfterASignIn(t *testing.T) {
	inWorld(t, func(w *world) {
		w.thinking = time.Minute
		w.set("mcp.example/mcp", w.protect(http.HandlerFunc(hanging)))
		start := time.Now()
		_, err := w.connect(w.transport(), client.WithRevision(protocol.Latest()), client.WithTimeout(time.Second, 0))
		equal(w, errors.Is(err, context.DeadlineExceeded), true)
		equal(w, time.Since(start), time.Minute+time.Second)
	})
}

func TestTheWaitForAnEndpointEventStandsStillForASignIn(t *testing.T) {
	inWorld(t, func(w *world) {
		w.thinking = 4 * time.Minute
		w.set("mcp.example/mcp", w.protect(http.HandlerFunc(hanging)))
		start := time.Now()
		_, err := httpsse.URL(endpoint, httpsse.WithHTTPClient(w.transport().Client())).Connect(w.Context())
		fails(w, err, "no endpoint event")
		equal(w, time.Since(start), w.thinking+30*time.Second)
	})
}

func TestASlowSignInOutlastsTheFallbackToTheOldTransport(t *testing.T) {
	inWorld(t, func(w *world) {
		w.thinking = 4 * time.Minute
		old := httpsse.NewHandler(server.New("desk", "1"), httpsse.WithAllowedHosts("mcp.example"))
		w.set("mcp.example/mcp", func(rw http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				w.protect(old)(rw, r)
			} else {
				old.ServeHTTP(rw, r)
			}
		})
		c, err := w.connect(w.transport(), client.WithTimeout(time.Second, 0))
		ok(w, err)
		ok(w, c.Close())
		equal(w, len(w.prompts), 1)
	})
}

func TestTheClientAsksOnceWhenTheUserDeclines(t *testing.T) {
	t.Run("on connecting", func(t *testing.T) {
		inWorld(t, func(w *world) {
			w.denial = "access_denied"
			_, err := w.connect(w.transport())
			equal(w, codeOf(err), "access_denied")
			equal(w, len(w.prompts), 1)
		})
	})
	t.Run("for the server's stream", func(t *testing.T) {
		inWorld(t, func(w *world) {
			w.denial = "access_denied"
			open := w.behindProxy(server.New("desk", "1"))
			w.set("mcp.example/mcp", func(rw http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPost {
					open(rw, r)
				} else {
					w.protect(open)(rw, r)
				}
			})
			c, err := w.connect(w.transport(), client.WithRevision(protocol.V20251125))
			ok(w, err)
			time.Sleep(10 * time.Minute)
			ok(w, c.Close())
			equal(w, len(w.prompts), 1)
		})
	})
}

func TestASignInOutlivesTheCallThatBeganIt(t *testing.T) {
	inWorld(t, func(w *world) {
		w.thinking = time.Minute
		auth := w.transport()
		ctx, cancel := context.WithTimeout(w.Context(), time.Second)
		defer cancel()
		equal(w, errors.Is(post(ctx, auth, endpoint), context.DeadlineExceeded), true)
		ok(w, w.call(auth))
		equal(w, len(w.prompts), 1)
	})
}

func TestASignInEndsInTimeOrOnClose(t *testing.T) {
	inWorld(t, func(w *world) {
		w.thinking = time.Hour
		auth := w.transport()
		start := time.Now()
		fails(w, w.call(auth), "waiting for the user")
		equal(w, time.Since(start), 5*time.Minute)

		result := make(chan error)
		go func() { result <- w.call(auth) }()
		synctest.Wait()
		ok(w, auth.Close())
		fails(w, <-result, "closed")
		fails(w, w.call(auth), "closed")
		equal(w, len(w.prompts), 2)
	})
}

func TestStepUpKeepsEarlierScopes(t *testing.T) {
	inWorld(t, func(w *world) {
		auth := w.transport()
		ok(w, w.call(auth))
		ok(w, together(10, func(i int) error { return w.callNeeding(auth, []string{"write", "admin"}[i%2]) }))
		for _, scope := range []string{"read", "write", "admin"} {
			ok(w, w.callNeeding(auth, scope))
		}
		equal(w, len(w.prompts), 3)
	})
}

func TestHopelessSignInsAreLimited(t *testing.T) {
	var serial atomic.Int32
	for name, c := range map[string]struct {
		refuse  http.HandlerFunc
		code    string
		prompts int // after two calls
	}{
		"the same scope": {challenging(http.StatusForbidden, `Bearer error=insufficient_scope, scope="admin"`), "insufficient_scope", 1},
		"no scope":       {challenging(http.StatusForbidden, `Bearer error=insufficient_scope`), "insufficient_scope", 1},
		"every token":    {challenging(http.StatusUnauthorized, `Bearer error="invalid_token"`), "invalid_token", 2},
		"ever new scopes": {func(rw http.ResponseWriter, r *http.Request) {
			challenging(http.StatusForbidden, fmt.Sprint(`Bearer error=insufficient_scope, scope=s`, serial.Add(1)))(rw, r)
		}, "insufficient_scope", 6},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.set("mcp.example/mcp", c.refuse)
				auth := w.transport()
				equal(w, codeOf(w.call(auth)), c.code)
				equal(w, codeOf(w.call(auth)), c.code)
				equal(w, len(w.prompts), c.prompts)
				time.Sleep(time.Minute)
				equal(w, codeOf(w.call(auth)), c.code)
				equal(w, len(w.prompts) > c.prompts, true)
			})
		})
	}
}

func TestOtherFailuresAreNotRepeated(t *testing.T) {
	for want, refuse := range map[string]http.HandlerFunc{
		"status 403": challenging(http.StatusForbidden, `Bearer error="suspended"`),
		"status 401": challenging(http.StatusUnauthorized, `Basic realm="Bearer"`),
		"status 500": challenging(http.StatusInternalServerError, "Bearer"),
		"EOF":        func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		inWorld(t, func(w *world) {
			w.set("mcp.example/mcp", refuse)
			fails(w, w.call(w.transport()), want)
			equal(w, len(w.seen("")), 1)
		})
	}
}

func TestAnOutageKeepsTheRefreshToken(t *testing.T) {
	inWorld(t, func(w *world) {
		auth := w.transport()
		ok(w, w.call(auth))
		w.set(tokenPage, answer(http.StatusServiceUnavailable, nil))
		time.Sleep(time.Hour - time.Second)
		ok(w, w.call(auth))
		time.Sleep(time.Second)
		fails(w, w.call(auth), "HTTP 503")
		w.set(tokenPage, w.issue)
		ok(w, w.call(auth))
		equal(w, len(w.prompts), 1)
	})
}

func TestOnlyTheIssuersWordCostsTheStoredRefreshToken(t *testing.T) {
	for name, c := range map[string]struct {
		refuse  http.HandlerFunc
		prompts int
		kept    bool
	}{
		"a firewall":       {answer(http.StatusForbidden, nil), 1, true},
		"an outage as 400": {answer(http.StatusBadRequest, object{"error": "temporarily_unavailable"}), 0, true},
		"a wrong secret":   {answer(http.StatusUnauthorized, object{"error": "invalid_client"}), 0, true},
		"a dead token":     {answer(http.StatusBadRequest, object{"error": "invalid_grant"}), 1, false},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				store := oauth.NewMemoryStore()
				auth := w.transport(oauth.WithStore(store), oauth.WithClient(oauth.Client{ID: "app", Secret: mark}), oauth.WithIssuer(issuer))
				ok(w, w.call(auth))
				w.revoke("access")
				w.set(tokenPage, c.refuse)
				fails(w, w.call(auth), "getting a token")
				equal(w, len(w.prompts)-1, c.prompts)
				equal(w, load(w, store, key).RefreshToken != "", c.kept)
			})
		})
	}
}

func TestAnExpiredTokenThatCannotBeRefreshedLeadsToASignIn(t *testing.T) {
	inWorld(t, func(w *world) {
		w.set(tokenPage, func(rw http.ResponseWriter, r *http.Request) {
			r.Form.Del("code") // so that no refresh token is issued
			w.issue(rw, r)
		})
		auth := w.transport()
		ok(w, w.call(auth))
		w.revoke("access")
		// The refusal of this call arrives after the next has found the token due.
		w.set("mcp.example/slow", func(rw http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Hour)
			w.protect(http.HandlerFunc(echoing))(rw, r)
		})
		w.set("mcp.example/open", echoing)
		slow := make(chan error)
		go func() { slow <- post(w.Context(), auth, "https://mcp.example/slow") }()
		time.Sleep(time.Hour - time.Second)
		ok(w, post(w.Context(), auth, "https://mcp.example/open"))
		w.set("mcp.example/slow", w.protect(http.HandlerFunc(echoing)))
		ok(w, <-slow)
		equal(w, len(w.prompts), 2)
	})
}

func TestAForgottenClientRegistersAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		auth := w.transport()
		ok(w, w.call(auth))
		w.revoke("access")
		w.set(tokenPage, func(rw http.ResponseWriter, r *http.Request) {
			w.set(tokenPage, w.issue)
			answer(http.StatusUnauthorized, object{"error": "invalid_client"})(rw, r)
		})
		ok(w, w.call(auth))
		equal(w, len(w.seen("auth.example/register")), 2)
	})
}

func TestAProgramGetsItsNextTokenBeforeTheLastExpires(t *testing.T) {
	inWorld(t, func(w *world) {
		auth := w.transportTo(endpoint, oauth.ClientCredentials(oauth.Client{ID: "robot", Secret: mark}), oauth.WithScopes("write"), oauth.WithIssuer(issuer))
		ok(w, w.callNeeding(auth, "write"))
		time.Sleep(time.Hour - time.Second)
		ok(w, together(20, func(int) error { return w.callNeeding(auth, "write") }))
		w.granted("client_credentials client_credentials")
		equal(w, w.seen(tokenPage)[1].Form.Get("scope"), "write")
		equal(w, len(w.seen("mcp.example/mcp")), 22)
	})
}
