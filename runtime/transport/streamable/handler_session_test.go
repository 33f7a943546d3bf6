package streamable_test

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport/streamable"
)

// gone checks that the caller's session is unknown to every method.
func (c *siteCaller) gone(headers ...string) {
	c.t.Helper()
	c.call("ping", `{}`, headers...).refused(http.StatusNotFound, "session")
	for _, method := range []string{http.MethodGet, http.MethodDelete} {
		c.do(method, "", headers...).refused(http.StatusNotFound, "session")
	}
}

func TestHandlerGivesEachHandshakeALongSessionID(t *testing.T) {
	sessionTest(t, func(t *testing.T, s *site) {
		prefixes := map[string]bool{}
		siteAtEach(s, siteHasSessions, func(c *siteCaller) {
			if !regexp.MustCompile(`^[!-~]{26,}$`).MatchString(c.session) || prefixes[c.session[:10]] {
				t.Errorf("the id %q is short, invisible or like another", c.session)
			}
			prefixes[c.session[:10]] = true
			c.works()
			c.works("MCP-Protocol-Version:")
			c.gone("Mcp-Session-Id: " + c.session + "x")
			c.work(siteJob{}, "Mcp-Session-Id:").fails(http.StatusBadRequest, -32602, "")
			for _, body := range []string{`{"jsonrpc":"2.0","method":"notifications/initialized"}`, `{"jsonrpc":"2.0","method":"x/note"}`, `[{"jsonrpc":"2.0","id":1,"method":"ping"}]`} {
				c.post(body, "Mcp-Session-Id:").fails(http.StatusBadRequest, -32600, "Mcp-Session-Id is missing")
			}
		})
	})
}

func TestHandlerMakesACounterOfferToANewerHandshake(t *testing.T) {
	sessionTest(t, func(t *testing.T, s *site) {
		for _, header := range []string{"", " 2099-01-01", " 2026-07-28"} {
			reply := s.at(sitePolling).call("initialize", siteOffer("2099-01-01"), "MCP-Protocol-Version:"+header)
			wiretest.Equal(t, reply.json(http.StatusOK).Get("result", "protocolVersion"), `"2025-11-25"`)
			s.at(sitePolling, "Mcp-Session-Id: "+reply.Header.Get("Mcp-Session-Id")).works()
		}
	})
}

func TestHandlerCapsItsSessions(t *testing.T) {
	sessionTest(t, func(t *testing.T, s *site) {
		failed := s.at(sitePolling).call("initialize", `{}`)
		failed.fails(http.StatusOK, -32602, "")
		siteEqual(t, failed.Header.Get("Mcp-Session-Id"), "")
		synctest.Wait()

		first, second := s.join(sitePolling), s.join(siteBatches)
		refusal := s.at(sitePolling).call("initialize", siteOffer(sitePolling))
		refusal.fails(http.StatusServiceUnavailable, int(server.CodeOverloaded), "too many sessions")
		siteEqual(t, refusal.Header.Get("Retry-After")+refusal.Header.Get("Mcp-Session-Id"), "1")
		second.works()
		s.at(siteCurrent).works()
		first.do(http.MethodDelete, "").is(http.StatusOK, "")
		s.join(sitePolling).works()
	}, streamable.WithMaxSessions(2))
}

func TestHandlerExpiresOnlyIdleSessions(t *testing.T) {
	sessionTest(t, func(_ *testing.T, s *site) {
		idle, busy, listening := s.join(sitePolling), s.join(sitePolling), s.join(sitePolling)
		stream := listening.get()
		for range 2 {
			time.Sleep(siteIdle - time.Second)
			busy.works()
		}
		idle.gone()
		listening.works()
		stream.Body.Close()
		time.Sleep(siteIdle + time.Second)
		listening.gone()
	})
	sessionTest(t, func(_ *testing.T, s *site) {
		c := s.join(sitePolling)
		time.Sleep(100 * siteIdle)
		c.works()
	}, streamable.WithIdleTimeout(0))
}

func TestHandlerServesOrRefusesARequestThatMeetsTheExpiry(t *testing.T) {
	sessionTest(t, func(t *testing.T, s *site) {
		for range 30 {
			c := s.join(sitePolling)
			time.Sleep(time.Minute)
			if reply := c.work(siteJob{Seconds: 10, Say: "served"}); reply.StatusCode != http.StatusNotFound {
				siteSaid(t, reply.json(http.StatusOK), "served")
			}
		}
	}, streamable.WithIdleTimeout(time.Minute))
}

func TestHandlerEndsADeletedSessionAndAllItHolds(t *testing.T) {
	sessionTest(t, func(t *testing.T, s *site) {
		cleaned := make(chan error, 1)
		siteCheck(t, server.AddTool(s.Server, protocol.Tool{Name: "hold"}, func(_ context.Context, req *server.Request, _ struct{}) (string, error) {
			req.Session.OnClose(func(ctx context.Context) error { cleaned <- ctx.Err(); return nil })
			return "", nil
		}))
		siteAtEach(s, siteHasSessions, func(c *siteCaller) {
			c.call("tools/call", `{"name":"hold"}`).json(http.StatusOK)
			general, call := c.get(), c.work(siteJob{Steps: 1, Seconds: 60}).progress(1, 1)
			siteEqual(t, len(cleaned), 0)
			c.do(http.MethodDelete, "").is(http.StatusOK, "")
			c.gone()
			general.ends()
			call.ends()
			siteIs(t, s.outcome(), context.Canceled)
			siteCheck(t, <-cleaned)
		})
	})
}

func TestHandlerHidesASessionFromOtherPrincipals(t *testing.T) {
	sessionTest(t, func(_ *testing.T, s *site) {
		ann, anonymous := s.join(sitePolling, "X-User: ann"), s.join(sitePolling)
		ann.gone("X-User: bob")
		ann.gone("X-User:")
		anonymous.gone("X-User: ann")
		ann.works()
		anonymous.works()
	})
}

func TestHandlerSendsEachMessageOnTheStreamItBelongsTo(t *testing.T) {
	sessionTest(t, func(t *testing.T, s *site) {
		siteAtEach(s, siteHasSessions, func(c *siteCaller) {
			answer := func(stream *siteReply) {
				c.post(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"roots":[]}}`, stream.notice("roots/list").Get("id"))).accepted()
			}
			s.changed() // waits for the stream
			general := c.get()
			general.notice("notifications/tools/list_changed")
			first := c.work(siteJob{Steps: 1, Ask: true, Say: "first"})
			second := c.post(siteJob{Steps: 2, Ask: true, Say: "second"}.message(c.revision, 2))
			s.changed()
			answer(second.progress(1, 2))
			second.says("second")
			answer(first.progress(1, 1))
			first.says("first")
			general.notice("notifications/tools/list_changed")

			defer c.begin(siteJob{Steps: 1, Aside: true, Ask: true})()
			answer(general.progress(1, 1))
			for range 3 {
				siteCheck(t, s.outcome())
			}
			c.work(siteJob{Ask: true}, "Accept: application/json").json(http.StatusOK)
			siteEqual(t, s.outcome() != nil, true)

			newer := c.get()
			s.changed()
			general.ends()
			newer.notice("notifications/tools/list_changed")
		})
	})
}

func TestHandlerCancelsInASessionOnlyWhenTold(t *testing.T) {
	sessionTest(t, func(t *testing.T, s *site) {
		siteAtEach(s, siteHasSessions, func(c *siteCaller) {
			const cancellation = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
			c.begin(siteJob{Seconds: 60})()
			time.Sleep(time.Minute)
			siteCheck(t, s.outcome())

			call := c.work(siteJob{Steps: 1, Seconds: 60}).progress(1, 1)
			s.join(c.revision).post(cancellation).accepted()
			siteEqual(t, s.running(), true)
			c.post(cancellation).accepted()
			siteIs(t, s.outcome(), context.Canceled)
			call.ends()
			c.resume(call.lastID()).refused(http.StatusGone, "ended")
		})
	})
}

func TestHandlerDoesNotWaitForAGETStreamThatWasNeverOpened(t *testing.T) {
	sessionTest(t, func(t *testing.T, s *site) {
		c := s.join(sitePolling)
		c.work(siteJob{Steps: 100, Size: 10_000, Aside: true}).json(http.StatusOK)
		siteEqual(t, fmt.Sprint(s.outcome()), "the client has not opened its GET stream, and too much waits for it")
		c.get().progress(1, 20)
	})
}
