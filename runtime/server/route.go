package server

import (
	"context"
	"sync"

	"github.com/mcpmill/mcpmill/internal/rawjson"
	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/internal/jsonrpc"
	"github.com/mcpmill/mcpmill/runtime/transport"
)

// A route is the way back to the client for all that belongs to one request.
// Neither method keeps the message.
type route interface {
	// send writes a notification or a request.
	send(ctx context.Context, message []byte) error
	// reply ends the request, with a nil message if it gets no answer. Failure
	// is the error that the message holds, if any.
	reply(message []byte, failure *protocol.Error)
}

// A connRoute is the one route of a connection that carries everything.
type connRoute struct {
	conn transport.Conn
	// ctx outlasts the requests, so that a finished one is always answered.
	ctx context.Context
}

func (r *connRoute) send(ctx context.Context, message []byte) error {
	return r.conn.Write(ctx, transport.Message{Data: message})
}

func (r *connRoute) reply(message []byte, _ *protocol.Error) {
	if message != nil {
		_ = r.send(r.ctx, message) // a connection that fails says so to its reader
	}
}

// A batchRoute gathers the replies to a batch, and sends them as one.
type batchRoute struct {
	route
	room *jsonrpc.BatchRoom

	mu      sync.Mutex
	owed    int
	held    int // bytes of the room
	replies []byte
}

func (b *batchRoute) reply(message []byte, _ *protocol.Error) {
	b.mu.Lock()
	if message != nil {
		message = b.room.Hold(message)
		b.held += len(message)
		b.replies = append(rawjson.AppendComma(b.replies), message...)
	}
	b.owed--
	last := b.owed == 0
	b.mu.Unlock()
	if !last {
		return
	}
	defer b.room.Release(b.held)
	if len(b.replies) == 1 {
		b.route.reply(nil, nil)
	} else {
		b.route.reply(append(b.replies, ']'), nil)
	}
}
