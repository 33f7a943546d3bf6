package streamable

import (
	"bytes"
	"container/list"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
)

// maxUnsent is how far a stream may run ahead of its client before its sender waits.
const maxUnsent = 256 << 10

var errSessionEnded = errors.New("the session has ended")

// A stream is the messages of one request, or a session's general ones, numbered
// from 0. It outlives the HTTP responses that carry it. The replay buffer's lock
// guards it.
type stream struct {
	set    *streamSet
	number int
	plain  bool // the client takes only the reply

	events []event
	first  int // the number of events[0]
	sent   int // the number of the first event that the buffer may not evict
	unsent int // the bytes from there on

	reader   *reader
	exposed  bool // the client may know an event id, and so may resume
	finished bool
	replied  bool // the last event is the reply
	failure  *protocol.Error
	changed  chan struct{} // closed on the next change; nil if nobody waits
}

type event struct {
	message []byte
	entry   *list.Element // in the replay buffer, once sent
}

func (st *stream) end() int { return st.first + len(st.events) }

func (st *stream) lock() (unlock func()) {
	st.set.buffer.mu.Lock()
	return st.set.buffer.mu.Unlock
}

func (st *stream) signal() {
	if st.changed != nil {
		close(st.changed)
		st.changed = nil
	}
}

func (st *stream) nextChange() <-chan struct{} {
	if st.changed == nil {
		st.changed = make(chan struct{})
	}
	return st.changed
}

// abandoned reports whether nobody reads the stream, or ever can again.
func (st *stream) abandoned() bool { return st.reader == nil && st.set.streams[st.number] == nil }

// Send waits while the client is too far behind, so that no event is ever dropped unsent.
func (st *stream) Send(ctx context.Context, message []byte) error {
	if st.plain {
		return unstreamable(message)
	}
	for {
		wait, err := st.offer(message)
		if wait == nil {
			return err
		}
		select {
		case <-wait:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (st *stream) offer(message []byte) (wait <-chan struct{}, err error) {
	defer st.lock()()
	switch full := st.unsent >= maxUnsent; {
	case st.set.closed || full && st.set.ending && st.reader == nil:
		return nil, errSessionEnded
	case st.abandoned():
		return nil, unstreamable(message)
	case full:
		return st.nextChange(), nil
	}
	st.append(bytes.Clone(message))
	return nil, nil
}

func (st *stream) append(message []byte) {
	st.events, st.unsent = append(st.events, event{message: message}), st.unsent+len(message)
	st.signal()
}

func (st *stream) Reply(message []byte, failure *protocol.Error) {
	message = bytes.Clone(message)
	defer st.lock()()
	if message != nil && !st.abandoned() {
		st.append(message)
	}
	st.finished, st.replied, st.failure = true, message != nil, failure
	st.signal()
	st.tidy()
}

// tidy hands a stream that nobody reads or writes over to the replay buffer.
func (st *stream) tidy() {
	if st.reader == nil && st.finished && !st.abandoned() {
		st.set.buffer.keep(st, st.end())
	}
}

// hangUp ends the current response after the events so far.
func (st *stream) hangUp(retry time.Duration) {
	defer st.lock()()
	if st.reader != nil {
		st.reader.retry, st.reader.until = &retry, st.end()
		st.signal()
	}
}

// A reader is one HTTP response's place in a stream. A new one displaces the last,
// whose connection may be dead without anyone knowing.
type reader struct {
	stream   *stream
	position int
	retry    *time.Duration // if set, hang up at until
	until    int
}

func (st *stream) attach(position int) *reader {
	defer st.lock()()
	return st.attachLocked(position)
}

func (st *stream) attachToUnsent() *reader {
	defer st.lock()()
	return st.attachLocked(st.sent)
}

func (st *stream) attachLocked(position int) *reader {
	st.reader = &reader{stream: st, position: position}
	st.signal()
	return st.reader
}

// A step is what a reader does next: wait, hang up with a retry time, write a
// message, or with none of these stop.
type step struct {
	wait    <-chan struct{}
	retry   *time.Duration
	message []byte
	last    bool // the message is the reply
	failure *protocol.Error
}

func (r *reader) next() step {
	st := r.stream
	defer st.lock()()
	switch {
	case st.reader != r || r.position < st.first:
		return step{}
	case r.retry != nil && r.position >= r.until:
		return step{retry: r.retry}
	case r.position < st.end():
		return step{message: st.events[r.position-st.first].message, last: st.replied && r.position == st.end()-1, failure: st.failure}
	case st.finished || st.set.closed:
		return step{}
	}
	return step{wait: st.nextChange()}
}

// An event's id is its stream and the position after it.
const eventIDFormat = "%d-%d"

func (r *reader) lastID() string { return fmt.Sprintf(eventIDFormat, r.stream.number, r.position) }
func (r *reader) nextID() string { return fmt.Sprintf(eventIDFormat, r.stream.number, r.position+1) }

func (r *reader) expose() {
	defer r.stream.lock()()
	r.stream.exposed = true
}

func (r *reader) advance() {
	st := r.stream
	defer st.lock()()
	if r.position++; st.reader == r && !st.set.closed {
		st.set.buffer.keep(st, r.position)
		st.signal()
	}
}

func (r *reader) detach() {
	st := r.stream
	defer st.lock()()
	if st.reader != r {
		return
	}
	if st.reader = nil; !st.exposed {
		delete(st.set.streams, st.number)
	}
	st.signal()
	st.tidy()
}
