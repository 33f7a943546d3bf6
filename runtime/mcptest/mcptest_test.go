package mcptest_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/mcptest"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func withTool(t *testing.T, tool func(context.Context, *server.Request) string) *server.Server {
	srv := server.New("test", "1")
	err := server.AddTool(srv, protocol.Tool{Name: "tool"}, func(ctx context.Context, req *server.Request, _ struct{}) (string, error) {
		return tool(ctx, req), nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return srv
}

func TestEachRevisionIsServedInABubbleAndCleanedUp(t *testing.T) {
	var served, cleaned []protocol.Revision
	mcptest.EachRevision(t, func(t *testing.T, r protocol.Revision) {
		synctest.Test(t, func(t *testing.T) {
			srv := withTool(t, func(_ context.Context, req *server.Request) string {
				req.Session.OnClose(func(context.Context) error {
					cleaned = append(cleaned, r)
					return nil
				})
				time.Sleep(30 * time.Second)
				return string(req.Revision)
			})
			got, err := client.CallToolAs[string](t.Context(), mcptest.Connect(t, srv, client.WithRevision(r)), "tool", nil)
			if err != nil {
				t.Fatal(err)
			}
			served = append(served, protocol.Revision(got))
		})
	})
	if want := protocol.Revisions(); !slices.Equal(served, want) || !slices.Equal(cleaned, want) {
		t.Errorf("served %v and cleaned up %v, want %v", served, cleaned, want)
	}
}

func TestHandlersSeeTheValuesOfTheOpeningContext(t *testing.T) {
	srv := withTool(t, func(_ context.Context, req *server.Request) string { return req.Principal().Subject })
	opening, cancel := context.WithCancel(server.ContextWithPrincipal(t.Context(), &server.Principal{Subject: "ada"}))
	c, err := client.Connect(opening, mcptest.Transport(srv))
	cancel()
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if got, err := client.CallToolAs[string](t.Context(), c, "tool", nil); got != "ada" {
		t.Errorf("got %q, %v", got, err)
	}
}

// A recorder keeps a test's failures to itself.
type recorder struct {
	testing.TB
	mu       sync.Mutex
	failures []string
}

func (r *recorder) Errorf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}

func TestConnectFailsTheTestForAMessageInTheWrongDirection(t *testing.T) {
	r := &recorder{TB: t}
	c := mcptest.Connect(r, server.New("test", "1"), client.WithRevision(protocol.V20251125))
	if _, err := client.Call(t.Context(), c, protocol.RootsList, nil); err == nil {
		t.Error("the server served roots/list")
	}
	if len(r.failures) != 1 || !strings.Contains(r.failures[0], "[direction]") {
		t.Errorf("got the failures %q", r.failures)
	}
}

func TestOnlyInexactMessagesFailTheTest(t *testing.T) {
	const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
	for name, test := range map[string]struct{ method, params, result, want string }{
		"exact":          {"tools/call", `,"name":"t"`, `"content":[]`, ""},
		"custom method":  {"acme/count", `,"up":true`, `"count":1`, ""},
		"invalid params": {"tools/call", `,"name":7`, `"content":[]`, "/params/name"},
		"invalid result": {"tools/call", `,"name":"t"`, `"content":7`, "/result/content"},
		"undefined key":  {"tools/call", `,"name":"t"`, `"content":[],"extra":1`, `"extra":1`},
	} {
		t.Run(name, func(t *testing.T) {
			r := &recorder{TB: t}
			peer, near := wiretest.NewPeer(t)
			conn, err := mcptest.Checked(r, wiretest.TransportFunc(func(context.Context) (transport.Conn, error) { return near, nil })).Connect(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			request := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s%s}}`, test.method, meta, test.params)
			if err := conn.Write(t.Context(), transport.Message{Data: request}); err != nil {
				t.Fatal(err)
			}
			peer.Expect(string(request))
			peer.Sendf(`{"jsonrpc":"2.0","id":1,"result":{"resultType":"complete",%s}}`, test.result)
			if _, err := conn.Read(); err != nil {
				t.Fatal(err)
			}
			if got := strings.Join(r.failures, "\n"); (got == "") != (test.want == "") || !strings.Contains(got, test.want) {
				t.Errorf("got the failures %q, want %q", got, test.want)
			}
		})
	}
}
