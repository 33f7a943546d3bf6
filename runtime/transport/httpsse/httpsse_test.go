package httpsse_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/event"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/mcptest"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport"
	"github.com/mcpmill/mcpmill/runtime/transport/httpsse"
	"github.com/mcpmill/mcpmill/runtime/transport/streamable"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const streamURL = "http://localhost/sse"

type job struct {
	Seconds int `json:"seconds,omitempty"`
	Bytes   int `json:"bytes,omitempty"`
}

// newServer has a tool that takes its time, and returns the header X-User with padding.
func newServer(t *testing.T) *server.Server {
	srv := server.New("old", "1", server.WithLogger(slog.New(slog.DiscardHandler)))
	check(t, server.AddTool(srv, protocol.Tool{Name: "work"}, func(ctx context.Context, _ *server.Request, in job) (string, error) {
		select {
		case <-time.After(time.Duration(in.Seconds) * time.Second):
		case <-ctx.Done():
		}
		return httpsse.Header(ctx).Get("X-User") + strings.Repeat(".", in.Bytes), nil
	}))
	return srv
}

func bubble(t *testing.T, name string, test func(*testing.T, *wiretest.Network)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, wiretest.NewNetwork(t)) }) })
}

func dial(t *testing.T, n *wiretest.Network, options ...httpsse.ClientOption) (*client.Client, error) {
	via := httpsse.URL(streamURL, append(options, httpsse.WithHTTPClient(n.Client()))...)
	c, err := client.Connect(t.Context(), via, client.WithRevision(protocol.V20241105))
	if err == nil {
		t.Cleanup(func() { c.Close() })
	}
	return c, err
}

func connect(t *testing.T, n *wiretest.Network, options ...httpsse.ClientOption) *client.Client {
	t.Helper()
	c, err := dial(t, n, options...)
	check(t, err)
	return c
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectText(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

func TestCallsAndChangesPassOnLoopbackBehindAPrefix(t *testing.T) {
	mcptest.EachRevision(t, func(t *testing.T, r protocol.Revision) {
		srv := newServer(t)
		site := httptest.NewServer(http.StripPrefix("/api", httpsse.NewHandler(srv)))
		defer site.Close()
		c, err := client.Connect(t.Context(), mcptest.Checked(t, httpsse.URL(site.URL+"/api/sse", httpsse.WithHeader("X-User", "ada"))), client.WithRevision(r))
		check(t, err)
		defer c.Close()
		for want, ctx := range map[string]context.Context{"ada": t.Context(), "bob": httpsse.ContextWithHeader(t.Context(), http.Header{"X-User": {"bob"}})} {
			if got, err := client.CallToolAs[string](ctx, c, "work", nil); got != want {
				t.Errorf("got %q, %v, want %q", got, err, want)
			}
		}
		sub, err := c.Listen(t.Context(), protocol.SubscriptionFilter{ToolsListChanged: true})
		check(t, err)
		defer sub.Close()
		srv.RemoveTool("work")
		for e, err := range sub.Events() {
			if e.Kind != event.ToolsChanged {
				t.Errorf("got %v, %v", e, err)
			}
			return
		}
		t.Error("the subscription has ended")
	})
}

func TestClientRefusesAStreamThatDoesNotNameItsOwnOrigin(t *testing.T) {
	for stream, says := range map[string]string{
		"event: endpoint\ndata: http://other.localhost/m\n\n": "another origin",
		"event: endpoint\ndata: //localhost:81/m\n\n":         "another origin",
		"event: endpoint\ndata: https://localhost/m\n\n":      "another origin",
		"event: endpoint\ndata: http://localhost@other/m\n\n": "another origin",
		"event: endpoint\ndata: %\n\n":                        "does not hold a URL",
		"data: {}\n\n":                                        "expected an endpoint event",
		": tick\n\n":                                          "no endpoint event after 30s",
	} {
		bubble(t, says, func(t *testing.T, n *wiretest.Network) {
			n.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method != http.MethodGet {
					t.Errorf("got a %s for %s", r.Method, r.Host)
				}
				w.Header().Set("Content-Type", "text/event-stream")
				_, _ = io.WriteString(w, stream)
				_ = http.NewResponseController(w).Flush()
				<-r.Context().Done()
			}))
			_, err := dial(t, n)
			expectText(t, err, says)
		})
	}
}

func TestCallsFailWithWhatEndedTheStream(t *testing.T) {
	bubble(t, "cut", func(t *testing.T, n *wiretest.Network) {
		n.Serve(httpsse.NewHandler(newServer(t)))
		c := connect(t, n)
		time.AfterFunc(time.Second, n.Cut)
		_, err := c.CallTool(t.Context(), "work", job{Seconds: 2})
		expectText(t, err, "the event stream was cut")
		time.Sleep(time.Second) // for the tool
	})
}

func TestAReplyThatIsTooLargeFailsOnlyItsCall(t *testing.T) {
	for name, via := range map[string]func(*http.Client) transport.Transport{
		"directly": func(c *http.Client) transport.Transport {
			return httpsse.URL(streamURL, httpsse.WithHTTPClient(c), httpsse.WithMaxReplySize(1000))
		},
		"as the fallback": func(c *http.Client) transport.Transport {
			return streamable.URL(streamURL, streamable.WithHTTPClient(c), streamable.WithMaxReplySize(1000))
		},
	} {
		bubble(t, name, func(t *testing.T, n *wiretest.Network) {
			n.Serve(httpsse.NewHandler(newServer(t)))
			c, err := client.Connect(t.Context(), via(n.Client()), client.WithRevision(protocol.V20241105))
			check(t, err)
			defer c.Close()
			_, err = c.CallTool(t.Context(), "work", job{Bytes: 10_000})
			expectText(t, err, "limit of 1000 bytes")
			check(t, c.Ping(t.Context()))
		})
	}
}

func TestCancellingACallReachesItsHandler(t *testing.T) {
	bubble(t, "deadline", func(t *testing.T, n *wiretest.Network) {
		srv, stopped := newServer(t), make(chan struct{})
		check(t, server.AddTool(srv, protocol.Tool{Name: "wait"}, func(ctx context.Context, _ *server.Request, _ job) (string, error) {
			<-ctx.Done()
			close(stopped)
			return "", nil
		}))
		n.Serve(httpsse.NewHandler(srv, httpsse.WithKeepAlive(0)))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := connect(t, n).CallTool(ctx, "wait", nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Error(err)
		}
		<-stopped
	})
}

func TestASessionIsUnknownToAnotherPrincipal(t *testing.T) {
	bubble(t, "bob", func(t *testing.T, n *wiretest.Network) {
		h := httpsse.NewHandler(newServer(t))
		n.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			h.ServeHTTP(w, r.WithContext(server.ContextWithPrincipal(r.Context(), &server.Principal{Subject: r.Header.Get("X-User")})))
		}))
		c := connect(t, n, httpsse.WithHeader("X-User", "ada"))
		if err := c.Ping(httpsse.ContextWithHeader(t.Context(), http.Header{"X-User": {"bob"}})); !errors.Is(err, transport.ErrSessionExpired) {
			t.Errorf("got %v", err)
		}
		check(t, c.Ping(t.Context()))
	})
}

func TestSessionsAreCapped(t *testing.T) {
	bubble(t, "one", func(t *testing.T, n *wiretest.Network) {
		n.Serve(httpsse.NewHandler(newServer(t), httpsse.WithMaxSessions(1)))
		first := connect(t, n)
		_, err := dial(t, n)
		expectText(t, err, "too many sessions")
		check(t, first.Close())
		synctest.Wait()
		connect(t, n)
	})
}

func TestShutdownAnswersRunningCalls(t *testing.T) {
	for _, whose := range []string{"handler", "server"} {
		bubble(t, whose, func(t *testing.T, n *wiretest.Network) {
			h := httpsse.NewHandler(newServer(t))
			shutdown := map[string]func(context.Context) error{"handler": h.Shutdown, "server": n.Serve(h).Shutdown}[whose]
			c, done := connect(t, n), make(chan error)
			time.AfterFunc(time.Second/2, func() { done <- shutdown(t.Context()) })
			if got, err := client.CallToolAs[string](t.Context(), c, "work", job{Seconds: 1, Bytes: 1}); got != "." {
				t.Errorf("got %q, %v", got, err)
			}
			check(t, <-done)
			synctest.Wait()
			if _, err := dial(t, n); err == nil || c.Connected() {
				t.Errorf("connected: %v; a new client got %v", c.Connected(), err)
			}
		})
	}
}
