// Package host is how the HTTP transports drive a server. Unlike a connection,
// HTTP gives each request its own context and its own way back to the client.
package host

import (
	"context"
	"log/slog"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/internal/jsonrpc"
	"github.com/mcpmill/mcpmill/runtime/internal/mirror"
)

// Of returns the host's view of a *server.Server. Package server sets it as it
// is initialised, which keeps all this out of its exported API.
var Of func(server any) Server

// Server is what a transport needs of a server.
type Server interface {
	// Open starts a session. Out is the route for what belongs to no request.
	Open(ctx context.Context, out Route, mode Mode) Session
	// OpenShared starts this replica's copy of a lasting session.
	OpenShared(ctx context.Context, sharing Sharing) SharedSession
	// Serves reports whether a revision is served.
	Serves(revision protocol.Revision) bool
	// Unsupported returns the error for a revision that is not.
	Unsupported(revision protocol.Revision) *protocol.Error
	// MirroredParams returns the arguments of a tool that headers repeat.
	MirroredParams(tool string) []mirror.Param
	// Identity is the same for two contexts only if their principals are.
	Identity(ctx context.Context) string
	// EndTasks gives the tasks that were started here the grace period, or
	// until ctx ends, and then fails them.
	EndTasks(ctx context.Context)
	Logger() *slog.Logger
}

// Mode is how long a session lasts.
type Mode uint8

const (
	// Lasting is for many exchanges.
	Lasting Mode = iota
	// Stateless is for one exchange, which needs no handshake.
	Stateless
	// Stray is for one exchange that should have had a session.
	Stray
)

// A Session takes a client's messages.
type Session interface {
	// Receive replies exactly once on the route. Unless the session is lasting, it
	// runs a single request on the caller's goroutine.
	Receive(in Input, route Route)
	// Revision is that of the handshake, if there has been one.
	Revision() protocol.Revision
	// Close ends the session gracefully, and may be repeated.
	Close()
}

// Input is one message or batch.
type Input struct {
	// Context is the parent of the handlers' contexts.
	Context context.Context
	Hint    protocol.Revision
	Data    []byte // the text that Single or Batch was parsed from
	Single  jsonrpc.Message
	Batch   []jsonrpc.Message
}

// A Route is the way back to the client. Neither method may keep the message.
type Route interface {
	// Send writes a notification or a request.
	Send(ctx context.Context, message []byte) error
	// Reply ends the exchange, with a nil message if it gets no answer. Failure
	// is the error that the message holds, if any.
	Reply(message []byte, failure *protocol.Error)
}
