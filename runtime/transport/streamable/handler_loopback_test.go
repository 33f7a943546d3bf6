package streamable_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport/streamable"
)

// A siteOnLoopback is a handler behind real sockets. It keeps its port while it is
// down, so that no traffic can reach whoever might take that.
type siteOnLoopback struct {
	*siteServer
	t       *testing.T
	ctx     context.Context // ends if the test hangs
	http    *httptest.Server
	handler atomic.Pointer[streamable.Handler] // nil while down
	conns   sync.Map
	dropped chan struct{} // signalled when a connection ends
}

func newSiteOnLoopback(t *testing.T, options ...streamable.HandlerOption) *siteOnLoopback {
	before := goleak.IgnoreCurrent()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	s := &siteOnLoopback{t: t, ctx: ctx, dropped: make(chan struct{}, 1)}
	s.start(options...)
	s.http = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler := s.handler.Load()
		if handler == nil {
			panic(http.ErrAbortHandler)
		}
		handler.ServeHTTP(w, r)
	}))
	s.http.Config.ConnState = s.watch
	s.http.Start()
	t.Cleanup(func() {
		defer cancel()
		siteCheck(t, s.handler.Load().Shutdown(ctx))
		s.http.Close()
		goleak.VerifyNone(t, before)
	})
	return s
}

func (s *siteOnLoopback) start(options ...streamable.HandlerOption) {
	s.siteServer = newSiteServer(s.t, server.WithGracePeriod(100*time.Millisecond))
	s.handler.Store(streamable.NewHandler(s.Server, options...))
}

func (s *siteOnLoopback) watch(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.conns.Store(conn, true)
		_ = conn.(*net.TCPConn).SetWriteBuffer(128 << 10) // so that a stall shows early
	case http.StateClosed:
		s.conns.Delete(conn)
		select {
		case s.dropped <- struct{}{}:
		default:
		}
	}
}

// cut resets every connection, which loses what is on its way.
func (s *siteOnLoopback) cut() {
	for conn := range s.conns.Range {
		_ = conn.(*net.TCPConn).SetLinger(0) // it may have ended by itself
		conn.(net.Conn).Close()
	}
}

func (s *siteOnLoopback) connect(r protocol.Revision, options ...streamable.ClientOption) *client.Client {
	s.t.Helper()
	c, err := client.Connect(s.ctx, streamable.URL(s.http.URL, options...), client.WithRevision(r), client.WithLogger(nil))
	siteCheck(s.t, err)
	s.t.Cleanup(func() { c.Close() })
	return c
}

// recovers checks that the client works again. A call may fail for a connection or
// a session that was dead before it began, since the client never repeats one.
func (s *siteOnLoopback) recovers(c *client.Client) {
	s.t.Helper()
	var err error
	for range 4 {
		if err = c.Ping(s.ctx); err == nil {
			return
		}
	}
	s.t.Fatal(err)
}

func siteAwait[T any](s *siteOnLoopback, values <-chan T) (value T) {
	s.t.Helper()
	select {
	case value = <-values:
	case <-s.ctx.Done():
		s.t.Fatal("the test hangs")
	}
	return value
}

func siteInEachEra(t *testing.T, test func(*testing.T, protocol.Revision)) {
	for _, r := range []protocol.Revision{siteBatches, sitePolling, siteCurrent} {
		t.Run(string(r), func(t *testing.T) { test(t, r) })
	}
}
