package streamable

import (
	"context"
	"crypto/rand"
	"net/http"
	"sync"
	"time"

	"github.com/mcpmill/mcpmill/runtime/internal/host"
	"github.com/mcpmill/mcpmill/runtime/internal/httpserve"
	"github.com/mcpmill/mcpmill/runtime/internal/mirror"
)

// A session is the HTTP side of a client that had a handshake.
type session struct {
	host.Session
	handler  *Handler
	id       string
	identity string
	streams  *streamSet
	general  *stream // for what belongs to no request

	mu     sync.Mutex
	visits int // the HTTP requests that are open
	expiry *time.Timer
	over   bool // it takes no more visits
}

func (h *Handler) openSession(p *post) {
	s := &session{handler: h, id: rand.Text(), identity: h.server.Identity(p.Context), streams: h.replay.newSet(), visits: 1}
	s.general = s.streams.open()
	s.Session = h.server.Open(p.Context, s.general, host.Lasting)
	if !h.track(s.Session, s.end) {
		h.unavailable(p, shuttingDown)
		return
	}
	h.mu.Lock()
	full := len(h.sessions) >= h.maxSessions
	if !full {
		h.sessions[s.id] = s
	}
	h.mu.Unlock()
	if full {
		s.end()
		h.unavailable(p, "Server overloaded: too many sessions")
		return
	}
	p.w.Header().Set(mirror.SessionHeader, s.id)
	if s.serve(p); s.Revision() == "" {
		s.end()
	} else {
		s.leave()
	}
}

// visit returns the request's session, which lasts until the caller leaves it,
// or answers the request.
func (h *Handler) visit(w http.ResponseWriter, r *http.Request) *session {
	if named := namedRevision(r); named != "" && !h.server.Serves(named) {
		h.refuse(&post{w: w, inBody: named}, http.StatusBadRequest, h.server.Unsupported(named))
		return nil
	}
	h.mu.Lock()
	s := h.sessions[r.Header.Get(mirror.SessionHeader)]
	h.mu.Unlock()
	// To another principal, a session looks like none.
	if s == nil || s.identity != h.server.Identity(r.Context()) || !s.enter() {
		httpserve.Refuse(w, http.StatusNotFound, "the session is unknown or has ended; start a new one with initialize")
		return nil
	}
	return s
}

func (s *session) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.visits++; s.expiry != nil {
		s.expiry.Stop()
	}
	return !s.over
}

func (s *session) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch s.visits--; {
	case s.visits > 0 || s.over || s.handler.idleTimeout <= 0:
	case s.expiry == nil:
		s.expiry = time.AfterFunc(s.handler.idleTimeout, s.expire)
	default:
		s.expiry.Reset(s.handler.idleTimeout)
	}
}

// expire spares a session that was entered just as its timer fired.
func (s *session) expire() {
	s.mu.Lock()
	idle := s.visits == 0
	s.over = s.over || idle
	s.mu.Unlock()
	if idle {
		s.end()
	}
}

func (s *session) forget() {
	s.mu.Lock()
	if s.over = true; s.expiry != nil {
		s.expiry.Stop()
	}
	s.mu.Unlock()
	s.handler.mu.Lock()
	defer s.handler.mu.Unlock()
	delete(s.handler.sessions, s.id)
}

// end may be repeated. Unless the session is forgotten first, its client can still
// answer what the last calls ask.
func (s *session) end() {
	s.streams.stopWaiting()
	s.Close()
	s.forget()
	s.streams.close()
	s.handler.untrack(s.Session)
}

func (h *Handler) postInSession(p *post) {
	if s := h.visit(p.w, p.r); s != nil {
		defer s.leave()
		s.serve(p)
	}
}

func (s *session) serve(p *post) {
	// A client that hangs up may come back for the reply, so that cancels nothing.
	p.Context = context.WithoutCancel(p.Context)
	if !p.hasRequest() {
		// Only a batch that the revision does not allow is answered.
		s.Receive(p.Input, s.handler.newExchange(p))
		return
	}
	st := s.streams.open()
	st.plain = !httpserve.Accepts(p.r, httpserve.EventStream)
	d := s.newDelivery(p.w, p.r, st.attachToUnsent())
	if d.primes {
		p.Context = context.WithValue(p.Context, streamKey{}, st)
	}
	s.Receive(p.Input, st)
	d.run(nil)
}

func (h *Handler) get(w http.ResponseWriter, r *http.Request, shutdown <-chan struct{}) {
	if !httpserve.AdmitStream(w, r) {
		return
	}
	s := h.visit(w, r)
	if s == nil {
		return
	}
	defer s.leave()
	var from *reader
	if last := r.Header.Get(mirror.LastEventHeader); last == "" {
		from = s.general.attachToUnsent()
	} else if from = s.streams.resume(last); from == nil {
		httpserve.Refuse(w, http.StatusGone, "the stream of this Last-Event-ID is unknown, has ended, or is no longer kept")
		return
	}
	if from.stream != s.general {
		shutdown = nil // it ends with its call
	}
	d := s.newDelivery(w, r, from)
	if d.open() == nil {
		d.run(shutdown)
	} else {
		from.detach()
	}
}

func (h *Handler) delete(w http.ResponseWriter, r *http.Request) {
	if s := h.visit(w, r); s != nil {
		s.forget()
		go s.end() // the client need not wait for calls that it has walked away from
		w.WriteHeader(http.StatusOK)
	}
}

type streamKey struct{}

// Disconnect hangs up on the client of the running request, and tells it to come
// back for the rest after a while. The request goes on. That spares a server or its
// proxy a long-lived connection. It reports false and does nothing unless the
// request is in a session of a revision that has [protocol.Traits.StreamPolling].
func Disconnect(ctx context.Context, retryAfter time.Duration) bool {
	st, ok := ctx.Value(streamKey{}).(*stream)
	if ok = ok && !st.plain; ok {
		st.hangUp(retryAfter)
	}
	return ok
}
