package server_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/event"
	"github.com/mcpmill/mcpmill/runtime/server"
)

// A flakyBus is a bus whose link can be cut.
type flakyBus struct {
	event.Bus

	mu         sync.Mutex
	fault      func(context.Context) error // of Subscribe; nil while the link is up
	lost       func(error)                 // of the latest subscription
	subscribed int
}

func (r *rig) flakyBus() *flakyBus {
	bus := &flakyBus{Bus: event.NewBus()}
	r.configure(server.WithBus(bus))
	r.stock("a")
	return bus
}

func busRefuses(context.Context) error { return errors.New("connection refused") }

func busHangs(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func (b *flakyBus) Subscribe(ctx context.Context, deliver func(event.Event), lost func(error)) (func(), error) {
	b.mu.Lock()
	if fault := b.fault; fault != nil {
		b.mu.Unlock()
		return nil, fault(ctx)
	}
	defer b.mu.Unlock()
	cancel, err := b.Bus.Subscribe(ctx, deliver, lost)
	b.lost = lost
	b.subscribed++
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.subscribed--
		cancel()
	}, err
}

// set cuts the link, or with no fault lets it be made again.
func (b *flakyBus) set(fault func(context.Context) error) {
	b.mu.Lock()
	if b.fault = fault; fault != nil && b.lost != nil {
		b.lost(errors.New("link cut"))
	}
	b.mu.Unlock()
	synctest.Wait()
}

func (b *flakyBus) subscriptions() int {
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.subscribed
}

func TestAServerSubscribesToItsBusOnceAndOnlyWhileItHasListeners(t *testing.T) {
	rigs(t, func(r *rig) {
		bus := r.flakyBus()
		for range 2 {
			r.same(bus.subscriptions(), "0")
			one, two := r.peer(`{}`), r.peer(`{}`)
			one.follow("1", "a")
			two.follow("1", "a")
			r.same(bus.subscriptions(), "1")
			one.Close()
			r.same(bus.subscriptions(), "1")
			r.publish(noteUpdated("a"))
			two.hears("1", "a")
			two.Close()
		}
	})
}

func TestAListenIsRefusedWhileTheBusIsDown(t *testing.T) {
	for _, fault := range []func(context.Context) error{busRefuses, busHangs, func(context.Context) error { panic("faulty bus") }} {
		rigsWithoutHandshake(t, func(r *rig) {
			bus := r.flakyBus()
			bus.set(fault)
			p := r.peer(`{}`)
			p.cannotFollow("a", protocol.CodeInternalError)
			r.contains(r.log, "bus is down")
			bus.set(nil)
			p.follow("1", "a")
			r.publish(noteUpdated("a"))
			p.hears("1", "a")
		})
	}
}

func TestABusThatHangsHoldsUpNoOtherWork(t *testing.T) {
	rigsWithoutHandshake(t, func(r *rig) {
		r.flakyBus().set(busHangs)
		p := r.peer(`{}`)
		p.Timeout = time.Second
		p.request("1", listenCall, `{"notifications":`+followsA+`}`)
		p.request("2", listenCall, `{"notifications":`+followsA+`}`)
		synctest.Wait()
		p.unfollow("2", "a")
		p.result("resources/list", `{}`)
		r.srv.EndSubscriptions()
		r.has(p.Receive(), "id", "1", "error.code", "-32603")
	})
}

func TestAStreamIsTornDownWhenTheBusLosesItsLink(t *testing.T) {
	rigsWithoutHandshake(t, func(r *rig) {
		bus := r.flakyBus()
		p := r.peer(`{}`)
		p.follow("1", "a")
		stale := bus.lost
		bus.set(busRefuses)
		r.has(p.frame("1", "notifications/cancelled"), "requestId", "1")
		p.ExpectNothing()
		r.same(bus.subscriptions(), "0")

		bus.set(nil)
		p.follow("2", "a")
		stale(errors.New("old news"))
		p.ExpectNothing()
		r.publish(noteUpdated("a"))
		p.hears("2", "a")
	})
}

func TestAFollowerOutlastsAnOutageOfTheBus(t *testing.T) {
	rigsWithoutHandshake(t, func(r *rig) {
		bus := r.flakyBus()
		steps := []func(){func() {
			bus.set(busRefuses)
			time.AfterFunc(3*time.Second, func() { bus.set(nil) })
		}, func() { r.publish(noteUpdated("a")) }}
		var kinds []event.Kind
		for e, err := range r.client().Follow(r.Context(), protocol.SubscriptionFilter{ResourceSubscriptions: []string{"note://a"}}) {
			r.ok(err)
			if kinds = append(kinds, e.Kind); len(kinds) > len(steps) {
				break
			}
			steps[len(kinds)-1]()
		}
		r.same(kinds, fmt.Sprintf(`[%q,%[1]q,%q]`, client.StreamOpened, event.ResourceUpdated))
	})
}

func TestASessionIsToldThatEverythingChangedWhenTheBusIsBack(t *testing.T) {
	for _, fault := range []func(context.Context) error{busRefuses, busHangs} {
		rigsWithHandshake(t, func(r *rig) {
			bus := r.flakyBus()
			before := r.peer(`{}`)
			before.follow("", "a")
			bus.set(fault)
			during := r.peer(`{}`)
			during.follow("", "a")
			time.Sleep(time.Minute)
			before.ExpectNothing()
			bus.set(nil)
			for _, p := range []*rigPeer{before, during} {
				r.contains(p.Receive()+p.Receive()+p.Receive()+p.Receive(),
					string(event.ToolsChanged), string(event.PromptsChanged), string(event.ResourcesChanged), "note://a")
				p.ExpectNothing()
			}
			r.publish(noteUpdated("a"))
			before.hears("", "a")
			r.same(strings.Count(r.log.String(), "bus is down"), "1")
		})
	}
}

func TestAHandshakeOutlastsABusThatHangs(t *testing.T) {
	rigsWithHandshake(t, func(r *rig) {
		r.flakyBus().set(busHangs)
		r.says(r.client(), "a", `{}`, "a")
	})
}

func TestSubscriptionsPastTheLimitAreRefusedUntilOthersEnd(t *testing.T) {
	rigs(t, func(r *rig) {
		r.configure(server.WithLimits(server.Limits{Subscriptions: 2, Requests: 1}))
		r.stock("a")
		one, two := r.peer(`{}`), r.peer(`{}`)
		one.follow("1", "a")
		two.follow("1", "b")
		if r.revision.Traits().Handshake {
			two.follow("", "b") // is the same subscription
		}
		two.cannotFollow("c", server.CodeOverloaded)
		two.result("resources/list", `{}`)
		two.unfollow("1", "b")
		two.follow("2", "c")
		one.Close()
		synctest.Wait()
		two.follow("3", "d")
		two.cannotFollow("e", server.CodeOverloaded)
		r.publish(noteUpdated("d"))
		two.hears("3", "d")
	})
}

func TestSubscriptionsAreLimitedBySize(t *testing.T) {
	rigs(t, func(r *rig) {
		r.configure(server.WithLimits(server.Limits{SubscriptionBytes: 10_000}))
		r.stock("a")
		p := r.peer(`{}`)
		p.cannotFollow(strings.Repeat("a", 10_000), server.CodeOverloaded)
		p.follow("1", strings.Repeat("a", 6000))
		p.cannotFollow(strings.Repeat("b", 6000), server.CodeOverloaded)
		p.unfollow("1", strings.Repeat("a", 6000))
		p.follow("2", strings.Repeat("b", 6000))
	})
}

func TestOneConnectionHoldsTenThousandStreams(t *testing.T) {
	const streams = 10_000
	rigsWithoutHandshake(t, func(r *rig) {
		r.stock("a")
		p := r.peer(`{}`)
		for id := range streams {
			p.request(fmt.Sprint(id), listenCall, `{"notifications":`+followsA+`}`)
			p.Receive()
		}
		p.result("resources/list", `{}`)
		r.publish(noteUpdated("a"))
		told := map[string]bool{}
		for range streams {
			told[string(p.Receive().Get("params", "_meta"))] = true
		}
		r.same(len(told), fmt.Sprint(streams))
	})
}
