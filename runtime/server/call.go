package server

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/internal/jsonrpc"
)

// A call is the server's side of one [Request], from its arrival to its reply.
type call struct {
	Request

	ctx    context.Context
	cancel context.CancelCauseFunc
	// received and hint never change, so that a cancellation can read them.
	received jsonrpc.Message
	hint     protocol.Revision
	route    route

	// A call waits for the step of the handshake that came before it, if that is
	// still under way. If it is such a step, it closes its own barrier.
	after     <-chan struct{}
	barrier   chan struct{}
	handshake *handshake

	dialect     *dialect
	unsupported *protocol.Error
	dropped     error // the refusal of a notification, which has been logged

	method       string // and params: as last checked, whatever middleware has done since
	params       []byte
	exact        []byte // the result that needs no more sieving
	outputSchema []byte
	stream       *listener // set up, and waiting for the middleware to succeed
	task         *taskRun  // that the call is the work of, if any

	sending  sync.RWMutex
	finished bool // under sending

	reporting sync.Mutex // held until a report is sent, so that they go out in order
	progress  *float64

	mu        sync.Mutex
	questions *inquiry
}

func (c *call) settleRevision() {
	c.method = c.Method
	c.dialect, c.unsupported = c.Session.server.dialects.choose(c.Method, c.params, c.handshake.dialect, c.hint)
	c.Revision = c.dialect.revision
}

// gated reports whether the call comes before a handshake that it needs.
func (c *call) gated() bool { return c.dialect.Handshake && !c.handshake.open }

// lower lets the messages behind a step of the handshake go ahead.
func (c *call) lower() {
	if c.barrier != nil {
		c.Session.lower(c.barrier)
		c.barrier = nil
	}
}

// awaitHandshake returns once the session is as the earlier messages left it.
func (c *call) awaitHandshake() {
	if c.after == nil {
		return
	}
	select {
	case <-c.after:
	case <-c.ctx.Done():
	}
	c.handshake = c.Session.handshake.Load()
}

// serveRequest runs the call and sends its reply.
func (c *call) serveRequest() {
	s := c.Session
	defer s.release(s.requests, c)
	c.awaitHandshake()
	c.settleRevision()
	var result []byte
	var failure *protocol.Error
	if s.waitForRoom(c.ctx); c.ctx.Err() == nil {
		result, failure = s.server.run(c)
	}
	c.sending.Lock()
	c.finished = true
	c.sending.Unlock()

	wanted, streaming := s.conclude(c, failure == nil)
	switch {
	case streaming:
		c.stream.open(result)
	case !wanted:
		c.route.reply(nil, nil)
	case failure != nil:
		refuse(c.route, c.Revision, c.ID, failure)
	default:
		c.succeed(result)
	}
	if c.stream != nil && !streaming {
		c.stream.discard()
	}
}

const largeResult = 8 << 10

func (c *call) succeed(result []byte) {
	if name := protocol.Initialize.Name(); c.method == name || c.received.Method == name {
		if err := c.Session.commit(c); err != nil {
			refuse(c.route, c.Revision, c.ID, cmp.Or(c.dialect.protocolError(err), jsonrpc.InternalError()))
			return
		}
		defer c.Session.resumeChanges()
	}
	if s := c.Session; s.output != nil && len(result) > largeResult {
		// Calls may share a result, such as a list; they must not each wait with a copy.
		s.largeReply.Lock()
		defer s.largeReply.Unlock()
	}
	buffer := jsonrpc.NewBufferFor(len(result))
	defer buffer.Free()
	buffer.Bytes = jsonrpc.AppendResult(buffer.Bytes, c.ID, result)
	c.route.reply(buffer.Bytes, nil)
}

func (c *call) serveNotification() {
	defer c.Session.release(c.Session.notifications, c)
	c.awaitHandshake()
	c.settleRevision()
	if c.ctx.Err() != nil {
		return
	}
	if _, err := c.Session.server.runChain(c); err != nil && !errors.Is(err, c.dropped) {
		c.logFailure(err)
	}
}

func refuse(to route, revision protocol.Revision, id protocol.RequestID, failure *protocol.Error) {
	to.reply(jsonrpc.AppendError(nil, revision, id, failure), failure)
}
