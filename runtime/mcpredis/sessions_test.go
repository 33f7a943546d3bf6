package mcpredis_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mcpmill/mcpmill/runtime/internal/redistest"
	"github.com/mcpmill/mcpmill/runtime/mcpredis"
)

// The tests of package streamable hold sessions in Redis to the contract of those in
// memory. These are about what replicas add: inboxes, leases and failures.

const changed = "notifications/resources/updated"

// patient is the timeout in tests without failures, in which none may run out.
const patient = time.Minute

func fleetOn(t *testing.T, addr string, timeout time.Duration) *fleet {
	return newFleet(t, func() redis.UniversalClient { return redistest.Dial(t, addr) }, mcpredis.WithTimeout(timeout))
}

func TestRepliesAndCancellationsReachTheReplicaOfTheCall(t *testing.T) {
	t.Parallel()
	f := fleetOn(t, redistest.Start(t).Addr, patient)
	c := f.join(0)
	first, second := c.ask(0), c.post(1, `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"ask"}}`)
	first.expect("roots/list")
	question := second.expect("roots/list")
	moved := c.get(2, second.lastID)
	second.ends()
	c.answer(0, question)
	moved.expect("answered")
	check(t, redistest.Receive(t, f.outcomes))

	c.post(2, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1,"reason":"enough"}}`).is(http.StatusAccepted, "")
	fails(t, redistest.Receive(t, f.outcomes), "enough")
	first.ends()
}

func TestDeletingASessionEndsItsWorkEverywhere(t *testing.T) {
	t.Parallel()
	f := fleetOn(t, redistest.Start(t).Addr, patient)
	c := f.join(0)
	stream := c.get(1, "")
	c.ask(0).expect("roots/list")
	c.do(2, http.MethodDelete, "", "").is(http.StatusOK, "")
	stream.ends()
	equal(t, errors.Is(redistest.Receive(t, f.outcomes), context.Canceled), true)
	c.request(1, "ping", `{}`).is(http.StatusNotFound, "session")
}

func TestAStreamWhoseReplicaDiedEndsInAnError(t *testing.T) {
	t.Parallel()
	f := fleetOn(t, redistest.Start(t).Addr, brief)
	c := f.join(0)
	call := c.ask(0)
	call.expect("roots/list")
	f.replicas[0].kill()
	resumed := c.get(1, call.lastID)
	equal(t, resumed.expect("The replica that ran this request has stopped").Get("id"), "1")
	resumed.ends()
	c.request(2, "ping", `{}`).is(http.StatusOK, `"result"`)
}

func TestChangesGoOnWhenTheirWatcherIsGone(t *testing.T) {
	for name, stop := range map[string]func(*testing.T, *member){
		"killed":    func(_ *testing.T, m *member) { m.kill() },
		"shut down": func(t *testing.T, m *member) { check(t, m.handler.Shutdown(t.Context())) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := fleetOn(t, redistest.Start(t).Addr, brief)
			stream, late := f.join(0).subscribe(1, 2), f.join(0)
			stop(t, f.replicas[0])
			lateStream := late.subscribe(1, 2)
			stream.expect(changed) // for what may have been missed
			lateStream.expect(changed)
			f.change(1)
			stream.expect(changed)
			lateStream.expect(changed)
		})
	}
}

func TestWhileRedisIsDownOnlyWhatNeedsItFails(t *testing.T) {
	for _, how := range []string{"stopped", "silent"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			db := redistest.StartDurable(t)
			link := db.NewLink(t)
			fail, restore := db.Stop, db.Restart
			if how == "silent" {
				fail, restore = link.Silence, link.Restore
			}
			f := fleetOn(t, link.Addr, brief)
			c := f.join(0)
			stream, call := c.subscribe(1, 2), c.ask(1)
			call.expect("roots/list")
			listen := f.current(1, "subscriptions/listen", `"notifications":{"resourceSubscriptions":["x:1"]},`)
			listen.expect("acknowledged")

			fail()
			const down = "session store is unavailable"
			call.expect(down)
			listen.expect("listen again")
			c.request(0, "ping", `{}`).is(http.StatusServiceUnavailable, down)
			c.get(1, "").is(http.StatusServiceUnavailable, down)
			c.do(2, http.MethodDelete, "", "").is(http.StatusServiceUnavailable, down)
			f.stranger().post(0, initialize).is(http.StatusServiceUnavailable, down)
			f.current(0, "tools/list", "").is(http.StatusOK, `"ask"`)
			fails(t, f.replicas[1].server.Publish(t.Context(), updated(1)), "once Redis is back")

			restore()
			stream.expect(changed)
			for at := range f.replicas {
				redistest.Eventually(t, "the session works again", func() bool { return c.request(at, "ping", `{}`).StatusCode == http.StatusOK })
			}
		})
	}
}

func TestSessionsThatRedisHasLostEnd(t *testing.T) {
	t.Parallel()
	db := redistest.Start(t)
	f := fleetOn(t, db.Addr, brief)
	c := f.join(0)
	stream := c.get(1, "")
	db.Restart()
	stream.ends()
	c.request(1, "ping", `{}`).is(http.StatusNotFound, "start a new one")
}
