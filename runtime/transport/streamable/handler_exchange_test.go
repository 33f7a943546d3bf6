package streamable_test

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport/streamable"
)

func TestHandlerCancelsACallWhoseResponseIsClosed(t *testing.T) {
	siteTest(t, func(t *testing.T, s *site) {
		c := s.at(siteCurrent)
		hangUp := c.begin(siteJob{Seconds: 60})
		hangUp()
		siteIs(t, s.outcome(), context.Canceled)

		c.work(siteJob{Steps: 1, Seconds: 60}).progress(1, 1).Body.Close()
		siteIs(t, s.outcome(), context.Canceled)
	})
}

func TestHandlerKeepsSessionlessRequestsWithOneIDApart(t *testing.T) {
	siteTest(t, func(_ *testing.T, s *site) {
		c := s.at(siteCurrent)
		first, second := c.work(siteJob{Steps: 1, Seconds: 2, Say: "first"}), c.work(siteJob{Steps: 2, Seconds: 1, Say: "second"})
		c.post(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`).accepted()
		first.progress(1, 1).says("first")
		second.progress(1, 2).says("second")
	})
}

func TestHandlerLimitsSessionlessRequestsTogether(t *testing.T) {
	siteTestWith(t, []server.Option{server.WithLimits(server.Limits{Requests: 1, Subscriptions: 1})}, func(t *testing.T, s *site) {
		c := s.at(siteCurrent)
		listen := c.listen()
		c.call("subscriptions/listen", `{"notifications":{}}`).fails(http.StatusServiceUnavailable, int(server.CodeOverloaded), "")
		call := c.work(siteJob{Steps: 1, Seconds: 60})
		reply := c.work(siteJob{})
		reply.fails(http.StatusServiceUnavailable, int(server.CodeOverloaded), "")
		siteEqual(t, reply.Header.Get("Retry-After"), "1")

		listen.Body.Close()
		call.Body.Close()
		siteIs(t, s.outcome(), context.Canceled)
		c.listen()
	})
}

func TestHandlerHoldsAListenStreamUntilTheServerEndsIt(t *testing.T) {
	siteTest(t, func(t *testing.T, s *site) {
		streams := []*siteReply{s.at(siteCurrent).listen(), s.at(siteCurrent).listen()}
		s.at(siteCurrent).work(siteJob{Steps: 1}).progress(1, 1).says("")
		s.changed()
		s.EndSubscriptions()
		for _, stream := range streams {
			wiretest.Equal(t, stream.notice("notifications/tools/list_changed").Get("params", "_meta"), `{"io.modelcontextprotocol/subscriptionId":1}`)
			stream.completes()
		}
	})
}

// completes checks that a listen stream ends with its final result.
func (r *siteReply) completes() {
	r.t.Helper()
	wiretest.Equal(r.t, r.next().Get("result", "resultType"), `"complete"`)
	r.ends()
}

func TestHandlerKeepsEveryQuietStreamAlive(t *testing.T) {
	const quiet = 100 * time.Second // longer than a stall
	test := func(comments int) func(*testing.T, *site) {
		return func(t *testing.T, s *site) {
			siteAtEach(s, nil, func(c *siteCaller) {
				changes := c.get()
				if c.session == "" {
					changes = c.listen()
				} else {
					s.changed()
					changes.notice("notifications/tools/list_changed")
				}
				call := c.work(siteJob{Steps: 1, Seconds: int(quiet.Seconds())})
				call.progress(1, 1).says("")
				s.changed()
				changes.notice("notifications/tools/list_changed")
				siteEqual(t, [2]int{call.comments(), changes.comments()}, [2]int{comments, comments})
			})
		}
	}
	siteTest(t, test(int(quiet/siteKeepAlive)))
	siteTest(t, test(1), streamable.WithKeepAlive(time.Minute))
	siteTest(t, test(0), streamable.WithKeepAlive(0))
}

func TestHandlerBehindMiddlewareThatHidesFlush(t *testing.T) {
	siteTest(t, func(_ *testing.T, s *site) {
		s.wrap = func(w http.ResponseWriter) http.ResponseWriter { return struct{ http.ResponseWriter }{w} }
		siteAtEach(s, nil, func(c *siteCaller) { c.work(siteJob{Steps: 2, Say: "whole"}).progress(1, 2).says("whole") })
		s.at(siteCurrent).call("subscriptions/listen", `{"notifications":{}}`).refused(http.StatusInternalServerError, "Flush")
		s.join(sitePolling).get().refused(http.StatusInternalServerError, "Flush")
	})
}

func TestHandlerShutdownEndsStreamsAndGivesCallsTheGracePeriod(t *testing.T) {
	siteTest(t, func(t *testing.T, s *site) {
		c, old := s.at(siteCurrent), s.join(sitePolling)
		listen, general := c.listen(), old.get()
		quick, slow := siteJob{Steps: 1, Seconds: 1, Say: "in time"}, siteJob{Steps: 1, Seconds: 60}
		finishing, cut := []*siteReply{c.work(quick), old.work(quick)}, []*siteReply{c.work(slow), s.join(sitePolling).work(slow)}
		start := time.Now()
		siteCheck(t, s.handler.Shutdown(t.Context()))
		siteEqual(t, time.Since(start), siteGrace)

		listen.completes()
		general.ends()
		for i := range finishing {
			finishing[i].progress(1, 1).says("in time")
			cut[i].progress(1, 1).ends()
		}
		c.work(siteJob{}).fails(http.StatusServiceUnavailable, int(server.CodeOverloaded), "shutting down")
		old.call("ping", `{}`).refused(http.StatusNotFound, "ended")
		s.at(sitePolling).call("initialize", siteOffer(sitePolling)).fails(http.StatusServiceUnavailable, int(server.CodeOverloaded), "shutting down")
	})
}

func TestHandlerShutdownReturnsWhenItsContextEnds(t *testing.T) {
	siteTest(t, func(t *testing.T, s *site) {
		ctx, cancel := context.WithTimeout(t.Context(), siteGrace/2)
		defer cancel()
		ended := make(chan error)
		time.AfterFunc(time.Millisecond, func() { ended <- s.handler.Shutdown(ctx) })
		s.at(siteCurrent).work(siteJob{Seconds: 60}).refused(http.StatusInternalServerError, "may have run")
		siteIs(t, <-ended, context.DeadlineExceeded)
	})
}

func TestHandlerLetsItsHTTPServerShutDown(t *testing.T) {
	siteTest(t, func(t *testing.T, s *site) {
		c, old := s.at(siteCurrent), s.join(sitePolling)
		job := siteJob{Steps: 1, Seconds: 60, Say: "unhurried"}
		listen, general, older := c.listen(), old.get(), s.join(siteBatches).get()
		calls := []*siteReply{c.work(job), old.work(job)}
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		siteCheck(t, s.http.Shutdown(ctx))

		listen.completes()
		general.event()
		siteEqual(t, general.event().HasRetry, true)
		general.ends()
		older.ends()
		for _, call := range calls {
			call.progress(1, 1).says("unhurried")
		}
	})
}

func TestHandlerServeMountsAtMCPAndEndsGracefully(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := wiretest.NewNetwork(t)
		s := &site{siteServer: newSiteServer(t), t: t, client: network.Client()}
		ctx, stop := context.WithCancel(t.Context())
		served := make(chan error)
		go func() { served <- streamable.NewHandler(s.Server).Serve(ctx, network) }()
		c := s.at(siteCurrent)
		listen, general, call := c.listen(), s.join(sitePolling).get(), c.work(siteJob{Steps: 1, Seconds: 1, Say: "in time"})
		elsewhere := c.job(siteJob{})
		elsewhere.URL.Path = "/"
		siteEqual(t, c.send(elsewhere).StatusCode, http.StatusNotFound)
		stop()
		siteCheck(t, <-served)
		listen.completes()
		general.ends()
		call.progress(1, 1).says("in time")

		siteEqual(t, streamable.NewHandler(s.Server).Serve(t.Context(), network) != nil, true) // the listener is closed
	})
}
