package stdio

import (
	"context"
	"fmt"

	"github.com/mcpmill/mcpmill/runtime/transport"
)

// Server is what [Serve] needs of a *server.Server. O is that package's option
// type; inferring it keeps the server out of programs that are only clients.
type Server[O any] interface {
	Serve(ctx context.Context, conn transport.Conn, options ...O) error
}

// Serve serves one client on the process's standard input and output, until the
// input or ctx ends. Nothing else may use those two streams; log to standard error.
//
// A client that goes away does not kill the process with SIGPIPE while Serve
// runs. For a graceful end on other signals, pass a context from
// [os/signal.NotifyContext].
func Serve[O any](ctx context.Context, srv Server[O], options ...Option) error {
	in, out, restore, err := standardStreams()
	if err != nil {
		return fmt.Errorf("open the standard streams: %w", err)
	}
	defer restore()
	conn := NewConn(in, out, options...)
	defer conn.Close()
	return srv.Serve(ctx, conn)
}
