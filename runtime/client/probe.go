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

// wait reports whether the probe ends in time; zero is no limit. The time runs
// from when the transport has taken the request, so one that waits for the reply
// itself is never hurried. Stray output shortens it, as the server is then up.
func (p *probe) wait(limit time.Duration) bool {
	var expired, shortened <-chan time.Time
	var strayText <-chan struct{}
	for written := p.written; ; {
		select {
		case <-p.done:
			return true
		case err := <-p.session.strayError:
			p.cancel(err) // the only request that it can be about
		case <-written:
			if written = nil; limit > 0 {
				expired, strayText = time.After(limit), p.session.strayText
			}
		case <-strayText:
			shortened, strayText = time.After(probeGrace), nil
		case <-expired:
			return false
		case <-shortened:
			return false
		}
	}
}

// arrivesLate reports whether the probe has ended, or does in a moment. A server
// that was slow to start may answer it after the request that followed it.
func (p *probe) arrivesLate() bool {
	select {
	case <-p.done:
		return true
	case <-time.After(probeGrace):
		return false
	}
}
