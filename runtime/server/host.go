package server

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/internal/host"
	"github.com/mcpmill/mcpmill/runtime/internal/jsonrpc"
	"github.com/mcpmill/mcpmill/runtime/internal/mirror"
)

func init() {
	host.Of = func(server any) host.Server {
		s := server.(*Server)
		return &hostedServer{s, jsonrpc.Limiter{MaxCount: s.limits.Requests, MaxBytes: s.limits.RequestBytes}}
	}
}

type hostedServer struct {
	*Server
	// requests bounds those without a session, as if they shared a connection.
	requests jsonrpc.Limiter
}

var errNoSession = errors.New("without a session, the client's reply could not be told from another's")

func (h *hostedServer) Open(ctx context.Context, out host.Route, mode host.Mode) host.Session {
	s := h.newSession(ctx, hostedRoute{out}, mode == host.Stateless)
	if mode != host.Lasting {
		s.requests, s.fleeting = &h.requests, true
		s.outgoing.Close(errNoSession)
	}
	return &hostedSession{Session: s}
}

func (h *hostedServer) Serves(revision protocol.Revision) bool {
	return h.dialects.named([]byte(revision)) != nil
}

func (h *hostedServer) Unsupported(revision protocol.Revision) *protocol.Error {
	return unsupportedRevision(string(revision), h.dialects.names())
}

func (h *hostedServer) MirroredParams(name string) []mirror.Param {
	if t, ok := h.tools.get(name); ok {
		return t.mirrored
	}
	return nil
}

func (h *hostedServer) Identity(ctx context.Context) string {
	principal, _ := ctx.Value(principalKey{}).(*Principal)
	return principal.identity()
}

func (h *hostedServer) Logger() *slog.Logger { return h.logger }

type hostedSession struct {
	*Session
	closing sync.Once
}

func (s *hostedSession) Receive(in host.Input, to host.Route) {
	s.tapInput(in.Data)
	at := arrival{in.Context, in.Hint, s.tapped(hostedRoute{to})}
	switch m := in.Single; {
	case in.Batch != nil:
		s.receiveBatch(at, in.Batch)
	case !s.fleeting || m.Kind != jsonrpc.Request || m.Fault != nil:
		s.receive(at, m)
	default:
		if c := s.admit(at, m); c != nil {
			c.serveRequest()
		}
	}
}

func (s *hostedSession) Close() {
	s.closing.Do(func() {
		s.drain(s.ctx)
		s.close()
	})
}

type hostedRoute struct{ host.Route }

func (r hostedRoute) send(ctx context.Context, message []byte) error { return r.Send(ctx, message) }

func (r hostedRoute) reply(message []byte, failure *protocol.Error) { r.Reply(message, failure) }
