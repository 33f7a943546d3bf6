package client

import (
	"context"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
)

// probeGrace is how long the probe's answer may trail other signs of life.
const probeGrace = 250 * time.Millisecond

// A probe is a server/discover request in flight.
type probe struct {
	greeting // set once done is closed
	session  *session
	written  chan struct{}
	done     chan struct{}
	cancel   context.CancelCauseFunc
}

func (s *session) startProbe(ctx context.Context, revision protocol.Revision) *probe {
	p := &probe{session: s, written: make(chan struct{}, 1), done: make(chan struct{})}
	ctx, p.cancel = context.WithCancelCause(ctx)
	go func() {
		defer close(p.done)
		p.greeting = s.discover(ctx, revision, p.written)
	}()
	return p
}

func (p *probe) stop() {
	p.cancel(nil)
	<-p.done
}

// wait reports whether the probe ends before a signal comes or, unless zero, the
// limit passes. Stray output shortens a limit, for it shows that the server is up.
func (p *probe) wait(signal <-chan struct{}, limit time.Duration) bool {
	var expired, shortened <-chan time.Time
	if limit > 0 {
		expired = time.After(limit)
	}
	strays := p.session.strays
	if signal != nil {
		strays = nil
	}
	for {
		select {
		case <-p.done:
			return true
		case err := <-strays:
			if err != nil {
				p.cancel(err) // the only request that it can be about
			} else if limit > 0 && shortened == nil {
				shortened = time.After(probeGrace)
			}
			continue
		case <-signal:
		case <-expired:
		case <-shortened:
		}
		return false
	}
}
