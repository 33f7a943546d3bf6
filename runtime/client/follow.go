package client

import (
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/event"
	"github.com/mcpmill/mcpmill/runtime/internal/jsonrpc"
)

// StreamOpened is the kind of event with which [Client.Follow] says that a stream
// has opened. Anything may have changed before it.
const StreamOpened event.Kind = "stream opened"

const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 10 * time.Second
)

// Follow is [Client.Listen] that listens again, with back-off, however a stream
// ends. Each stream starts with a [StreamOpened] event: a caller that fetches
// on that and on every other event is never left stale.
//
// It yields an error, and ends, when ctx ends, when the server refuses to
// listen, or when the client can make no more calls; see [WithReconnect].
func (c *Client) Follow(ctx context.Context, filter protocol.SubscriptionFilter, options ...CallOption) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		for backoff := firstBackoff; ; backoff = min(2*backoff, maxBackoff) {
			sub, err := c.Listen(ctx, filter, options...)
			if err == nil {
				opened := time.Now()
				if !sub.relay(yield) {
					return
				}
				if time.Since(opened) > maxBackoff {
					backoff = firstBackoff
				}
			} else if ctx.Err() != nil || c.finished() || !isTransient(err) {
				yield(event.Event{}, err)
				return
			}
			c.logger.Debug("listening again soon", "error", err)
			select {
			case <-time.After(backoff/2 + rand.N(backoff/2)):
			case <-ctx.Done():
			case <-c.ctx.Done():
			}
		}
	}
}

// relay yields one stream's events, and reports whether the caller wants more.
func (s *Subscription) relay(yield func(event.Event, error) bool) bool {
	defer s.Close()
	for e, ok := (event.Event{Kind: StreamOpened}), true; ok; e, ok = s.next() {
		if !yield(e, nil) {
			return false
		}
	}
	return true
}

func isTransient(err error) bool {
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		return refusal.Code == protocol.CodeInternalError || refusal.Code == jsonrpc.CodeOverloaded
	}
	return is[*TransportError](err) || errors.Is(err, ErrStreamLost) || errors.Is(err, context.DeadlineExceeded)
}
