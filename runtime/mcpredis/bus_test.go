package mcpredis_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mcpmill/mcpmill/runtime/event"
	"github.com/mcpmill/mcpmill/runtime/internal/redistest"
	"github.com/mcpmill/mcpmill/runtime/mcpredis"
)

// brief is the timeout in tests that wait for one.
const brief = time.Second

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func fails(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got the error %v, want one with %q", err, part)
	}
}

func newBackend(t testing.TB, client redis.UniversalClient, options ...mcpredis.Option) *mcpredis.Backend {
	backend := mcpredis.New(client, options...)
	t.Cleanup(func() { backend.Close() })
	return backend
}

type subscriber struct {
	events chan event.Event
	lost   chan error
	cancel func()
}

func subscribe(t testing.TB, bus event.Bus) subscriber {
	t.Helper()
	s := subscriber{events: make(chan event.Event, 8192), lost: make(chan error, 1)}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // which must not end the subscription
	var err error
	s.cancel, err = bus.Subscribe(ctx, func(e event.Event) { s.events <- e }, func(err error) { s.lost <- err })
	check(t, err)
	t.Cleanup(s.cancel)
	return s
}

func updated(i int) event.Event {
	return event.Event{Kind: event.ResourceUpdated, URI: "x:" + strconv.Itoa(i)}
}

// busContract takes two ends of one bus.
func busContract(t *testing.T, near, far event.Bus) {
	check(t, near.Publish(t.Context(), updated(-1))) // to nobody
	first, second := subscribe(t, near), subscribe(t, far)
	events := []event.Event{{Kind: event.ToolsChanged}, {Kind: event.TaskChanged, TaskID: "t"}, {Kind: event.ResourceUpdated, URI: "{x}\r\n\x00\xff é"}}
	for i := range 600 {
		events = append(events, updated(i))
	}
	for _, e := range events {
		check(t, near.Publish(t.Context(), e))
	}
	for _, e := range events {
		equal(t, redistest.Receive(t, first.events), e)
		equal(t, redistest.Receive(t, second.events), e)
	}

	second.cancel()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	check(t, far.Publish(ended, updated(0)))
	equal(t, redistest.Receive(t, first.events), updated(0))
	equal(t, len(second.events)+len(second.lost)+len(first.lost), 0)
}

func TestEveryBusKeepsTheContract(t *testing.T) {
	t.Run("memory", func(t *testing.T) {
		bus := event.NewBus()
		busContract(t, bus, bus)
	})
	t.Run("Redis", func(t *testing.T) {
		db := redistest.Start(t)
		busContract(t, newBackend(t, db.Client()).Bus(), newBackend(t, db.Client()).Bus())
	})
}

func TestPrefixesKeepServersApart(t *testing.T) {
	db := redistest.Start(t)
	ours, theirs := newBackend(t, db.Client(), mcpredis.WithPrefix("a")).Bus(), newBackend(t, db.Client(), mcpredis.WithPrefix("b")).Bus()
	s := subscribe(t, ours)
	check(t, errors.Join(theirs.Publish(t.Context(), updated(1)), ours.Publish(t.Context(), updated(2))))
	equal(t, redistest.Receive(t, s.events), updated(2))
}

func TestASubscriberIsToldOfEveryKindOfLoss(t *testing.T) {
	const key = "mcpmill:bus:{events}"
	for name, lose := range map[string]func(*testing.T, *redistest.Server, *redistest.Link){
		"a crash":       func(_ *testing.T, db *redistest.Server, _ *redistest.Link) { db.Stop() },
		"a restart":     func(_ *testing.T, db *redistest.Server, _ *redistest.Link) { db.Restart() },
		"a silent link": func(_ *testing.T, _ *redistest.Server, link *redistest.Link) { link.Silence() },
		"a flush": func(t *testing.T, db *redistest.Server, _ *redistest.Link) {
			check(t, db.Client().FlushAll(t.Context()).Err())
		},
		"a step back, as in a failover": func(t *testing.T, db *redistest.Server, _ *redistest.Link) {
			client := db.Client()
			check(t, client.XDel(t.Context(), key, client.XRevRangeN(t.Context(), key, "+", "-", 1).Val()[0].ID).Err())
		},
		"a skipped event": func(t *testing.T, db *redistest.Server, _ *redistest.Link) {
			check(t, db.Client().Do(t.Context(), "xadd", key, "*", "v", "1", "prev", "1-1", "kind", string(event.ToolsChanged)).Err())
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := redistest.Start(t)
			link := db.NewLink(t)
			bus := newBackend(t, redistest.Dial(t, link.Addr), mcpredis.WithTimeout(brief)).Bus()
			s := subscribe(t, bus)
			check(t, bus.Publish(t.Context(), updated(1)))
			redistest.Receive(t, s.events)
			lose(t, db, link)
			fails(t, redistest.Receive(t, s.lost), "mcpredis")
			equal(t, len(s.events), 0)
		})
	}
}

func TestEventsThatCouldNotBePublishedFollowLater(t *testing.T) {
	t.Parallel()
	db := redistest.Start(t)
	link := db.NewLink(t)
	backend, s := newBackend(t, redistest.Dial(t, link.Addr), mcpredis.WithTimeout(brief)), subscribe(t, newBackend(t, db.Client()).Bus())
	publish := func(count int) {
		link.Silence()
		for i := range count {
			fails(t, backend.Bus().Publish(t.Context(), updated(i)), "once Redis is back")
		}
	}
	publish(3)
	link.Restore()
	for missing := map[event.Event]bool{updated(0): true, updated(1): true, updated(2): true}; len(missing) > 0; {
		delete(missing, redistest.Receive(t, s.events))
	}

	publish(5000) // too many to keep
	link.Restore()
	fails(t, redistest.Receive(t, s.lost), "dropped events")

	publish(1)
	fails(t, backend.Close(), "left unpublished")
}
