package server

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mcpmill/mcpmill/runtime/event"
	"github.com/mcpmill/mcpmill/runtime/internal/jsonrpc"
)

// A hub hands the bus's events to the listeners that want them. It subscribes to
// the bus once, and only while it has listeners.
type hub struct {
	bus    event.Bus
	logger *slog.Logger
	room   jsonrpc.Limiter

	link        sync.Mutex // held while the subscription changes; taken before mu
	unsubscribe func()
	retry       *time.Timer
	missed      bool // events may have been lost since the listeners were last served

	mu        sync.Mutex
	listeners map[*listener]struct{}
	wanted    map[event.Event]map[*listener]struct{}
}

// add returns once no later event can be missed. A listen stream is refused
// while the bus is down; an older client's session waits for it to come back.
func (h *hub) add(ctx context.Context, l *listener) error {
	h.link.Lock()
	defer h.link.Unlock()
	if err := h.subscribe(ctx); err != nil {
		if l.isStream() {
			return err
		}
		h.subscribeLater(err)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.listeners == nil {
		h.listeners, h.wanted = map[*listener]struct{}{}, map[event.Event]map[*listener]struct{}{}
	}
	h.listeners[l] = struct{}{}
	return nil
}

// want adds an event to a listener's, and reports whether it is new there.
func (h *hub) want(l *listener, e event.Event) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	_, known := h.wanted[e][l]
	if _, present := h.listeners[l]; known || !present {
		return false
	}
	if h.wanted[e] == nil {
		h.wanted[e] = map[*listener]struct{}{}
	}
	h.wanted[e][l], l.wants = struct{}{}, append(l.wants, e)
	return true
}

// forget is the reverse of want.
func (h *hub) forget(l *listener, e event.Event) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	at := slices.Index(l.wants, e)
	if at >= 0 {
		l.wants = slices.Delete(l.wants, at, at+1)
		h.unindex(l, e)
	}
	return at >= 0
}

func (h *hub) unindex(l *listener, e event.Event) {
	if delete(h.wanted[e], l); len(h.wanted[e]) == 0 {
		delete(h.wanted, e)
	}
}

// remove returns the events that the listener wanted.
func (h *hub) remove(l *listener) (wanted []event.Event) {
	h.link.Lock()
	defer h.link.Unlock()
	h.mu.Lock()
	wanted, l.wants = l.wants, nil
	for _, e := range wanted {
		h.unindex(l, e)
	}
	delete(h.listeners, l)
	last := len(h.listeners) == 0
	h.mu.Unlock()
	if last {
		h.disconnect()
	}
	return wanted
}

func (h *hub) deliver(e event.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for l := range h.wanted[e] {
		l.push(e)
	}
}

func (h *hub) endStreams(how ending) {
	h.mu.Lock()
	listeners := slices.Collect(maps.Keys(h.listeners))
	h.mu.Unlock()
	for _, l := range listeners {
		if l.isStream() {
			l.end(how)
		}
	}
}

func (h *hub) subscribe(ctx context.Context) error {
	if h.unsubscribe != nil {
		return nil
	}
	unsubscribe, err := h.bus.Subscribe(ctx, h.deliver, func(err error) { go h.lose(err) })
	if err != nil {
		return err
	}
	if h.unsubscribe = unsubscribe; h.missed {
		h.missed = false
		h.assumeAllChanged()
	}
	return nil
}

// assumeAllChanged makes up for lost events with clients that cannot be told to listen anew.
func (h *hub) assumeAllChanged() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for l := range h.listeners {
		for _, e := range l.wants {
			l.push(e)
		}
	}
}

func (h *hub) disconnect() {
	if h.unsubscribe != nil {
		h.unsubscribe()
	}
	if h.retry != nil {
		h.retry.Stop()
	}
	h.unsubscribe, h.retry = nil, nil
}

func (h *hub) lose(cause error) {
	h.link.Lock()
	h.disconnect()
	h.subscribeLater(cause)
	h.link.Unlock()
	h.endStreams(interrupted)
}

func (h *hub) subscribeLater(cause error) {
	if !h.missed {
		h.logger.Warn("the event bus is down", "error", cause)
	}
	if h.missed = true; h.retry != nil {
		return
	}
	h.retry = time.AfterFunc(500*time.Millisecond, func() {
		h.link.Lock()
		defer h.link.Unlock()
		h.mu.Lock()
		needed := len(h.listeners) > 0
		h.mu.Unlock()
		if h.retry = nil; needed {
			if err := h.subscribe(context.Background()); err != nil {
				h.subscribeLater(err)
			}
		}
	})
}
