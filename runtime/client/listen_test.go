package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/event"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport"
)

var (
	toolsChanged = event.Event{Kind: event.ToolsChanged}
	streamOpened = event.Event{Kind: client.StreamOpened}
	onTools      = protocol.SubscriptionFilter{ToolsListChanged: true}
)

func updated(uri string) event.Event { return event.Event{Kind: event.ResourceUpdated, URI: uri} }

func onResources(uris ...string) protocol.SubscriptionFilter {
	return protocol.SubscriptionFilter{ResourceSubscriptions: uris}
}

func next(t *testing.T, sub *client.Subscription) event.Event {
	t.Helper()
	for e, err := range sub.Events() {
		return must(e, err)(t)
	}
	t.Fatal("the stream has ended")
	return event.Event{}
}

func listen(t *testing.T, c *client.Client, filter protocol.SubscriptionFilter) func() (*client.Subscription, error) {
	return start(func() (*client.Subscription, error) { return c.Listen(t.Context(), filter) })
}

// onStream returns the params of a notification on a listen request's stream.
func onStream(request wiretest.Message, members string) string {
	return fmt.Sprintf(`{"_meta":{%q:%s}%s}`, protocol.MetaSubscriptionID, request.Get("id"), members)
}

func acknowledge(peer *script) wiretest.Message {
	request := peer.expect("subscriptions/listen")
	peer.notify("notifications/subscriptions/acknowledged", onStream(request, `,"notifications":`+string(request.Get("params", "notifications"))))
	return request
}

func TestListenYieldsWhatWasAskedForWhileOtherCallsRun(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		srv := library(t)
		c := connect(t, srv, r)
		sub := must(c.Listen(t.Context(), protocol.SubscriptionFilter{ToolsListChanged: true, PromptsListChanged: true, ResourceSubscriptions: []string{"x:public"}}))(t)
		other := must(c.Listen(t.Context(), onResources("x:private")))(t)
		equal(t, sub.Filter(), protocol.SubscriptionFilter{ToolsListChanged: true, ResourceSubscriptions: []string{"x:public"}})

		time.Sleep(time.Hour)
		for _, e := range []event.Event{{Kind: event.ResourcesChanged}, updated("x:private"), updated("x:public/sub"), updated("x:public")} {
			check(t, srv.Publish(t.Context(), e))
		}
		equal(t, []event.Event{next(t, sub), next(t, other)}, []event.Event{updated("x:public"), updated("x:private")})
		addTool(t, srv, "b", returning(""))
		equal(t, next(t, sub), toolsChanged)
		equal(t, must(toolNames(t.Context(), c))(t), []string{"a", "b"})

		sub.Close()
		sub.Close()
		equal(t, must(collect(sub.Events()))(t), nil)
		check(t, srv.Publish(t.Context(), updated("x:private")))
		equal(t, next(t, other), updated("x:private"))
	})
}

func TestUnreadEventsAreMerged(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		srv := library(t)
		sub := must(connect(t, srv, r).Listen(t.Context(), onResources("x:public", "x:private")))(t)
		for range 20 {
			check(t, errors.Join(srv.Publish(t.Context(), updated("x:public")), srv.Publish(t.Context(), updated("x:private"))))
			synctest.Wait()
		}
		sub.Close()
		equal(t, must(collect(sub.Events()))(t), []event.Event{updated("x:public"), updated("x:private")})
	})
}

func TestAStreamEndsWithItsContextOrItsClient(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		c := connect(t, library(t), r)
		ctx, cancel := context.WithCancel(t.Context())
		first, second := must(c.Listen(ctx, onTools))(t), must(c.Listen(t.Context(), onResources("x:public")))(t)
		cancel()
		_, err := collect(first.Events())
		wantIs(t, err, context.Canceled)
		equal(t, errors.Is(err, client.ErrStreamLost), false)
		check(t, c.Ping(t.Context()))
		check(t, c.Close())
		wantIs(t, failure(collect(second.Events())), client.ErrStreamLost, client.ErrClosed)
	})
}

func TestTheServerCanEndStreamsGracefully(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		srv := library(t)
		c := connect(t, srv, current)
		for range 2 {
			sub := must(c.Listen(t.Context(), onTools))(t)
			check(t, srv.Publish(t.Context(), toolsChanged))
			srv.EndSubscriptions()
			equal(t, must(collect(sub.Events()))(t), []event.Event{toolsChanged})
		}
	})
}

func TestALostStreamYieldsItsEventsAndThenSaysSo(t *testing.T) {
	for name, lose := range map[string]func(*script, wiretest.Message){
		"cancelled": func(s *script, r wiretest.Message) {
			s.notify("notifications/cancelled", `{"requestId":`+string(r.Get("id"))+`}`)
			s.ExpectNothing()
		},
		"failed": func(s *script, r wiretest.Message) { s.refuse(r, `{"code":1,"message":"no"}`) },
		"cut":    func(s *script, _ wiretest.Message) { s.Close() },
	} {
		bubble(t, name, func(t *testing.T) {
			c, peer := scripted(t, current)
			opened, request := listen(t, c, onTools), acknowledge(peer)
			peer.notify("notifications/prompts/list_changed", onStream(request, ""))
			peer.notify("notifications/tools/list_changed", onStream(request, ""))
			lose(peer, request)
			events, err := collect(must(opened())(t).Events())
			equal(t, events, []event.Event{toolsChanged})
			wantIs(t, err, client.ErrStreamLost)
		})
	}
}

func TestStreamsAreToldApartAndCancelledByID(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		c, peer := scripted(t, current)
		first, request := listen(t, c, onTools), acknowledge(peer)
		second, other := listen(t, c, onTools), acknowledge(peer)
		peer.notify("notifications/tools/list_changed", onStream(other, ""))
		synctest.Wait()
		must(first())(t).Close()
		expectCancellation(peer, request, "closed")
		equal(t, must(collect(must(first())(t).Events()))(t), nil)
		equal(t, next(t, must(second())(t)), toolsChanged)
	})
}

func TestListenFailsWithoutAnAcknowledgment(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		c, peer := scripted(t, current)
		opened := listen(t, c, onTools)
		peer.answer("subscriptions/listen", `{}`)
		wantIs(t, failure(opened()), client.ErrStreamLost)

		opened, request := listen(t, c, onTools), peer.expect("subscriptions/listen")
		wantIs(t, failure(opened()), context.DeadlineExceeded)
		expectCancellation(peer, request, "no reply")

		opened, request = listen(t, c, onTools), peer.expect("subscriptions/listen")
		peer.notify("notifications/subscriptions/acknowledged", onStream(request, `,"notifications":7`))
		wantIs(t, failure(opened()), client.ErrInvalidReply)
	})
}

func TestResourceSubscriptionsAreCountedOnOlderServers(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		c, peer := scripted(t, r)
		serve := func(method, uri string) {
			wiretest.Equal(t, peer.answer(method, `{}`).Get("params", "uri"), `"`+uri+`"`)
		}
		first := listen(t, c, onResources("x:a", "x:a"))
		serve("resources/subscribe", "x:a")
		second := listen(t, c, onResources("x:a", "x:b"))
		serve("resources/subscribe", "x:b")
		must(second())(t)
		must(first())(t).Close()
		peer.ExpectNothing()

		refused := listen(t, c, onResources("x:b", "x:c", "x:d"))
		serve("resources/subscribe", "x:c")
		peer.refuse(peer.expect("resources/subscribe"), `{"code":1,"message":"no"}`)
		_ = wantAs[*protocol.Error](t, failure(refused()))
		serve("resources/unsubscribe", "x:c")

		must(second())(t).Close()
		serve("resources/unsubscribe", "x:a")
		serve("resources/unsubscribe", "x:b")
		peer.ExpectNothing()
	}, "resources/subscribe")
}

func TestFollowListensAgainAfterEitherEnd(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		srv, conns := library(t), make(chan transport.Conn, 2)
		c := open(t, wiretest.TransportFunc(func(ctx context.Context) (transport.Conn, error) {
			conn, err := reach(t, srv).Connect(ctx)
			conns <- conn
			return conn, err
		}), client.WithRevision(r), client.WithReconnect())
		pull, stop := iter.Pull2(c.Follow(t.Context(), onTools))
		defer stop()
		expectStream := func() {
			for _, want := range []event.Event{streamOpened, toolsChanged} {
				e, err, _ := pull()
				equal(t, must(e, err)(t), want)
				if want == streamOpened {
					check(t, srv.Publish(t.Context(), toolsChanged))
				}
			}
		}
		expectStream()
		check(t, (<-conns).Close())
		expectStream()
		if !r.Traits().Handshake {
			srv.EndSubscriptions()
			expectStream()
		}
		check(t, c.Close())
		_, err, _ := pull()
		wantIs(t, err, client.ErrClosed)
	})
}

func TestFollowBacksOffUntilItIsRefusedForGood(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		c, peer := scripted(t, current)
		done := start(func() ([]event.Event, error) { return collect(c.Follow(t.Context(), onTools)) })
		peer.reply(acknowledge(peer), `{}`)
		for i := range 10 {
			since, limit := time.Now(), min(100*time.Millisecond<<i, 10*time.Second)
			request := peer.expect("subscriptions/listen")
			if waited := time.Since(since); waited < limit/2 || waited > limit {
				t.Fatalf("attempt %d came after %v, want up to %v", i, waited, limit)
			}
			peer.refuse(request, fmt.Sprintf(`{"code":%d,"message":"later"}`, []protocol.ErrorCode{protocol.CodeInternalError, server.CodeOverloaded}[i%2]))
		}
		peer.refuse(peer.expect("subscriptions/listen"), `{"code":403,"message":"never"}`)
		events, err := done()
		equal(t, events, []event.Event{streamOpened})
		equal(t, wantAs[*protocol.Error](t, err).Code, 403)
	})
}

func TestFollowEndsWithAConnectionThatIsNotReplaced(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		c, peer := scripted(t, lastWithInit)
		done := start(func() ([]event.Event, error) { return collect(c.Follow(t.Context(), onTools)) })
		synctest.Wait()
		peer.Close()
		wantIs(t, failure(done()), io.EOF)
	})
}
