package client_test

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport"
)

var errBored = errors.New("bored")

func TestCancellingACallStopsItsHandler(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		srv, started, stopped := newServer(), make(chan struct{}), make(chan struct{})
		addTool(t, srv, "t", func(ctx context.Context, _ *server.Request) (string, error) {
			close(started)
			<-ctx.Done()
			close(stopped)
			return "", ctx.Err()
		})
		c := connect(t, srv, r)
		ctx, cancel := context.WithCancelCause(t.Context())
		done := callTool(ctx, c)
		<-started
		cancel(errBored)
		wantIs(t, failure(done()), context.Canceled, errBored)
		<-stopped
		check(t, c.Ping(t.Context()))
	})
}

func expectCancellation(peer *script, request wiretest.Message, reason string) {
	peer.t.Helper()
	params := peer.expect("notifications/cancelled").Get("params")
	equal(peer.t, params.Get("requestId"), request.Get("id"))
	wantText(peer.t, params.Get("reason"), reason)
	peer.ExpectNothing()
}

func TestACancellationIsSentOnceAndOnlyForARequestInFlight(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		c, peer := scripted(t, r)
		ctx, cancel := context.WithCancelCause(t.Context())
		answered := callTool(ctx, c)
		peer.answer("tools/call", `{}`)
		must(answered())(t)

		waiting := callTool(ctx, c)
		request := peer.expect("tools/call")
		cancel(errBored)
		wantIs(t, failure(waiting()), context.Canceled, errBored)
		expectCancellation(peer, request, "bored")
		peer.reply(request, `{}`)

		wantIs(t, failure(c.CallTool(ctx, "t", nil)), context.Canceled, errBored)
		wantIs(t, client.Notify(ctx, c, protocol.NewNotification[struct{}]("x/y"), nil), context.Canceled)
		peer.ExpectNothing()
		peer.works(c)
	})
}

func TestCancellingReturnsAtOnceWhileAWriteIsStuck(t *testing.T) {
	for _, repliesFirst := range []bool{false, true} {
		atEach(t, func(t *testing.T, r protocol.Revision) {
			stage, gate, stuck := newStage(t), make(chan struct{}), make(chan wiretest.Message, 1)
			stage.wrap = func(conn transport.Conn) transport.Conn {
				return &faultyConn{Conn: conn, write: func(m transport.Message) error {
					if bytes.Contains(m.Data, []byte("tools/call")) {
						stuck <- wiretest.Message(m.Data)
						<-gate
					}
					return nil
				}}
			}
			c, peer := stage.connect(r)
			ctx, cancel := context.WithCancelCause(t.Context())
			done, request := callTool(ctx, c), <-stuck
			cancel(errBored)
			wantIs(t, failure(done()), errBored)
			if repliesFirst {
				peer.reply(request, `{}`)
			}
			peer.ExpectNothing()

			close(gate)
			if peer.expect("tools/call"); !repliesFirst {
				expectCancellation(peer, request, "bored")
			}
			peer.ExpectNothing()
		})
	}
}

func TestARequestThatNeverWentOutIsNotCancelled(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		stage := newStage(t)
		stage.capacity = 0
		c, peer := stage.connect(r)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantIs(t, failure(c.CallTool(ctx, "t", nil)), context.DeadlineExceeded)
		wantIs(t, client.Notify(t.Context(), c, protocol.NewNotification[struct{}]("x/y"), nil), context.DeadlineExceeded)
		peer.ExpectNothing()
	})
}

func TestClosingFailsCallsInFlight(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		c, peer := scripted(t, r)
		done := callTool(t.Context(), c)
		peer.expect("tools/call")
		check(t, c.Close())
		wantIs(t, failure(done()), client.ErrClosed)
		peer.ExpectEnd()
	})
}

func TestTimeOuts(t *testing.T) {
	progress := client.WithProgress(func(*protocol.ProgressNotificationParams) {})
	for name, test := range map[string]struct {
		reports  int // one each half minute
		deadline time.Duration
		option   client.CallOption
		want     time.Duration
	}{
		"by default":                {0, 0, progress, time.Minute},
		"progress extends them":     {3, 0, progress, 150 * time.Second},
		"also without a callback":   {3, 0, client.WithProgressToken(protocol.IntID(1)), 150 * time.Second},
		"but not for ever":          {19, 0, progress, 10 * time.Minute},
		"a deadline replaces them":  {0, time.Hour, progress, time.Hour},
		"a call can choose its own": {0, time.Hour, client.WithCallTimeout(0, time.Second), time.Second},
	} {
		bubble(t, name, func(t *testing.T) {
			c, peer := scripted(t, current)
			ctx, began := t.Context(), time.Now()
			if test.deadline > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, test.deadline)
				defer cancel()
			}
			done, request := callTool(ctx, c, test.option), peer.expect("tools/call")
			for i := range test.reports {
				time.Sleep(30 * time.Second)
				reportProgress(peer, request, i)
			}
			wantIs(t, failure(done()), context.DeadlineExceeded)
			equal(t, time.Since(began), test.want)
			expectCancellation(peer, request, "deadline exceeded")
		})
	}
}

func TestTheServersPingsDoNotKeepACallAlive(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		c, peer := scripted(t, lastWithInit, client.WithTimeout(3*time.Second, 0))
		done, began := callTool(t.Context(), c), time.Now()
		time.Sleep(2 * time.Second)
		peer.Send(`{"jsonrpc":"2.0","id":1,"method":"ping"}`)
		wantIs(t, failure(done()), context.DeadlineExceeded)
		equal(t, time.Since(began), 3*time.Second)
	})
}
