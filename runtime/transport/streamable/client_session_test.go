package streamable_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport"
	"github.com/mcpmill/mcpmill/runtime/transport/streamable"
)

func TestClientResumesACallWithoutLosingOrRepeatingAnything(t *testing.T) {
	remoteAtEach(t, func(t *testing.T, r *remote, revision protocol.Revision) {
		const steps = 20
		srv := remoteServer(t)
		remoteTool(t, srv, "count", func(ctx context.Context, req *server.Request) (string, error) {
			for i := 1.0; i <= steps; i++ {
				remoteOK(t, req.Progress(ctx, i, steps, ""))
				time.Sleep(70 * time.Millisecond)
				r.Cut()
			}
			return "counted", nil
		})
		r.host(srv)
		last := 0.0
		remoteSays(t, r.connect(revision), "count", "counted", client.WithProgress(func(p *protocol.ProgressNotificationParams) {
			last++
			remoteEqual(t, p.Progress, last)
		}))
		remoteEqual(t, last, steps)
		remoteEqual(t, len(r.seen("tools/call")), 1)
	}, protocol.V20250326, protocol.V20251125)
}

func TestClientPollsWhenAndForAsLongAsTheServerAsks(t *testing.T) {
	remoteTest(t, "ten times", func(t *testing.T, r *remote) {
		srv := remoteServer(t)
		remoteTool(t, srv, "slow", func(ctx context.Context, _ *server.Request) (string, error) {
			for range 10 {
				streamable.Disconnect(ctx, 2*time.Second)
				time.Sleep(2*time.Second + time.Millisecond)
			}
			streamable.Disconnect(ctx, 7*time.Second)
			return "done", nil
		})
		r.host(srv)
		c, start := r.connect(protocol.V20251125), time.Now()
		remoteSays(t, c, "slow", "done")
		remoteEqual(t, time.Since(start), 27*time.Second+10*time.Millisecond)
		remoteEqual(t, len(r.seen("GET")), 1+11)
	})
}

func TestClientStopsResumingWhenThatCannotHelp(t *testing.T) {
	for name, c := range map[string]struct {
		answer           func(http.ResponseWriter, visit)
		status, attempts int
	}{
		"gone":        {answering(410, "", ""), 410, 1},
		"unavailable": {answering(503, "", ""), 503, 6},
		"no progress": {answeringEvents("id: 7\nretry: 0\ndata:\n\n"), 0, 6},
	} {
		remoteTest(t, name, func(t *testing.T, r *remote) {
			r.host(remoteServer(t))
			connected := r.connect(protocol.V20251125)
			r.play("tools/call", answeringEvents("id: 7\ndata:\n\n: tick\n\nid: 8\ndata: {"))
			r.play("GET", c.answer)
			_, err := remoteCall(t.Context(), connected, "hello")
			remoteFails(t, err, c.status, "could not be resumed")
			remoteEqual(t, len(r.seen("GET")), 1+c.attempts)
			for _, v := range r.seen("GET")[1:] {
				remoteEqual(t, v.Header.Get("Last-Event-ID"), "7")
			}
		})
	}
	remoteTest(t, "not in the revision", func(t *testing.T, r *remote) {
		r.host(remoteServer(t))
		r.play("tools/call", thenCut(answeringEvents("id: 7\ndata:\n\n")))
		_, err := remoteCall(t.Context(), r.connect(protocol.Latest()), "hello")
		remoteFails(t, err, 0, "stream was cut")
		r.saw("server/discover tools/call")
	})
}

func TestClientStartsANewSessionAfterARestart(t *testing.T) {
	remoteTest(t, "found by a call", func(t *testing.T, r *remote) {
		r.host(remoteServer(t))
		c := r.connect(protocol.V20251125)
		r.host(remoteServer(t))
		_, err := remoteCall(t.Context(), c, "hello")
		remoteFails(t, err, 404, "expired")
		remoteIs(t, err, transport.ErrSessionExpired)
		remoteSays(t, c, "hello", "hello")
		r.saw("initialize notifications/initialized GET tools/call initialize notifications/initialized GET tools/call")
	})
	remoteTest(t, "found by the stream", func(t *testing.T, r *remote) {
		r.host(remoteServer(t))
		c := r.connect(protocol.V20251125)
		next := remoteListen(t, c)
		r.host(remoteServer(t))
		r.Cut()
		err := next()
		remoteIs(t, err, client.ErrStreamLost)
		remoteIs(t, err, transport.ErrSessionExpired)
		synctest.Wait()
		remoteSays(t, c, "hello", "hello")
	})
}

func TestClientListensAcrossACutOrSaysThatItCannot(t *testing.T) {
	remoteTest(t, "resumed", func(t *testing.T, r *remote) {
		srv := remoteServer(t)
		r.host(srv)
		next := remoteListen(t, r.connect(protocol.V20251125))
		for range 10 { // as a proxy ends a quiet stream
			time.Sleep(time.Minute)
			r.Cut()
		}
		remoteChange(t, srv)
		remoteOK(t, next())
	})
	remoteAtEach(t, func(t *testing.T, r *remote, revision protocol.Revision) { // no event id to resume from
		srv := remoteServer(t)
		r.host(srv)
		c := r.connect(revision)
		next := remoteListen(t, c)
		synctest.Wait()
		r.Cut()
		remoteIs(t, next(), client.ErrStreamLost)
		synctest.Wait()
		next = remoteListen(t, c)
		remoteChange(t, srv)
		remoteOK(t, next())
	}, protocol.V20250618, protocol.Latest())
	remoteTest(t, "lost for long", func(t *testing.T, r *remote) {
		srv := remoteServer(t)
		r.host(srv)
		c, healthy := r.connect(protocol.V20251125), r.handler
		next := remoteListen(t, c)
		r.play("GET", answering(502, "", ""))
		r.Cut()
		remoteFails(t, next(), 502, "the stream was lost")
		time.Sleep(time.Hour / 4)
		remoteEqual(t, len(r.seen("GET")), 1+6)

		r.use(healthy)
		remoteSays(t, c, "hello", "hello")
		synctest.Wait()
		remoteEqual(t, len(r.seen("GET")), 1+6+1)
		next = remoteListen(t, c)
		remoteChange(t, srv)
		remoteOK(t, next())
	})
}

func TestClientWorksWithoutTheServersOwnStream(t *testing.T) {
	wanted := protocol.SubscriptionFilter{ToolsListChanged: true}
	for _, status := range []int{405, 404, 400, 200, 501} {
		remoteTest(t, fmt.Sprint(status), func(t *testing.T, r *remote) {
			r.host(remoteServer(t))
			r.play("GET", answering(status, "text/html", "no"))
			c := r.connect(protocol.V20251125)
			sub, err := c.Listen(t.Context(), wanted)
			remoteOK(t, err)
			defer sub.Close()
			remoteEqual(t, sub.Filter().ToolsListChanged, false)
			time.Sleep(time.Minute)
			remoteSays(t, c, "hello", "hello")
			r.saw("initialize notifications/initialized GET tools/call")
		})
	}
	remoteTest(t, "403", func(t *testing.T, r *remote) {
		r.host(remoteServer(t))
		r.play("GET", answering(403, "", ""))
		c := r.connect(protocol.V20251125)
		_, err := c.Listen(t.Context(), wanted)
		remoteFails(t, err, 403, "the server's own stream")
		remoteSays(t, c, "hello", "hello")
	})
}

func TestClientPutsUpWithAServerThatHoldsResponsesBack(t *testing.T) {
	remoteTest(t, "GET and DELETE", func(t *testing.T, r *remote) {
		r.host(remoteServer(t))
		r.play("DELETE", func(_ http.ResponseWriter, v visit) { <-v.Context().Done() })
		r.play("GET", func(w http.ResponseWriter, v visit) {
			time.Sleep(time.Minute)
			answeringEvents(strings.Repeat(`data: {"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`+"\n\n", 2))(w, v)
		})
		start := time.Now()
		c := r.connect(protocol.V20251125)
		remoteEqual(t, time.Since(start), time.Second)
		remoteOK(t, remoteListen(t, c)())
		start = time.Now()
		remoteOK(t, c.Close())
		remoteEqual(t, time.Since(start), 2*time.Second)
	})
}
