package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/internal/transporttest"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/mcptest"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport"
)

const (
	current      = protocol.V20260728
	lastWithInit = protocol.V20251125
)

// reach is how every test gets to a real server.
func reach(t *testing.T, srv *server.Server) transport.Transport {
	if suite.OverHTTP(t) {
		return mcptest.Checked(t, transporttest.NewSite(t.Context(), t, srv).Transport())
	}
	return mcptest.Checked(t, mcptest.Transport(srv))
}

// connect returns a client of a real server, pinned to a revision.
func connect(t *testing.T, srv *server.Server, r protocol.Revision, options ...client.Option) *client.Client {
	t.Helper()
	return open(t, reach(t, srv), append(options, client.WithRevision(r))...)
}

func open(t *testing.T, via transport.Transport, options ...client.Option) *client.Client {
	t.Helper()
	c, err := dial(t, via, options...)
	check(t, err)
	return c
}

func dial(t *testing.T, via transport.Transport, options ...client.Option) (*client.Client, error) {
	c, err := client.Connect(t.Context(), via, append([]client.Option{client.WithLogger(nil)}, options...)...)
	if err == nil {
		t.Cleanup(func() { c.Close() })
	}
	return c, err
}

func newServer(options ...server.Option) *server.Server {
	return server.New("fixture", "1.0", append(options, server.WithLogger(slog.New(slog.DiscardHandler)))...)
}

// addTool adds a tool without arguments.
func addTool[Out any](t *testing.T, srv *server.Server, name string, run func(context.Context, *server.Request) (Out, error)) {
	t.Helper()
	check(t, server.AddTool(srv, protocol.Tool{Name: name}, func(ctx context.Context, req *server.Request, _ struct{}) (Out, error) {
		return run(ctx, req)
	}))
}

func returning[Out any](out Out) func(context.Context, *server.Request) (Out, error) {
	return func(context.Context, *server.Request) (Out, error) { return out, nil }
}

// atEach runs a test in a bubble at each revision that has all the given methods.
func atEach(t *testing.T, test func(*testing.T, protocol.Revision), methods ...string) {
	for _, r := range protocol.Revisions() {
		if !slices.ContainsFunc(methods, func(method string) bool { _, ok := r.Method(method); return !ok }) {
			bubble(t, string(r), func(t *testing.T) { test(t, r) })
		}
	}
}

func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { suite.Run(t, test) })
}

// A script plays a server by hand.
type script struct {
	*wiretest.Peer
	t        *testing.T
	revision protocol.Revision // if set, what the client's requests must be exact at
}

// A stage is a transport whose connections the test plays.
type stage struct {
	t        *testing.T
	capacity int
	wrap     func(transport.Conn) transport.Conn
	arrivals chan *wiretest.Conn
}

func newStage(t *testing.T) *stage {
	return &stage{t: t, capacity: 1024, wrap: func(c transport.Conn) transport.Conn { return c }, arrivals: make(chan *wiretest.Conn, 16)}
}

func (s *stage) Connect(context.Context) (transport.Conn, error) {
	near, far := wiretest.PipeSize(s.capacity)
	s.arrivals <- near
	return s.wrap(far), nil
}

func (s *stage) accept() *script { return &script{Peer: wiretest.PeerOn(s.t, <-s.arrivals), t: s.t} }

func (s *stage) dial(options ...client.Option) func() (*client.Client, error) {
	return start(func() (*client.Client, error) { return dial(s.t, s, options...) })
}

// connect returns a client that is pinned to a revision, and the server to play.
func (s *stage) connect(r protocol.Revision, options ...client.Option) (*client.Client, *script) {
	s.t.Helper()
	connected := s.dial(append(options, client.WithRevision(r))...)
	peer := s.accept()
	peer.greet(r)
	return must(connected())(s.t), peer
}

func scripted(t *testing.T, r protocol.Revision, options ...client.Option) (*client.Client, *script) {
	t.Helper()
	return newStage(t).connect(r, options...)
}

const (
	everything = `{"tools":{"listChanged":true},"resources":{"subscribe":true,"listChanged":true}}`
	discovered = `{"resultType":"complete","supportedVersions":["2026-07-28"],"capabilities":` + everything + `}`
)

func initialized(r protocol.Revision) string {
	return `{"protocolVersion":"` + string(r) + `","capabilities":` + everything + `,"serverInfo":{"name":"script","version":"1"}}`
}

// greet answers the opening of a connection, and returns its first request.
func (s *script) greet(r protocol.Revision) wiretest.Message {
	s.t.Helper()
	if !r.Traits().Handshake {
		s.revision = r
		return s.answer("server/discover", strings.Replace(discovered, "{", `{"ttlMs":0,"cacheScope":"private",`, 1))
	}
	request := s.answer("initialize", initialized(r))
	s.revision = r
	s.expect("notifications/initialized")
	return request
}

func (s *script) expect(method string) wiretest.Message {
	s.t.Helper()
	m := s.Receive()
	if m.Get("method") != wiretest.Message(`"`+method+`"`) {
		s.t.Fatalf("expected %s, got %s", method, m)
	}
	if _, ok := s.revision.Method(method); ok {
		for violation := range s.revision.CheckParams(method, []byte(m.Get("params"))) {
			s.t.Errorf("%s is not exact: %v", m, &violation)
		}
	}
	return m
}

func (s *script) reply(request wiretest.Message, result string) {
	s.t.Helper()
	s.Sendf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, request.Get("id"), result)
}

func (s *script) refuse(request wiretest.Message, failure string) {
	s.t.Helper()
	s.Sendf(`{"jsonrpc":"2.0","id":%s,"error":%s}`, request.Get("id"), failure)
}

func (s *script) answer(method, result string) wiretest.Message {
	s.t.Helper()
	request := s.expect(method)
	s.reply(request, result)
	return request
}

func (s *script) notify(method, params string) {
	s.t.Helper()
	s.Sendf(`{"jsonrpc":"2.0","method":%q,"params":%s}`, method, params)
}

// works checks that a call still gets through.
func (s *script) works(c *client.Client) {
	s.t.Helper()
	done := callTool(s.t.Context(), c)
	s.answer("tools/call", `{"content":[]}`)
	must(done())(s.t)
}

// start runs a function beside the test, and returns a way to wait for it.
func start[T any](run func() (T, error)) func() (T, error) {
	wait := sync.OnceValues(run)
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = wait()
	}()
	return func() (T, error) {
		<-done
		return wait()
	}
}

func callTool(ctx context.Context, c *client.Client, options ...client.CallOption) func() (*protocol.CallToolResult, error) {
	return start(func() (*protocol.CallToolResult, error) { return c.CallTool(ctx, "t", nil, options...) })
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func failure[T any](_ T, err error) error { return err }

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func wantIs(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Fatalf("got error %v, want %v", err, target)
		}
	}
}

func wantAs[E error](t *testing.T, err error) E {
	t.Helper()
	target, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("got error %v, want a %T", err, target)
	}
	return target
}

func wantText(t *testing.T, text any, part string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(text), part) {
		t.Fatalf("%q lacks %q", fmt.Sprint(text), part)
	}
}

func collect[T any](items iter.Seq2[T, error]) (all []T, _ error) {
	for item, err := range items {
		if err != nil {
			return all, err
		}
		all = append(all, item)
	}
	return all, nil
}

func rawMethod(name string) protocol.Method[json.RawMessage, json.RawMessage] {
	return protocol.NewMethod[json.RawMessage, json.RawMessage](name)
}

func raw(text string) *json.RawMessage { return new(json.RawMessage(text)) }

// A journal records lines from any goroutine.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) add(line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, line)
}

func (j *journal) Write(line []byte) (int, error) {
	j.add(string(line))
	return len(line), nil
}

func (j *journal) all() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.lines)
}

func (j *journal) count(line string) int {
	return len(slices.DeleteFunc(j.all(), func(other string) bool { return other != line }))
}

func (j *journal) asLog() client.Option {
	return client.WithLogger(slog.New(slog.NewTextHandler(j, nil)))
}

// asTrace records the method of all that the client sends.
func (j *journal) asTrace() client.Option {
	return client.WithMiddleware(func(next client.Sender) client.Sender {
		return func(ctx context.Context, req *client.Request) (json.RawMessage, error) {
			j.add(req.Method)
			return next(ctx, req)
		}
	})
}

// A faultyConn fails as a test tells it to.
type faultyConn struct {
	transport.Conn
	write func(transport.Message) error
	ended error
}

func (c *faultyConn) Write(ctx context.Context, message transport.Message) error {
	if c.write != nil {
		if err := c.write(message); err != nil {
			return err
		}
	}
	return c.Conn.Write(ctx, message)
}

func (c *faultyConn) Read() (transport.Message, error) {
	message, err := c.Conn.Read()
	if err != nil && c.ended != nil {
		err = c.ended
	}
	return message, err
}
