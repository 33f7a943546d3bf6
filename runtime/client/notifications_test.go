package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/server"
)

func reportProgress(peer *script, request wiretest.Message, step int) {
	peer.notify("notifications/progress", fmt.Sprintf(`{"progressToken":%s,"progress":%d}`, request.Get("params", "_meta", "progressToken"), step))
}

func numbers(n int) (all []string) {
	for i := range n {
		all = append(all, strconv.Itoa(i+1))
	}
	return all
}

func TestProgressAndLogsArriveInOrderBeforeTheCallReturns(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		const steps = 200
		srv := newServer()
		addTool(t, srv, "t", func(ctx context.Context, req *server.Request) (_ string, err error) {
			for i := 1; i <= steps; i++ {
				err = errors.Join(err, req.Progress(ctx, float64(i), steps, ""), req.Log(ctx, protocol.LoggingLevelInfo, "", i))
			}
			return "", err
		})
		var progress, logs journal
		c := connect(t, srv, r, client.WithLogging(protocol.LoggingLevelInfo, func(_ context.Context, m *protocol.LoggingMessageNotificationParams) {
			time.Sleep(2 * time.Millisecond)
			logs.add(string(m.Data))
		}))
		for _, pause := range []time.Duration{0, time.Second} {
			progress.lines, logs.lines = nil, nil
			must(c.CallTool(t.Context(), "t", nil, client.WithProgress(func(p *protocol.ProgressNotificationParams) {
				time.Sleep(pause)
				progress.add(fmt.Sprint(p.Progress))
			})))(t)
			equal(t, progress.all(), numbers(steps))
			equal(t, logs.all(), numbers(steps))
		}
	})
}

func TestTheLogLevelHoldsInBothEras(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		srv := newServer()
		addTool(t, srv, "t", func(ctx context.Context, req *server.Request) (_ string, err error) {
			for _, level := range []protocol.LoggingLevel{"debug", "info", "error"} {
				err = errors.Join(err, req.Log(ctx, level, "", ""))
			}
			return "", err
		})
		var levels journal
		c := connect(t, srv, r, client.WithLogging("error", func(_ context.Context, m *protocol.LoggingMessageNotificationParams) { levels.add(string(m.Level)) }))
		must(c.CallTool(t.Context(), "t", nil))(t)
		check(t, c.SetLogLevel(t.Context(), "debug"))
		wantText(t, c.SetLogLevel(t.Context(), "loud"), "loud")
		must(c.CallTool(t.Context(), "t", nil))(t)
		equal(t, levels.all(), []string{"error", "debug", "info", "error"})
	})
}

func TestProgressGoesToTheCallWithItsToken(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		var seen journal
		record := func(name string) client.CallOption {
			return client.WithProgress(func(p *protocol.ProgressNotificationParams) { seen.add(fmt.Sprint(name, p.Progress)) })
		}
		c, peer := scripted(t, r, client.WithNotificationHandler(protocol.NotificationsProgress, func(_ context.Context, p *protocol.ProgressNotificationParams) {
			seen.add(fmt.Sprint("nobody", p.Progress))
		}))
		inMeta := client.WithMeta(protocol.Meta{"progressToken": *raw(`"k"`)})
		a, first := callTool(t.Context(), c, record("a"), inMeta), peer.expect("tools/call")
		b, second := callTool(t.Context(), c, record("b")), peer.expect("tools/call")
		wiretest.Equal(t, first.Get("params", "_meta", "progressToken"), `"k"`)
		wantText(t, failure(c.CallTool(t.Context(), "t", nil, inMeta)), "in use")

		reportProgress(peer, second, 1)
		peer.reply(second, `{}`)
		must(b())(t)
		reportProgress(peer, first, 2)
		peer.reply(first, `{}`)
		must(a())(t)
		reportProgress(peer, first, 3)
		synctest.Wait()
		equal(t, seen.all(), []string{"b1", "a2", "nobody3"})
	})
}

func TestAStuckCallbackHoldsUpNoReplyAndKeepsFewMessages(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		const flood = 10_000
		var logged journal
		var progress, logs atomic.Int32
		gate := make(chan struct{})
		c, peer := scripted(t, current, logged.asLog(), client.WithLogging("info", func(context.Context, *protocol.LoggingMessageNotificationParams) {
			<-gate
			logs.Add(1)
		}))
		stuck := callTool(t.Context(), c, client.WithProgress(func(*protocol.ProgressNotificationParams) {
			<-gate
			progress.Add(1)
		}))
		request := peer.expect("tools/call")
		for i := range flood {
			reportProgress(peer, request, i)
			peer.notify("notifications/message", `{"level":"info","data":1}`)
		}
		peer.reply(request, `{}`)
		peer.works(c)
		close(gate)
		must(stuck())(t)
		synctest.Wait()
		equal(t, []int32{progress.Load(), logs.Load()}, []int32{4096, 4096})
		equal(t, len(logged.all()), 2)
	})
}

func TestABurstIsNotLostToAQuickCallback(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		c, peer := scripted(t, current)
		var seen journal
		done := callTool(t.Context(), c, client.WithProgress(func(p *protocol.ProgressNotificationParams) {
			time.Sleep(time.Microsecond)
			seen.add(fmt.Sprint(p.Progress))
		}))
		request := peer.expect("tools/call")
		for i := range 10_000 {
			reportProgress(peer, request, i+1)
		}
		peer.reply(request, `{}`)
		must(done())(t)
		equal(t, slices.Equal(seen.all(), numbers(10_000)), true)
	})
}

func TestACancelledCallDoesNotWaitForItsCallback(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		c, peer := scripted(t, current)
		ctx, cancel := context.WithCancel(t.Context())
		var calls atomic.Int32
		gate := make(chan struct{})
		done := callTool(ctx, c, client.WithProgress(func(*protocol.ProgressNotificationParams) {
			calls.Add(1)
			<-gate
		}))
		request := peer.expect("tools/call")
		reportProgress(peer, request, 1)
		reportProgress(peer, request, 2)
		synctest.Wait()
		cancel()
		wantIs(t, failure(done()), context.Canceled)
		close(gate)
		synctest.Wait()
		equal(t, calls.Load(), 1)
	})
}

func TestNotificationHandlersRunInOrderAndSurviveFaults(t *testing.T) {
	type number struct {
		N int `json:"n"`
	}
	atEach(t, func(t *testing.T, r protocol.Revision) {
		var seen, logged journal
		_, peer := scripted(t, r, logged.asLog(),
			client.WithNotificationHandler(protocol.NewNotification[number]("x/n"), func(_ context.Context, p *number) { seen.add(strconv.Itoa(6 / p.N)) }),
			client.WithDefaultNotificationHandler(func(_ context.Context, method string, params json.RawMessage) { seen.add(method + string(params)) }))
		for _, params := range []string{`{"n":1}`, `{"n":0}`, `{"n":"two"}`, `{"n":3}`} {
			peer.notify("x/n", params)
		}
		peer.notify("notifications/tools/list_changed", `null`)
		peer.ExpectNothing()
		equal(t, seen.all(), []string{"6", "2", "notifications/tools/list_changed{}"})
		wantText(t, logged.all(), "divide by zero")
		wantText(t, logged.all(), "/n")
	})
}

func TestALogHandlerCanCallAndCloseTheClient(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		clients, outcome := make(chan *client.Client, 1), make(chan error)
		c, peer := scripted(t, current, client.WithLogging("info", func(ctx context.Context, _ *protocol.LoggingMessageNotificationParams) {
			c := <-clients
			outcome <- errors.Join(failure(c.CallTool(ctx, "t", nil)), c.Close())
		}))
		clients <- c
		peer.notify("notifications/message", `{"level":"info","data":1}`)
		request := peer.expect("tools/call")
		peer.notify("notifications/message", `{"level":"info","data":2}`)
		peer.reply(request, `{}`)
		check(t, <-outcome)
	})
}
