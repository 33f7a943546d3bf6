package server_test

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/mcptest"
	"github.com/mcpmill/mcpmill/runtime/server"
)

// A fixture is a server with a log that tests can read, and these custom methods:
// x/echo returns its text, x/revision says what it was served at, and x/wait
// waits for some milliseconds or its cancellation, whose cause it notes.
type fixture struct {
	*server.Server
	t      *testing.T
	log    *journal
	causes journal
}

type echoed struct {
	Text string `json:"text"`
}

type pause struct {
	MS int `json:"ms"`
}

const (
	forAnHour   = `{"ms":3600000}`
	gracePeriod = 2 * time.Second // the default
)

func newFixture(t *testing.T, options ...server.Option) *fixture {
	f := &fixture{t: t, log: &journal{}}
	logger := slog.New(slog.NewTextHandler(f.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	f.Server = server.New("mill", "1.2", append(options, server.WithLogger(logger))...)
	handle(f, "x/echo", func(_ context.Context, _ *server.Request, params *echoed) (*echoed, error) { return params, nil })
	handle(f, "x/revision", func(_ context.Context, req *server.Request, _ *struct{}) (*map[string]protocol.Revision, error) {
		return &map[string]protocol.Revision{"request": req.Revision, "session": req.Session.Revision()}, nil
	})
	handle(f, "x/wait", func(ctx context.Context, _ *server.Request, params *pause) (*struct{}, error) {
		select {
		case <-time.After(time.Duration(params.MS) * time.Millisecond):
			return nil, nil
		case <-ctx.Done():
			f.causes.add(context.Cause(ctx).Error())
			return nil, ctx.Err()
		}
	})
	return f
}

// open returns a scripted client that is ready to be served at a revision.
func (f *fixture) open(r protocol.Revision) *script {
	f.t.Helper()
	if suite.OverHTTP(f.t) {
		return f.dial(line{hint: r}).speak(r)
	}
	return f.dial(line{}).speak(r)
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func handle[P, R any](f *fixture, method string, handler func(context.Context, *server.Request, *P) (*R, error)) {
	f.t.Helper()
	f.must(server.Handle(f.Server, protocol.NewMethod[P, R](method), handler))
}

func notice[P any](f *fixture, method string, handler func(context.Context, *server.Request, *P) error) {
	f.t.Helper()
	f.must(server.HandleNotification(f.Server, protocol.NewNotification[P](method), handler))
}

// answer gives a method a handler that takes any params, and returns this.
func (f *fixture) answer(method, result string, err error) {
	f.t.Helper()
	handle(f, method, func(context.Context, *server.Request, *json.RawMessage) (*json.RawMessage, error) {
		return new(json.RawMessage(result)), err
	})
}

// overhear notes the revision that each notification of a method is handled at.
func (f *fixture) overhear(method string) *journal {
	f.t.Helper()
	var heard journal
	notice(f, method, func(_ context.Context, req *server.Request, _ *json.RawMessage) error {
		heard.add(string(req.Revision))
		return nil
	})
	return &heard
}

// logged checks that exactly one line with all these parts has been logged since
// the last check, and nothing else.
func (f *fixture) logged(level string, parts ...string) {
	f.t.Helper()
	lines := f.log.take()
	if len(lines) != 1 {
		f.t.Fatalf("expected one line in the log, got %q", lines)
	}
	for _, part := range append(parts, "level="+level) {
		if !strings.Contains(lines[0], part) {
			f.t.Errorf("the log lacks %q: %s", part, lines[0])
		}
	}
}

// A journal gathers lines from any goroutine.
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
	j.add(string(bytes.TrimSpace(line)))
	return len(line), nil
}

// take returns the lines that are new, once the server has come to rest.
func (j *journal) take() (lines []string) {
	synctest.Wait()
	j.mu.Lock()
	defer j.mu.Unlock()
	lines, j.lines = j.lines, nil
	return lines
}

func (j *journal) expect(t *testing.T, want ...string) {
	t.Helper()
	if got := j.take(); !slices.Equal(got, want) {
		t.Fatalf("got %q\nwant %q", got, want)
	}
}

// around makes server middleware of a function.
func around(wrap func(context.Context, *server.Request, server.Handler) (json.RawMessage, error)) server.Option {
	return server.WithMiddleware(func(next server.Handler) server.Handler {
		return func(ctx context.Context, req *server.Request) (json.RawMessage, error) { return wrap(ctx, req, next) }
	})
}

// aroundDispatch makes dispatch middleware of a function.
func aroundDispatch(wrap func(context.Context, string, json.RawMessage, server.Dispatcher) (json.RawMessage, error)) server.Option {
	return server.WithDispatchMiddleware(func(next server.Dispatcher) server.Dispatcher {
		return func(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
			return wrap(ctx, method, params, next)
		}
	})
}

// A step is middleware that fits either tier.
type step func(method string, next func() (json.RawMessage, error)) (json.RawMessage, error)

func (s step) inServer() server.Option {
	return around(func(ctx context.Context, req *server.Request, next server.Handler) (json.RawMessage, error) {
		return s(req.Method, func() (json.RawMessage, error) { return next(ctx, req) })
	})
}

func (s step) inDispatch() server.Option {
	return aroundDispatch(func(ctx context.Context, method string, params json.RawMessage, next server.Dispatcher) (json.RawMessage, error) {
		return s(method, func() (json.RawMessage, error) { return next(ctx, method, params) })
	})
}

// answering is a step that answers one method without calling on.
func answering(method, result string, err error) step {
	return func(called string, next func() (json.RawMessage, error)) (json.RawMessage, error) {
		if called == method {
			return json.RawMessage(result), err
		}
		return next()
	}
}

var tiers = []func(step) server.Option{step.inServer, step.inDispatch}

func atEachRevision(t *testing.T, test func(*testing.T, protocol.Revision)) {
	mcptest.EachRevision(t, func(t *testing.T, r protocol.Revision) {
		suite.Run(t, func(t *testing.T) { test(t, r) })
	})
}

func atEachHandshake(t *testing.T, test func(*testing.T, protocol.Revision)) {
	for _, r := range protocol.Revisions() {
		if r.Traits().Handshake {
			t.Run(string(r), func(t *testing.T) { suite.Run(t, func(t *testing.T) { test(t, r) }) })
		}
	}
}

func expectEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
