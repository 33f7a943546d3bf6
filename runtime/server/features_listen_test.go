package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"testing"
	"testing/synctest"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/event"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/server"
)

const (
	followsA   = `{"resourceSubscriptions":["note://a"]}`
	listenCall = "subscriptions/listen"
)

func noteUpdated(name string) event.Event {
	return event.Event{Kind: event.ResourceUpdated, URI: "note://" + name}
}

func (r *rig) publish(events ...event.Event) {
	r.Helper()
	for _, e := range events {
		r.ok(r.srv.Publish(context.Background(), e))
	}
}

// listen opens a stream, and returns the filter that is honoured.
func (p *rigPeer) listen(id, filter string) wiretest.Message {
	p.rig.Helper()
	p.request(id, listenCall, `{"notifications":`+filter+`}`)
	return p.frame(id, "notifications/subscriptions/acknowledged").Get("notifications")
}

// frame expects a notification, which names its stream if there are streams.
func (p *rigPeer) frame(id, method string) (params wiretest.Message) {
	p.rig.Helper()
	message, meta := p.Receive(), fmt.Sprintf(`{%q:%s}`, protocol.MetaSubscriptionID, id)
	if p.rig.revision.Traits().Handshake {
		meta = ""
	}
	p.rig.has(message, "method", fmt.Sprintf("%q", method), "id", "", "params._meta", meta)
	return message.Get("params")
}

// follow subscribes to a note, in the way of the revision.
func (p *rigPeer) follow(id, name string) {
	p.rig.Helper()
	if p.rig.revision.Traits().Handshake {
		p.result("resources/subscribe", `{"uri":"note://`+name+`"}`)
	} else {
		p.listen(id, `{"resourceSubscriptions":["note://`+name+`"]}`)
	}
}

func (p *rigPeer) unfollow(id, name string) {
	p.rig.Helper()
	if p.rig.revision.Traits().Handshake {
		p.result("resources/unsubscribe", `{"uri":"note://`+name+`"}`)
	} else {
		p.Sendf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%s}}`, id)
	}
	synctest.Wait()
}

func (p *rigPeer) cannotFollow(name string, code protocol.ErrorCode) {
	p.rig.Helper()
	if p.rig.revision.Traits().Handshake {
		p.failure("resources/subscribe", `{"uri":"note://`+name+`"}`, code)
	} else {
		p.failure(listenCall, `{"notifications":{"resourceSubscriptions":["note://`+name+`"]}}`, code)
	}
}

func (p *rigPeer) hears(id, name string) {
	p.rig.Helper()
	p.rig.has(p.frame(id, string(event.ResourceUpdated)), "uri", `"note://`+name+`"`)
}

func TestAStreamStartsWithTheFilterThatIsHonoured(t *testing.T) {
	const all = `{"toolsListChanged":true,"promptsListChanged":true,"resourcesListChanged":true,"resourceSubscriptions":["note://a"]}`
	rigsWithoutHandshake(t, func(r *rig) {
		p := r.peer(`{}`)
		wiretest.Equal(r, p.listen("1", all), `{}`)
		r.tripTool()
		wiretest.Equal(r, p.listen(`"k-7"`, all), `{"toolsListChanged":true}`)
		r.publish(event.Event{Kind: event.PromptsChanged}, noteUpdated("a"), event.Event{Kind: event.ToolsChanged, URI: "ignored"})
		p.frame(`"k-7"`, string(event.ToolsChanged))
		p.ExpectNothing()

		r.configure()
		r.stock("a")
		wiretest.Equal(r, r.peer(`{}`).listen("9007199254740995", all), all)
	})
}

func TestOnlyTheResourcesAskedForAreReported(t *testing.T) {
	rigs(t, func(r *rig) {
		r.stock("a")
		r.publish(noteUpdated("a"))
		p := r.peer(`{}`)
		p.follow("1", "a")
		r.publish(noteUpdated("A"), noteUpdated("a/"), noteUpdated("a/part"), noteUpdated(""), event.Event{Kind: "other"}, noteUpdated("a"))
		p.hears("1", "a")
		p.ExpectNothing()
		p.unfollow("1", "a")
		r.publish(noteUpdated("a"))
		p.ExpectNothing()
		p.result("resources/read", `{"uri":"note://a"}`)
	})
}

func TestTwoListensOnOneURIAreBothNotified(t *testing.T) {
	rigsWithoutHandshake(t, func(r *rig) {
		r.stock("a")
		p := r.peer(`{}`)
		p.follow("1", "a")
		p.follow(`"1"`, "a")
		r.publish(noteUpdated("a"))
		r.contains(p.Receive()+p.Receive(), `subscriptionId":1`, `subscriptionId":"1"`)
		p.unfollow("1", "a")
		r.publish(noteUpdated("a"))
		p.hears(`"1"`, "a")
		p.ExpectNothing()
	})
}

func TestRegistrationIsPublishedAndTheNextListShowsIt(t *testing.T) {
	rigs(t, func(r *rig) {
		r.stock("a")
		c := r.client()
		sub, err := c.Listen(r.Context(), protocol.SubscriptionFilter{
			ToolsListChanged: true, PromptsListChanged: true, ResourcesListChanged: true, ResourceSubscriptions: []string{"note://a"},
		})
		r.ok(err)
		next, stop := iter.Pull2(sub.Events())
		defer stop()
		expect := func(kinds ...event.Kind) {
			r.Helper()
			synctest.Wait()
			for _, kind := range kinds {
				if e, err, _ := next(); err != nil || e.Kind != kind {
					r.Fatalf("got %v, %v, want %s", e, err, kind)
				}
			}
		}
		r.stock("b")
		expect(event.ToolsChanged, event.PromptsChanged, event.ResourcesChanged)
		r.lists(c, `["a","b"]`)
		r.unstock("b")
		expect(event.ToolsChanged, event.PromptsChanged, event.ResourcesChanged)
		r.lists(c, `["a"]`)
		r.unstock("b")
		r.publish(noteUpdated("a"))
		expect(event.ResourceUpdated)
	})
}

func TestListChangesThatWereNotPromisedAreNotSent(t *testing.T) {
	rigs(t, func(r *rig) {
		r.configure(server.WithCapabilities(protocol.ServerCapabilities{
			Tools: &protocol.ToolsCapability{}, Prompts: &protocol.PromptsCapability{ListChanged: true},
		}))
		p := r.peer(`{}`)
		if !r.revision.Traits().Handshake {
			p.listen("1", `{"toolsListChanged":true,"promptsListChanged":true}`)
		}
		r.stock("a")
		p.frame("1", string(event.PromptsChanged))
		p.ExpectNothing()
	})
}

func TestAChangeDuringTheSetUpOfAStreamFollowsItsAcknowledgment(t *testing.T) {
	rigsWithoutHandshake(t, func(r *rig) {
		r.configure(server.WithMiddleware(func(next server.Handler) server.Handler {
			return func(ctx context.Context, req *server.Request) (json.RawMessage, error) {
				defer r.publish(noteUpdated("a"))
				return next(ctx, req)
			}
		}))
		r.stock("a")
		p := r.peer(`{}`)
		p.follow("1", "a")
		p.hears("1", "a")
	})
}

func TestASlowReaderGetsMergedEventsAndHoldsNobodyUp(t *testing.T) {
	rigs(t, func(r *rig) {
		r.stock("a")
		quick := r.peer(`{}`)
		r.unread = 0
		slow := r.peer(`{}`)
		quick.follow("1", "a")
		slow.follow("1", "a")
		for range 100 {
			r.publish(noteUpdated("a"))
			quick.hears("1", "a")
			synctest.Wait()
		}
		slow.hears("1", "a") // was being written
		slow.hears("1", "a") // stands for all the others
		slow.result("resources/list", `{}`)
	})
}

func TestServersThatShareABusTellOfEachOthersChanges(t *testing.T) {
	rigs(t, func(r *rig) {
		bus := event.NewBus()
		r.configure(server.WithBus(bus))
		r.stock("a")
		p := r.peer(`{}`)
		p.follow("1", "a")
		r.configure(server.WithBus(bus))
		r.publish(noteUpdated("a"))
		p.hears("1", "a")
		r.ok(bus.Publish(r.Context(), noteUpdated("a")))
		p.hears("1", "a")
	})
}

func TestAServerOfBareHandlersServesSubscriptions(t *testing.T) {
	rigs(t, func(r *rig) {
		r.ok(server.Handle(r.srv, protocol.ResourcesRead, func(context.Context, *server.Request, *protocol.ReadResourceRequestParams) (*protocol.ReadResourceResult, error) {
			return nil, nil
		}))
		p := r.peer(`{}`)
		p.follow("1", "a")
		r.publish(noteUpdated("a"))
		p.hears("1", "a")
	})
}

func TestTheServerEndsStreamsGracefullyAndAcceptsNewOnes(t *testing.T) {
	rigsWithoutHandshake(t, func(r *rig) {
		r.stock("a")
		p := r.peer(`{}`)
		for id, end := range []func(){r.srv.EndSubscriptions, r.srv.EndSubscriptions, p.CloseWrite} {
			id := fmt.Sprint(id)
			p.follow(id, "a")
			r.publish(noteUpdated("a"))
			end()
			p.hears(id, "a")
			last := p.Receive()
			r.has(last, "id", id, "result.resultType", `"complete"`)
			wiretest.Equal(r, last.Get("result", "_meta", protocol.MetaSubscriptionID), id)
			r.publish(noteUpdated("a"))
		}
		p.ExpectEnd()
	})
}

func TestEndingStreamsLeavesTheSubscriptionsOfSessions(t *testing.T) {
	rigsWithHandshake(t, func(r *rig) {
		r.stock("a")
		p := r.peer(`{}`)
		p.follow("", "a")
		r.srv.EndSubscriptions()
		r.publish(noteUpdated("a"))
		p.hears("", "a")
	})
}

func TestMiddlewareCanRefuseAListenBeforeOrAfterItIsSetUp(t *testing.T) {
	rigsWithoutHandshake(t, func(r *rig) {
		r.configure(server.WithLimits(server.Limits{Subscriptions: 1}), server.WithMiddleware(func(next server.Handler) server.Handler {
			return func(ctx context.Context, req *server.Request) (json.RawMessage, error) {
				switch req.Principal().Subject {
				case "ada":
					return next(ctx, req)
				case "late":
					_, _ = next(ctx, req)
				}
				return nil, &protocol.Error{Code: 403, Message: "No"}
			}
		}))
		r.stock("a")
		for _, subject := range []string{"early", "late"} {
			r.principal = &server.Principal{Subject: subject}
			p := r.peer(`{}`)
			p.cannotFollow("a", 403)
			r.publish(noteUpdated("a"))
			p.ExpectNothing()
		}
		r.principal = &server.Principal{Subject: "ada"}
		r.peer(`{}`).follow("1", "a")
	})
}
