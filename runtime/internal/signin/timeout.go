package signin

import (
	"context"
	"sync"
	"time"
)

// WithTimeout is [context.WithTimeoutCause] with a [Clock], whose pauses also stop
// the clock of ctx.
func WithTimeout(ctx context.Context, limit time.Duration, cause error) (_ context.Context, stop func()) {
	timed, cancel := context.WithCancelCause(ctx)
	c := &countdown{outer: ctx, timed: timed, due: time.Now().Add(limit), timer: time.AfterFunc(limit, func() { cancel(cause) })}
	return context.WithValue(timed, ClockKey{}, c), func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		cancel(nil)
		c.timer.Stop()
	}
}

type countdown struct {
	outer, timed context.Context
	timer        *time.Timer

	mu     sync.Mutex
	pauses int
	due    time.Time     // while it runs
	left   time.Duration // while it is paused
}

func (c *countdown) Pause() (resume func()) {
	resumeOuter := Pause(c.outer)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pauses++; c.pauses == 1 {
		c.timer.Stop()
		c.left = time.Until(c.due)
	}
	return func() {
		resumeOuter()
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.pauses--; c.pauses == 0 && c.timed.Err() == nil {
			c.due = time.Now().Add(c.left)
			c.timer.Reset(c.left)
		}
	}
}
