package server_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/server"
)

func TestMalformedNotificationIsDroppedWithAWarning(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		f := newFixture(t)
		heard := f.overhear("notifications/cancelled")
		notice(f, "x/note", func(context.Context, *server.Request, *echoed) error {
			heard.add("x/note")
			return nil
		})
		p := f.open(r)
		p.notify("notifications/cancelled", `{"requestId":true}`)
		f.logged("WARN", "notifications/cancelled", "/requestId")
		for _, params := range []string{"", `{"text":5}`} {
			p.notify("x/note", params)
			f.logged("WARN", "x/note", "text")
		}
		if r.Traits().Handshake {
			p.notify("notifications/progress", "")
			f.logged("WARN", "notifications/progress", "required")
		}
		heard.expect(t)
		p.goesOn()
	})
}

func TestNotificationWithoutAHandlerIsDropped(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		f := newFixture(t)
		p := f.open(r)
		for _, method := range []string{"x/unknown", "x/echo", "tools/list", "initialize"} {
			p.notify(method, "")
			f.logged("DEBUG", method, "no handler")
		}
		p.fails("notifications/cancelled", "", notFound("notifications/cancelled"))
		p.goesOn()
	})
}

func TestOnlyTheRevisionsNotificationsReachTheirHandlers(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		f := newFixture(t)
		p := f.open(r)
		for method, defined := range map[string]bool{
			"notifications/initialized":        r != protocol.V20260728,
			"notifications/progress":           r != protocol.V20260728,
			"notifications/roots/list_changed": r != protocol.V20260728,
			"notifications/tasks/status":       r == protocol.V20251125,
		} {
			heard := f.overhear(method)
			p.notify(method, `{"progressToken":1,"progress":1,"taskId":"a","status":"working","createdAt":"","lastUpdatedAt":"","ttl":1}`)
			if defined {
				heard.expect(t, string(r))
			} else {
				heard.expect(t)
				f.logged("DEBUG", method, "not defined at "+string(r))
			}
		}
		p.goesOn()
	})
}

func TestOnlyCancellationPassesTheGate(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		f := newFixture(t)
		p := f.dial(line{})
		for _, method := range []string{"x/note", "notifications/roots/list_changed"} {
			heard := f.overhear(method)
			p.notify(method, "")
			f.logged("DEBUG", method, "before the handshake")
			heard.expect(t)
		}
		heard := f.overhear("notifications/cancelled")
		p.cancel("1")
		heard.expect(t, string(unnamed(t)))
		p.ExpectNothing()
	})
}

func TestCancellationIsServedAtTheRevisionOfItsRequest(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		f := newFixture(t)
		heard := f.overhear("notifications/cancelled")
		p := f.dial(line{stateless: r.Traits().Handshake})
		p.cancel(p.start("x/wait", naming(r, forAnHour)))
		heard.expect(t, string(r))
	})
}

func TestFailingNotificationHandlerIsLogged(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		f := newFixture(t)
		p := f.open(r)
		for text, fail := range map[string]func() error{
			"disk full":          func() error { return errors.New("disk full") },
			"not today":          func() error { return &protocol.Error{Code: 7, Message: "not today"} },
			"resource not found": func() error { return server.ErrResourceNotFound },
			"boom":               func() error { panic("boom") },
		} {
			notice(f, "x/note", func(context.Context, *server.Request, *struct{}) error { return fail() })
			p.notify("x/note", "")
			f.logged("ERROR", "x/note", text)
			p.goesOn()
		}
	})
}

func TestNotificationsAreHandledInOrderWhileRequestsGoOn(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		f := newFixture(t)
		var handled journal
		for _, method := range []string{"x/0", "x/1"} {
			notice(f, method, func(_ context.Context, _ *server.Request, params *pause) error {
				time.Sleep(time.Duration(params.MS) * time.Millisecond)
				handled.add(strconv.Itoa(params.MS))
				return nil
			})
		}
		p := f.open(r)
		var want []string
		for ms := 20; ms > 0; ms-- {
			p.notify(fmt.Sprint("x/", ms%2), fmt.Sprintf(`{"ms":%d}`, ms))
			want = append(want, strconv.Itoa(ms))
		}
		p.goesOn()
		handled.expect(t)
		time.Sleep(time.Second)
		handled.expect(t, want...)
	})
}
