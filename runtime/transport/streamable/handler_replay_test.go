package streamable_test

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/transport/streamable"
)

func TestHandlerResumesAStreamAfterAnyOfItsEvents(t *testing.T) {
	sessionTest(t, func(t *testing.T, s *site) {
		siteAtEach(s, siteHasSessions, func(c *siteCaller) {
			general := c.get()
			s.changed()
			general.notice("notifications/tools/list_changed")
			call := c.work(siteJob{Steps: 3, Seconds: 60, Say: "mine"}).progress(1, 3)
			other := c.post(siteJob{Steps: 5, Say: "other"}.message(c.revision, 2)).progress(1, 5)
			s.network.Cut()
			s.changed()
			time.Sleep(2 * time.Minute)

			ids := slices.Concat(general.ids, call.ids, other.ids)
			for missed, id := range slices.Backward(call.ids) {
				missed = len(call.ids) - 1 - missed
				again := c.resume(id)
				again.progress(4-missed, 3).says("mine")
				if c.revision.Traits().StreamPolling {
					ids = append(ids, again.ids[0])
				}
			}
			if slices.Sort(ids); ids[0] == "" || len(slices.Compact(slices.Clone(ids))) != len(ids) {
				t.Errorf("the ids are not unique: %q", ids)
			}
			again := c.resume(general.lastID())
			again.notice("notifications/tools/list_changed")
			c.do(http.MethodDelete, "")
			again.ends()
		})
	})
}

func TestHandlerMovesARunningStreamToTheResponseThatResumesIt(t *testing.T) {
	sessionTest(t, func(_ *testing.T, s *site) {
		c := s.join(sitePolling)
		call := c.work(siteJob{Steps: 1, Seconds: 60, Say: "once"}).progress(1, 1)
		c.resume(call.lastID()).says("once")
		call.ends()
	})
}

func TestHandlerPrimesAndPollsOnlyWhereClientsExpectIt(t *testing.T) {
	sessionTest(t, func(t *testing.T, s *site) {
		siteAtEach(s, func(traits protocol.Traits) bool { return !traits.StreamPolling }, func(c *siteCaller) {
			siteEqual(t, len(c.work(siteJob{Steps: 1}).event().Data) > 0, true)
			siteCheck(t, s.outcome())
			c.work(siteJob{Poll: true}).json(http.StatusOK)
			siteEqual(t, s.outcome() != nil, true)
		})
		c := s.join(sitePolling)
		for _, stream := range []*siteReply{c.get(), c.work(siteJob{Steps: 1})} {
			first := stream.event()
			siteEqual(t, first.ID != "" && len(first.Data) == 0, true)
		}
		call := c.work(siteJob{Poll: true, Steps: 2, Seconds: 60, Say: "polled"})
		call.event()
		siteEqual(t, call.event().Retry, 250*time.Millisecond)
		call.ends()
		c.resume(call.lastID()).progress(1, 2).says("polled")
	})
}

func TestHandlerRefusesToResumeFromAnIDItNeverGave(t *testing.T) {
	sessionTest(t, func(_ *testing.T, s *site) {
		c := s.join(sitePolling)
		call := c.work(siteJob{Steps: 2}).progress(1, 1)
		for _, id := range []string{"x", "-", "1--1", "99-0", call.lastID() + "00", call.lastID() + "x", "1-99999999999999999999"} {
			c.resume(id).refused(http.StatusGone, "Last-Event-ID")
		}
		s.join(sitePolling).resume(call.lastID()).refused(http.StatusGone, "Last-Event-ID")
	})
}

func TestHandlerEvictsTheOldestEventsAndNeverResumesOverAGap(t *testing.T) {
	siteTest(t, func(_ *testing.T, s *site) {
		first, second := s.join(sitePolling), s.join(sitePolling)
		long := first.work(siteJob{Steps: 20, Size: 10_000}).progress(1, 20)
		long.says("")
		first.resume(long.ids[5]).refused(http.StatusGone, "no longer kept")
		first.resume(long.ids[15]).progress(16, 20).says("")

		second.work(siteJob{Steps: 8, Size: 10_000}).progress(1, 8).says("")
		first.resume(long.ids[15]).refused(http.StatusGone, "no longer kept")
		second.do(http.MethodDelete, "") // gives its room back
		synctest.Wait()
		first.work(siteJob{Steps: 5, Size: 10_000}).progress(1, 5).says("")
		first.resume(long.ids[19]).progress(20, 20).says("")
	}, streamable.WithReplayBuffer(100_000))
}

func TestHandlerHoldsASenderBackWhileItsClientIsAway(t *testing.T) {
	sessionTest(t, func(t *testing.T, s *site) {
		c := s.join(sitePolling)
		job := siteJob{Poll: true, Steps: 100, Size: 10_000, Say: "all"}
		call := c.work(job)
		call.event()
		time.Sleep(time.Minute)
		siteEqual(t, s.running(), true)
		c.resume(call.lastID()).progress(1, 100).says("all")
		siteCheck(t, s.outcome())

		c.work(job).ends()
		siteEqual(t, s.running(), true)
		c.post(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`).accepted()
		siteIs(t, s.outcome(), context.Canceled)

		c.work(job).ends()
		time.Sleep(siteIdle)
		siteEqual(t, s.outcome() != nil, true)
	}, streamable.WithReplayBuffer(0))
}
