package streamable_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/event"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport"
	"github.com/mcpmill/mcpmill/runtime/transport/streamable"
)

// A remote is a site in memory for a client to reach, which records its requests.
type remote struct {
	*wiretest.Network
	t       *testing.T
	url     string
	options []streamable.ClientOption

	mu      sync.Mutex
	handler http.Handler
	visits  []visit
}

// A visit is a request, named by its JSON-RPC method or else its HTTP method.
type visit struct {
	*http.Request
	name, id string
	body     wiretest.Message
}

type visitKey struct{}

func remoteTest(t *testing.T, name string, test func(*testing.T, *remote)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := &remote{Network: wiretest.NewNetwork(t), t: t, url: "http://localhost/mcp"}
			r.Serve(r)
			test(t, r)
		})
	})
}

func remoteAtEach(t *testing.T, test func(*testing.T, *remote, protocol.Revision), revisions ...protocol.Revision) {
	if revisions == nil {
		revisions = protocol.Revisions()
	}
	for _, revision := range revisions {
		remoteTest(t, string(revision), func(t *testing.T, r *remote) { test(t, r, revision) })
	}
}

func (r *remote) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	req.Body = io.NopCloser(strings.NewReader(string(body)))
	v := visit{Request: req, name: req.Method, body: wiretest.Message(body)}
	if len(body) > 0 {
		v.name, v.id = strings.Trim(string(v.body.Get("method")), `"`), string(v.body.Get("id"))
	}
	r.mu.Lock()
	r.visits = append(r.visits, v)
	handler := r.handler
	r.mu.Unlock()
	handler.ServeHTTP(w, req.WithContext(context.WithValue(req.Context(), visitKey{}, v)))
}

func (r *remote) use(handler http.Handler) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.handler = handler
}

// host serves a real server.
func (r *remote) host(srv *server.Server, options ...streamable.HandlerOption) {
	h := streamable.NewHandler(srv, options...)
	r.t.Cleanup(func() { _ = h.Shutdown(context.Background()) })
	r.use(h)
}

// play answers the requests of one name by hand, and leaves the rest as they were.
func (r *remote) play(name string, answer func(http.ResponseWriter, visit)) {
	rest := r.handler
	r.use(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if v := req.Context().Value(visitKey{}).(visit); v.name == name {
			answer(w, v)
		} else {
			rest.ServeHTTP(w, req)
		}
	}))
}

func (r *remote) seen(name string) []visit {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.visits), func(v visit) bool { return name != "" && v.name != name })
}

// saw checks the names of all requests so far.
func (r *remote) saw(want string) {
	r.t.Helper()
	synctest.Wait()
	var names []string
	for _, v := range r.seen("") {
		names = append(names, v.name)
	}
	remoteEqual(r.t, strings.Join(names, " "), want)
}

func (r *remote) dial(options ...client.Option) (*client.Client, error) {
	via := streamable.URL(r.url, append([]streamable.ClientOption{streamable.WithHTTPClient(r.Client())}, r.options...)...)
	c, err := client.Connect(r.t.Context(), via, append([]client.Option{client.WithLogger(nil)}, options...)...)
	if err == nil {
		r.t.Cleanup(func() { c.Close() })
	}
	return c, err
}

func (r *remote) connect(revision protocol.Revision, options ...client.Option) *client.Client {
	r.t.Helper()
	c, err := r.dial(append(options, client.WithRevision(revision))...)
	remoteOK(r.t, err)
	return c
}

// remoteServer has the tool "hello".
func remoteServer(t testing.TB, options ...server.Option) *server.Server {
	srv := server.New("remote", "1", append(options, server.WithLogger(slog.New(slog.DiscardHandler)))...)
	remoteTool(t, srv, "hello", func(context.Context, *server.Request) (string, error) { return "hello", nil })
	return srv
}

func remoteTool(t testing.TB, srv *server.Server, name string, run func(context.Context, *server.Request) (string, error)) {
	remoteOK(t, server.AddTool(srv, protocol.Tool{Name: name}, func(ctx context.Context, req *server.Request, _ struct{}) (string, error) {
		return run(ctx, req)
	}))
}

// remoteCall returns a tool's text.
func remoteCall(ctx context.Context, c *client.Client, tool string, options ...client.CallOption) (string, error) {
	result, err := c.CallTool(ctx, tool, nil, options...)
	if err != nil {
		return "", err
	}
	return result.Content[0].(*protocol.TextContent).Text, nil
}

func remoteSays(t *testing.T, c *client.Client, tool, want string, options ...client.CallOption) {
	t.Helper()
	got, err := remoteCall(t.Context(), c, tool, options...)
	remoteOK(t, err)
	remoteEqual(t, got, want)
}

// remoteListen subscribes to the tools, and returns the next change or the end.
func remoteListen(t *testing.T, c *client.Client) (next func() error) {
	t.Helper()
	sub, err := c.Listen(t.Context(), protocol.SubscriptionFilter{ToolsListChanged: true})
	remoteOK(t, err)
	t.Cleanup(sub.Close)
	return func() error {
		for _, err := range sub.Events() {
			return err
		}
		return io.EOF
	}
}

func remoteChange(t *testing.T, srv *server.Server) {
	remoteOK(t, srv.Publish(t.Context(), event.Event{Kind: event.ToolsChanged}))
}

// answering returns a response, in whose body $id is the request's id.
func answering(status int, contentType, body string) func(http.ResponseWriter, visit) {
	return func(w http.ResponseWriter, v visit) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, strings.ReplaceAll(body, "$id", v.id))
	}
}

func answeringJSON(status int, body string) func(http.ResponseWriter, visit) {
	return answering(status, "application/json", body)
}

func answeringEvents(body string) func(http.ResponseWriter, visit) {
	return answering(http.StatusOK, "text/event-stream; charset=utf-8", body)
}

// thenCut drops the connection in place of ending the response.
func thenCut(answer func(http.ResponseWriter, visit)) func(http.ResponseWriter, visit) {
	return func(w http.ResponseWriter, v visit) {
		answer(w, v)
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
}

func hangingUp(http.ResponseWriter, visit) { panic(http.ErrAbortHandler) }

const helloReply = `{"jsonrpc":"2.0","id":$id,"result":{"content":[{"type":"text","text":"hello"}]}}`

func errorReply(id string, code protocol.ErrorCode) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0",%s"error":{"code":%d,"message":"no"}}`, id, code)
}

func remoteOK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func remoteEqual[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func remoteIs(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

// remoteFails checks for a failure of the transport, with its status if that is not 0.
func remoteFails(t *testing.T, err error, status int, part string) {
	t.Helper()
	if _, ok := errors.AsType[*client.TransportError](err); !ok || !strings.Contains(err.Error(), part) {
		t.Fatalf("got %v, want a transport error with %q", err, part)
	}
	if got, ok := errors.AsType[*transport.StatusError](err); ok != (status != 0) || ok && got.StatusCode != status {
		t.Errorf("got %v, want status %d", err, status)
	}
}
