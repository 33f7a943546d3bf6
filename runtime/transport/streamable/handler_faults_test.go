package streamable_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/event"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport"
	"github.com/mcpmill/mcpmill/runtime/transport/streamable"
)

// siteCounting checks that progress counts up from 1, and passes each step on.
func siteCounting(t *testing.T, steps chan<- int) client.CallOption {
	last := 0
	return client.WithProgress(func(p *protocol.ProgressNotificationParams) {
		if last++; int(p.Progress) != last {
			t.Errorf("step %d is %v", last, p.Progress)
		}
		steps <- last
	})
}

func siteTransportFailed(t *testing.T, err error) {
	t.Helper()
	if _, ok := errors.AsType[*client.TransportError](err); !ok || errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v, want a failure of the transport", err)
	}
}

func siteNextEvent(t *testing.T, events iter.Seq2[event.Event, error]) func() event.Event {
	next, stop := iter.Pull2(events)
	t.Cleanup(stop)
	return func() event.Event {
		t.Helper()
		e, err, ok := next()
		siteCheck(t, err)
		siteEqual(t, ok, true)
		return e
	}
}

func TestHandlerFaultACutCallIsResumedInASessionAndElseCancelled(t *testing.T) {
	const total = 300
	siteInEachEra(t, func(t *testing.T, r protocol.Revision) {
		s, steps := newSiteOnLoopback(t), make(chan int, total)
		var seen atomic.Int64
		siteCheck(t, server.AddTool(s.Server, protocol.Tool{Name: "count"}, func(ctx context.Context, req *server.Request, _ struct{}) (_ string, err error) {
			defer func() { s.outcomes <- err }()
			for step := 1; step <= total && err == nil; step++ {
				if err = req.Progress(ctx, float64(step), 0, ""); step%100 != 0 {
					continue
				}
				for int(seen.Load()) < step-90 && ctx.Err() == nil { // the client is on the stream, with more on its way
					select {
					case <-steps:
						seen.Add(1)
					case <-ctx.Done():
					}
				}
				s.cut()
			}
			return "counted", err
		}))
		c := s.connect(r)
		text, err := client.CallToolAs[string](s.ctx, c, "count", nil, siteCounting(t, steps))
		if r.Traits().Handshake {
			siteCheck(t, err)
			siteEqual(t, text, "counted")
			siteEqual(t, int(seen.Load())+len(steps), total)
			siteEqual(t, len(s.outcomes), 1)
		} else {
			siteTransportFailed(t, err)
			siteEqual(t, siteAwait(s, s.outcomes) != nil, true)
		}
		s.recovers(c)
	})
}

func TestHandlerFaultNoChangeIsLostAcrossCutsInASession(t *testing.T) {
	s := newSiteOnLoopback(t)
	uris := make([]string, 30)
	for i := range uris {
		uris[i] = fmt.Sprint("note://", i)
	}
	sub, err := s.connect(sitePolling).Listen(s.ctx, protocol.SubscriptionFilter{ResourceSubscriptions: uris})
	siteCheck(t, err)
	next := siteNextEvent(t, sub.Events())
	for round := range slices.Chunk(uris, 10) {
		for i, uri := range round {
			if siteCheck(t, s.Publish(s.ctx, event.Event{Kind: event.ResourceUpdated, URI: uri})); i == 0 {
				siteEqual(t, next().URI, uri)
			} else if i == 5 {
				s.cut()
			}
		}
		for _, uri := range round[1:] {
			siteEqual(t, next().URI, uri)
		}
	}
}

func TestHandlerFaultAClientOutlivesARestart(t *testing.T) {
	for _, how := range []string{"crash", "shutdown"} {
		t.Run(how, func(t *testing.T) {
			siteInEachEra(t, func(t *testing.T, r protocol.Revision) {
				s := newSiteOnLoopback(t)
				c, steps, failed := s.connect(r), make(chan int, 1), make(chan error, 1)
				next := siteNextEvent(t, c.Follow(s.ctx, protocol.SubscriptionFilter{ToolsListChanged: true}))
				siteEqual(t, next().Kind, client.StreamOpened)
				go func() {
					_, err := c.CallTool(s.ctx, "work", siteJob{Steps: 1, Seconds: 3600}, siteCounting(t, steps))
					failed <- err
				}()
				siteAwait(s, steps)

				old := s.handler.Load()
				if how == "crash" {
					s.handler.Store(nil)
					s.cut()
				}
				siteCheck(t, old.Shutdown(s.ctx))
				s.start()
				siteTransportFailed(t, siteAwait(s, failed))
				siteEqual(t, next().Kind, client.StreamOpened)
				siteCheck(t, s.Publish(s.ctx, event.Event{Kind: event.ToolsChanged}))
				siteEqual(t, next().Kind, event.ToolsChanged)
				s.recovers(c)
				siteEqual(t, len(s.outcomes), 0) // the call was not sent again
			})
		})
	}
}

// A siteStaller does not read the streams of its calls until it is released.
type siteStaller struct {
	http.Transport
	released chan struct{}
}

func (s *siteStaller) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := s.Transport.RoundTrip(r)
	if err == nil && r.Method == http.MethodPost && response.Header.Get("Content-Type") == "text/event-stream" {
		<-s.released
	}
	return response, err
}

func TestHandlerFaultAStalledReaderIsDroppedAndResumesInASession(t *testing.T) {
	siteInEachEra(t, func(t *testing.T, r protocol.Revision) {
		s, staller := newSiteOnLoopback(t, streamable.WithStallTimeout(300*time.Millisecond)), &siteStaller{released: make(chan struct{})}
		t.Cleanup(staller.CloseIdleConnections)
		c, other := s.connect(r, streamable.WithHTTPClient(&http.Client{Transport: staller})), s.connect(r)
		job := siteJob{Steps: 200, Size: 16 << 10}
		steps, ended := make(chan int, job.Steps), make(chan error, 1)
		go func() {
			_, err := c.CallTool(s.ctx, "work", job, siteCounting(t, steps))
			ended <- err
		}()
		siteCheck(t, other.Ping(s.ctx))
		siteAwait(s, s.dropped)
		close(staller.released)
		if err, outcome := siteAwait(s, ended), siteAwait(s, s.outcomes); r.Traits().Handshake {
			siteCheck(t, errors.Join(err, outcome))
			siteEqual(t, len(steps), job.Steps)
		} else {
			siteTransportFailed(t, err)
			siteEqual(t, outcome != nil, true)
		}
	})
}

func TestHandlerFaultAThousandOpenStreamsAreAllServedAndAllEnd(t *testing.T) {
	s := newSiteOnLoopback(t)
	pool := &http.Transport{}
	t.Cleanup(pool.CloseIdleConnections)
	var streams []func() (event.Event, error, bool)
	for i := range 1000 {
		c := s.connect([]protocol.Revision{sitePolling, siteCurrent}[i%2], streamable.WithHTTPClient(&http.Client{Transport: pool}))
		sub, err := c.Listen(s.ctx, protocol.SubscriptionFilter{ToolsListChanged: true})
		siteCheck(t, err)
		next, stop := iter.Pull2(sub.Events())
		defer stop()
		streams = append(streams, next)
	}
	siteCheck(t, s.Publish(s.ctx, event.Event{Kind: event.ToolsChanged}))
	for _, next := range streams {
		e, err, _ := next()
		siteCheck(t, err)
		siteEqual(t, e.Kind, event.ToolsChanged)
	}
	siteCheck(t, s.handler.Load().Shutdown(s.ctx))
	for i, next := range streams {
		if _, err, more := next(); i%2 == 0 {
			siteIs(t, err, transport.ErrSessionExpired)
		} else {
			siteEqual(t, more, false)
		}
	}
}
