package streamable_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/mcpmill/mcpmill/runtime/transport/streamable"
)

func TestHandlerChecksHostAndOrigin(t *testing.T) {
	hosts, origins := streamable.WithAllowedHosts, streamable.WithAllowedOrigins
	for name, test := range map[string]struct {
		options         []streamable.HandlerOption
		public          bool     // the server does not listen on loopback
		admits, refuses []string // a host, and perhaps an origin
	}{
		"on loopback": {
			admits: []string{"localhost:8080", "127.0.0.1", "[::1]:80", "App.Localhost", "localhost:8080 http://localhost:8080", "localhost http://127.0.0.1:6274"},
			refuses: []string{"a.test", "localhost.a.test", "127.0.0.1.a.test", "a.test http://a.test", "localhost http://a.test",
				"localhost null", "localhost http://localhost.a.test", "localhost http://localhost@a.test"},
		},
		"in public": {public: true, admits: []string{"a.test"}, refuses: []string{"a.test http://a.test", "a.test http://localhost"}},
		"with hosts": {
			options: []streamable.HandlerOption{hosts("a.test", "b.test:8443")}, public: true,
			admits:  []string{"A.test", "a.test:444", "b.test:8443", "localhost", "a.test https://a.test"},
			refuses: []string{"b.test", "sub.a.test", "a.test https://b.test:8443", "a.test https://a.test:444"},
		},
		"with any host": {options: []streamable.HandlerOption{hosts("*")}, admits: []string{"a.test"}, refuses: []string{"a.test http://a.test"}},
		"with origins": {
			options: []streamable.HandlerOption{origins("https://app.test/")},
			admits:  []string{"localhost https://app.test"},
			refuses: []string{"localhost http://app.test", "localhost https://app.test:444", "a.test https://app.test"},
		},
		"with any origin": {options: []streamable.HandlerOption{origins("*")}, admits: []string{"localhost https://a.test"}, refuses: []string{"a.test"}},
	} {
		t.Run(name, func(t *testing.T) {
			siteTest(t, func(t *testing.T, s *site) {
				if test.public {
					s.network.Address = &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)}
				}
				headers := func(pair string) []string {
					t.Log(pair)
					host, _, _ := strings.Cut(pair, " ")
					return []string{"Host: " + host, "Origin:" + pair[len(host):]}
				}
				c, old := s.at(siteCurrent), s.join(sitePolling)
				for _, pair := range test.refuses {
					c.work(siteJob{}, headers(pair)...).refused(http.StatusForbidden, "allowed")
					for _, method := range []string{http.MethodGet, http.MethodDelete, http.MethodOptions} {
						reply := old.do(method, "", headers(pair)...)
						reply.refused(http.StatusForbidden, "allowed")
						siteEqual(t, reply.Header.Get("Access-Control-Allow-Origin"), "")
					}
				}
				for _, pair := range test.admits {
					c.works(headers(pair)...)
					old.works(headers(pair)...)
				}
			}, test.options...)
		})
	}
}

func TestHandlerAnswersCORSOnlyForListedOrigins(t *testing.T) {
	siteTest(t, func(t *testing.T, s *site) {
		c := s.at(sitePolling, "Origin: https://app.test")
		preflight := c.do(http.MethodOptions, "", "Access-Control-Request-Method: POST", "Access-Control-Request-Headers: content-type,mcp-param-region")
		preflight.is(http.StatusNoContent, "")
		siteEqual(t, preflight.Header.Get("Access-Control-Allow-Methods"), "GET, POST, DELETE")
		siteEqual(t, preflight.Header.Get("Access-Control-Allow-Headers"), "content-type,mcp-param-region")
		for _, reply := range []*siteReply{preflight, c.call("initialize", siteOffer(sitePolling)), c.call("ping", `{}`, "Mcp-Session-Id: ended")} {
			siteEqual(t, reply.Header.Get("Access-Control-Allow-Origin"), "https://app.test")
			siteEqual(t, reply.Header.Get("Vary"), "Origin")
			siteEqual(t, strings.Contains(reply.Header.Get("Access-Control-Expose-Headers"), "Mcp-Session-Id"), true)
		}
		siteEqual(t, c.do(http.MethodOptions, "", "Origin: http://localhost:1").Header.Get("Access-Control-Allow-Origin"), "")
	}, streamable.WithAllowedOrigins("https://app.test"))
}

func TestHandlerLimitsTheBodyWhetherOrNotItsLengthIsGiven(t *testing.T) {
	const limit = 300_000
	siteTest(t, func(t *testing.T, s *site) {
		for _, c := range []*siteCaller{s.at(siteCurrent, "Mcp-Method: tools/call", "Mcp-Name: work"), s.join(sitePolling)} {
			for _, chunked := range []bool{false, true} {
				post := func(size int) *siteReply {
					message := siteJob{Say: "fits"}.message(c.revision, 1)
					request := c.request(http.MethodPost, strings.Repeat(" ", size-len(message))+message)
					if chunked {
						request.ContentLength = -1
					}
					return c.send(request)
				}
				post(limit+1).refused(http.StatusRequestEntityTooLarge, "300000 bytes")
				siteSaid(t, post(limit).json(http.StatusOK), "fits")
			}
		}
	}, streamable.WithMaxBodySize(limit))
}

func TestHandlerWaitsForASlowSenderButNotAStalledOne(t *testing.T) {
	siteTest(t, func(t *testing.T, s *site) {
		c, job := s.at(siteCurrent), siteJob{Seconds: 100, Say: "slow"}
		message := job.message(siteCurrent, 1)
		trickle := func(parts ...string) *siteReply {
			request := c.job(job)
			body, w := io.Pipe()
			defer w.Close()
			request.Body, request.GetBody = body, nil
			go func() {
				for i, part := range parts {
					time.Sleep(time.Duration(min(i, 1)) * (siteStall - time.Second))
					_, _ = io.WriteString(w, part)
				}
				if strings.Join(parts, "") == message {
					w.Close()
				}
			}()
			return c.send(request)
		}
		siteSaid(t, trickle(message[:5], message[5:10], message[10:]).json(http.StatusOK), "slow")
		trickle(message[:5]).refused(http.StatusRequestTimeout, "stalled")
	})
}

func TestHandlerDropsAStalledSenderThatItRefuses(t *testing.T) {
	siteTest(t, func(t *testing.T, s *site) {
		conn, err := s.network.Dial(t.Context(), "", "")
		siteCheck(t, err)
		siteCheck(t, conn.SetDeadline(time.Now().Add(2*siteStall)))
		fmt.Fprint(conn, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/plain\r\nContent-Length: 9\r\n\r\n{")
		input := bufio.NewReader(conn)
		response, err := http.ReadResponse(input, nil) //nolint:bodyclose // newSiteReply sees to that
		siteCheck(t, err)
		newSiteReply(t, response).refused(http.StatusUnsupportedMediaType, "")
		_, err = input.ReadByte()
		siteIs(t, err, io.EOF)
	})
}

func TestHandlerWaitsForASlowReaderButNotAStalledOne(t *testing.T) {
	siteTest(t, func(t *testing.T, s *site) {
		c, flood := s.at(siteCurrent), siteJob{Steps: 20, Size: 50_000, Say: "all"}
		slow := c.work(flood)
		for step := 1; step <= flood.Steps; step += 2 {
			time.Sleep(siteStall / 2)
			slow.progress(step, step+1)
		}
		slow.says("all")
		siteCheck(t, s.outcome())

		c.work(flood)
		time.Sleep(siteStall - time.Second)
		siteEqual(t, s.running(), true)
		time.Sleep(2 * time.Second)
		siteEqual(t, s.outcome() != nil, true)

		large := c.work(siteJob{Say: strings.Repeat("x", 1<<20)})
		time.Sleep(siteStall + time.Second)
		if n, err := io.Copy(io.Discard, large.Body); err == nil {
			t.Errorf("a stalled reader got all %d bytes", n)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		siteCheck(t, s.http.Shutdown(ctx))
	}, streamable.WithKeepAlive(0)) // a keep-alive would wait on a mutex, which stops a bubble's clock
}

func TestHandlerLetsAStalledReaderOfASessionResume(t *testing.T) {
	siteTest(t, func(t *testing.T, s *site) {
		c := s.join(sitePolling)
		call := c.work(siteJob{Steps: 20, Size: 50_000, Say: "all"}).progress(1, 1)
		time.Sleep(2 * siteStall)
		if _, err := io.Copy(io.Discard, call.Body); err == nil {
			t.Error("the stalled response was not dropped")
		}
		c.resume(call.lastID()).progress(2, 20).says("all")
	})
}

func TestHandlerWithoutAStallTimeoutWaitsForEver(t *testing.T) {
	siteTest(t, func(_ *testing.T, s *site) {
		call := s.join(sitePolling).work(siteJob{Steps: 20, Size: 50_000})
		time.Sleep(time.Hour)
		call.progress(1, 20).says("")
	}, streamable.WithStallTimeout(0))
}
