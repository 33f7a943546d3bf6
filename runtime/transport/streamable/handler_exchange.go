package streamable

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/mcpmill/mcpmill/internal/rawjson"
	"github.com/mcpmill/mcpmill/internal/sse"
	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/internal/host"
	"github.com/mcpmill/mcpmill/runtime/internal/httpserve"
)

var (
	errGone      = errors.New("the client's connection has ended")
	errNoStreams = errors.New("the client does not accept " + httpserve.EventStream)
)

// An exchange is one request outside any session, and the route to its response.
type exchange struct {
	*post
	mode   host.Mode
	cancel context.CancelCauseFunc
	done   chan struct{} // closed once nothing more may be written

	mu       sync.Mutex
	response httpserve.Response
	ended    bool
}

func (h *Handler) exchange(p *post, mode host.Mode) {
	if p.Single.Method == protocol.SubscriptionsListen.Name() && !httpserve.Accepts(p.r, httpserve.EventStream) {
		httpserve.Refuse(p.w, http.StatusNotAcceptable, "a listen stream needs Accept to list "+httpserve.EventStream)
		return
	}
	e := &exchange{post: p, mode: mode, done: make(chan struct{}), response: httpserve.NewResponse(p.w, h.stallTimeout)}
	if p.hasRequest() {
		p.Context, e.cancel = context.WithCancelCause(p.Context)
		defer e.cancel(errGone)
	}
	s := h.server.Open(p.Context, e, mode)
	if !h.track(s, s.Close) {
		unavailable(p.w, shuttingDown)
		return
	}
	defer h.untrack(s)
	defer s.Close()
	shutdown := h.shutdowns.Of(p.r)
	s.Receive(p.Input, e)
	select {
	case <-e.done:
	default:
		e.hold(h.keepAlive, shutdown, s)
	}
}

// hold keeps the response open for a listen stream or a batch.
func (e *exchange) hold(keepAlive time.Duration, shutdown <-chan struct{}, s host.Session) {
	defer e.write(func() error { return errGone })
	ticks := time.Tick(keepAlive)
	for {
		select {
		case <-e.done:
			return
		case <-e.r.Context().Done():
			return
		case <-shutdown:
			s.Close()
			return
		case <-ticks:
			_ = e.write(e.response.KeepAlive) // a failure ends the exchange
		}
	}
}

// write uses the response unless it has ended, and ends it on any error.
func (e *exchange) write(use func() error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ended {
		return errGone
	}
	err := use()
	if err != nil {
		e.response.End()
		e.ended = true
		close(e.done)
	}
	return err
}

func (e *exchange) Send(_ context.Context, message []byte) error {
	if !e.hasRequest() || !httpserve.Accepts(e.r, httpserve.EventStream) {
		return unstreamable(message)
	}
	err := e.write(func() error { return e.response.Event(sse.Event{Data: message}) })
	if err != nil {
		e.cancel(errGone)
	}
	return err
}

// unstreamable lets a client that takes no stream do without notifications.
func unstreamable(message []byte) error {
	if rawjson.Get(message, "id") != nil {
		return errNoStreams
	}
	return nil
}

func (e *exchange) Reply(message []byte, failure *protocol.Error) {
	_ = e.write(func() error {
		switch {
		case e.response.Streaming():
			if message != nil {
				_ = e.response.Event(sse.Event{Data: message}) // the last write either way
			}
		case message != nil && failure != nil && e.mode == host.Stray:
			e.response.JSON(http.StatusBadRequest, message)
		case message != nil:
			e.response.JSON(statusOf(failure, e.revision()), message)
		case e.hasRequest():
			httpserve.Refuse(e.w, http.StatusInternalServerError, "the call was cancelled, and may have run in part")
		default:
			e.w.WriteHeader(http.StatusAccepted)
		}
		return errGone
	})
}
