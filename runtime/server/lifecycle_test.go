package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"testing"
	"testing/iotest"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport/stdio"
)

func TestCancelledRequestGetsNoReply(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		f := newFixture(t)
		p := f.open(r)
		id := p.start("x/wait", forAnHour)
		p.cancel(`"` + id + `"`)
		p.cancel("99")
		f.causes.expect(t)
		p.notify("notifications/cancelled", `{"requestId":`+id+`,"reason":"bored"}`)
		f.causes.expect(t, cancellation(t, r, ": bored"))
		f.log.expect(t)
		p.goesOn()
	})
}

func TestHandlerThatIgnoresItsCancellationIsNotHeard(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		f := newFixture(t)
		progress := make(chan error, 1)
		handle(f, "x/deaf", func(ctx context.Context, req *server.Request, _ *struct{}) (*echoed, error) {
			<-ctx.Done()
			progress <- req.Progress(context.WithoutCancel(ctx), 1, 0, "")
			return &echoed{"done anyway"}, nil
		})
		p := f.open(r)
		id := p.start("x/deaf", `{"_meta":{"progressToken":1}}`)
		p.ExpectNothing()
		p.cancel(id)
		expectEqual(t, "failing to report progress", <-progress != nil, true)
		p.goesOn()
	})
}

func TestClientsDeadlineCancelsTheHandler(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		f := newFixture(t)
		c, err := client.Connect(t.Context(), f.transport(t), client.WithRevision(r))
		f.must(err)
		defer c.Close()
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, errors.New("too slow"))
		defer cancel()
		_, err = client.Call(ctx, c, protocol.NewMethod[pause, struct{}]("x/wait"), &pause{MS: 5000})
		expectEqual(t, "failing", err != nil, true)
		f.causes.expect(t, cancellation(t, r, ": too slow"))
	})
}

// endings are the two ways in which serving ends in good order.
var endings = []func(*script){func(p *script) { p.CloseWrite() }, func(p *script) { p.shutDown() }}

func TestQuickCallsAreAnsweredAtTheEndAndLongOnesCancelled(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		for _, end := range endings {
			f := newFixture(t)
			p := f.open(r)
			p.start("x/wait", forAnHour)
			quick := p.start("x/wait", `{"ms":1900}`)
			p.ExpectNothing()
			began := time.Now()
			end(p)
			p.replyTo(quick, "result")
			p.ExpectEnd()
			<-p.served
			expectEqual(t, "the time to end", time.Since(began), gracePeriod)
			f.causes.expect(t, "context canceled: the connection has ended")
			f.log.expect(t)
		}
	})
}

func TestPipedRequestsAreAllAnsweredBeforeTheEnd(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		p := newFixture(t).dial(line{})
		began, owed := time.Now(), map[wiretest.Message]bool{}
		if p.revision = r; r.Traits().Handshake {
			owed[wiretest.Message(p.start("initialize", offer(r)))] = true
			p.Send(p.envelope("", "notifications/initialized", ""))
		}
		for range 200 {
			owed[wiretest.Message(p.start("x/echo", `{"text":"a"}`))] = true
		}
		p.CloseWrite()
		for len(owed) > 0 {
			reply := p.Receive()
			if !owed[reply.Get("id")] || reply.Get("result") == "" {
				t.Fatalf("unexpected %s", reply)
			}
			delete(owed, reply.Get("id"))
		}
		p.ExpectEnd()
		expectEqual(t, "the time to end", time.Since(began), 0)
	})
}

func TestShutdownTurnsNewRequestsAway(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		p := newFixture(t).open(r)
		running := p.start("x/wait", `{"ms":5}`)
		p.ExpectNothing()
		p.shutDown()
		p.ExpectNothing()
		p.fails("x/echo", `{"text":"a"}`, `{"code":-31503,"message":"Server is shutting down"}`)
		p.replyTo(running, "result")
		p.ExpectEnd()
	})
}

// askForPing has x/ask wait for the client to answer a ping, starts that, and
// returns the ids of both.
func askForPing(f *fixture, p *script) (request, ping string) {
	handle(f, "x/ask", func(ctx context.Context, req *server.Request, _ *struct{}) (*protocol.EmptyResult, error) {
		return server.Call(ctx, req, protocol.Ping, nil)
	})
	request = p.start("x/ask", "")
	return request, string(p.Receive().Get("id"))
}

func TestClientCanStillAnswerDuringShutdown(t *testing.T) {
	atEachHandshake(t, func(t *testing.T, r protocol.Revision) {
		f := newFixture(t)
		p := f.open(r)
		request, ping := askForPing(f, p)
		p.shutDown()
		p.ExpectNothing()
		p.Sendf(`{"jsonrpc":"2.0","id":%s,"result":{}}`, ping)
		p.replyTo(request, "result")
		p.ExpectEnd()
	})
}

func TestEndOfInputFailsTheServersOwnRequestsAtOnce(t *testing.T) {
	atEachHandshake(t, func(t *testing.T, r protocol.Revision) {
		f := newFixture(t)
		p := f.open(r)
		request, _ := askForPing(f, p)
		p.CloseWrite()
		wiretest.Equal(t, p.replyTo(request, "error"), internalError)
		f.logged("ERROR", "the connection has ended")
	})
}

func TestStuckWorkIsAbandonedAndKeepsNothingOfTheServers(t *testing.T) {
	atEachHandshake(t, func(t *testing.T, r protocol.Revision) {
		release := make(chan struct{})
		f := newFixture(t, server.WithLimits(server.Limits{Subscriptions: 1}), step(func(method string, next func() (json.RawMessage, error)) (json.RawMessage, error) {
			if method == "resources/subscribe" {
				<-release
			}
			return next()
		}).inServer())
		f.answer("resources/list", `{}`, nil)
		p := f.open(r)
		p.start("resources/subscribe", `{"uri":"a:b"}`)
		p.ExpectNothing()
		p.shutDown()
		<-p.served
		f.logged("WARN", "abandoned")
		p.ExpectEnd()

		close(release)
		f.open(r).returns("resources/subscribe", `{"uri":"a:b"}`, `{}`)
	})
}

func TestServeReturnsTheConnectionsFailure(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		broken := errors.New("unplugged")
		if err := newFixture(t).Serve(t.Context(), stdio.NewConn(iotest.ErrReader(broken), io.Discard)); !errors.Is(err, broken) {
			t.Errorf("got %v, want %v", err, broken)
		}
	})
}

// withCleanups returns a connection whose handler has registered these clean-ups.
func withCleanups(f *fixture, r protocol.Revision, cleanups ...func(context.Context) error) *script {
	handle(f, "x/register", func(_ context.Context, req *server.Request, _ *struct{}) (*struct{}, error) {
		for _, cleanup := range cleanups {
			req.Session.OnClose(cleanup)
		}
		return nil, nil
	})
	p := f.open(r)
	p.result("x/register", "")
	return p
}

func (j *journal) noting(name string) func(context.Context) error {
	return func(ctx context.Context) error {
		j.add(name)
		return ctx.Err()
	}
}

func TestCleanupsRunLastFirstPastFailuresAndWithoutWaiting(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		for _, end := range endings {
			for _, fail := range []func(context.Context) error{
				func(context.Context) error { return errors.New("boom") },
				func(context.Context) error { panic("boom") },
			} {
				f := newFixture(t)
				var ran journal
				p := withCleanups(f, r, ran.noting("first"), ran.noting("second"), fail, ran.noting("last"))
				ran.expect(t)
				began := time.Now()
				end(p)
				<-p.served
				expectEqual(t, "the time to end", time.Since(began), 0)
				ran.expect(t, "last", "second", "first")
				f.logged("ERROR", "clean-up", "boom")
			}
		}
	})
}

func TestBlockedCleanupIsAbandonedWithThoseBehindIt(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		f := newFixture(t, server.WithGracePeriod(time.Minute))
		var ran journal
		release := make(chan struct{})
		p := withCleanups(f, r, ran.noting("first"), func(context.Context) error { <-release; return nil }, ran.noting("last"))
		began := time.Now()
		p.CloseWrite()
		<-p.served
		expectEqual(t, "the time to end", time.Since(began), time.Minute)
		close(release)
		ran.expect(t, "last")
		f.logged("WARN", "abandoned=2")
	})
}

func TestCleanupRegisteredAfterTheEndRunsAtOnce(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		var watch sessionWatch
		var ran journal
		p := newFixture(t, watch.option()).open(r)
		p.goesOn()
		p.CloseWrite()
		<-p.served
		watch.session.OnClose(ran.noting("late"))
		ran.expect(t, "late")
	})
}
