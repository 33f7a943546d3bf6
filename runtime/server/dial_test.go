package server_test

import (
	"cmp"
	"context"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/mcptest"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport"
)

// A line says what kind of connection a test needs.
type line struct {
	ctx       context.Context // that the server is started with
	stateless bool
	hint      protocol.Revision
}

type hinting struct {
	transport.Conn
	hint protocol.Revision
}

func (c hinting) Read() (transport.Message, error) {
	message, err := c.Conn.Read()
	message.Revision = c.hint
	return message, err
}

// dial returns a scripted client that has sent nothing yet. With transport, it is
// all that knows how tests reach a server.
func (f *fixture) dial(l line) *script {
	peer, conn := wiretest.NewPeer(f.t)
	var options []server.ServeOption
	if l.stateless {
		options = append(options, server.Stateless())
	}
	ctx, shutDown := context.WithCancel(cmp.Or(l.ctx, context.Background()))
	served := make(chan struct{})
	p := &script{Peer: peer, t: f.t, shutDown: shutDown, served: served}
	go func() {
		defer close(served)
		if err := f.Serve(ctx, hinting{conn, l.hint}, options...); err != nil {
			f.t.Errorf("Serve: %v", err)
		}
	}()
	f.t.Cleanup(func() {
		peer.Close()
		<-served
		shutDown()
	})
	return p
}

// transport is the way to the server for the real client.
func (f *fixture) transport(t testing.TB) transport.Transport {
	return mcptest.Checked(t, mcptest.Transport(f.Server))
}
