package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport"
)

const methodNotFound = `{"code":-32601,"message":"Method not found"}`

func unsupported(supported string) string {
	return `{"code":-32022,"message":"Unsupported","data":{"requested":"x","supported":` + supported + `}}`
}

func TestTheNewestCommonRevisionIsFound(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		c := open(t, reach(t, newServer(server.WithRevisions(protocol.V20241105, r))))
		equal(t, c.Revision(), r)
		check(t, c.Ping(t.Context()))
		equal(t, open(t, reach(t, newServer()), client.WithMaxRevision(r)).Revision(), r)
	})
}

func TestTheClientAndTheServerLearnOfEachOther(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		extensions := map[string]protocol.JSONObject{"com.example/x": json.RawMessage(`{"n":1}`)}
		srv := newServer(server.WithInstructions("Be brief."), server.WithCapabilities(protocol.ServerCapabilities{Extensions: extensions}))
		addTool(t, srv, "who", func(_ context.Context, req *server.Request) (string, error) {
			return req.Client().Name + string(req.Capabilities().Extensions["com.example/x"]), nil
		})
		c := connect(t, srv, r,
			client.WithInfo(protocol.Implementation{Name: "me", Version: "2", Title: "Me", WebsiteURL: "https://example.com"}),
			client.WithCapabilities(protocol.ClientCapabilities{Extensions: extensions, Tasks: &protocol.ClientCapabilitiesTasks{}}))
		equal(t, must(client.CallToolAs[string](t.Context(), c, "who", nil))(t), `me{"n":1}`)

		about := c.Server()
		equal(t, []any{c.Connected(), about.Info.Name, about.Instructions, about.Capabilities.Extensions}, []any{true, "fixture", "Be brief.", extensions})

		check(t, c.Close())
		check(t, c.Close())
		equal(t, []any{c.Connected(), c.Server()}, []any{false, client.Server{}})
		wantIs(t, c.Ping(t.Context()), client.ErrClosed)
	})
}

func TestAPinnedClientAcceptsNoOtherRevision(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		for _, other := range protocol.Revisions() {
			if other != r {
				wantIs(t, failure(dial(t, reach(t, newServer(server.WithRevisions(other))), client.WithRevision(r))), client.ErrNoCommonRevision)
			}
		}
	})
}

func TestBadOptionsAreReportedBeforeConnecting(t *testing.T) {
	for want, option := range map[string]client.Option{
		`WithRevision: unknown revision "1999"`:    client.WithRevision("1999"),
		`WithMaxRevision: unknown revision "1999"`: client.WithMaxRevision("1999"),
		`"loud"`: client.WithLogging("loud", nil),
	} {
		stage := newStage(t)
		wantText(t, failure(dial(t, stage, option)), want)
		equal(t, len(stage.arrivals), 0)
	}
}

func TestOldServersThatMishandleTheProbeStillConnect(t *testing.T) {
	const brief, long = 500 * time.Millisecond, 2250 * time.Millisecond
	for name, test := range map[string]struct {
		line  string // ID stands for the probe's
		takes time.Duration
	}{
		"method not found":  {`{"jsonrpc":"2.0","id":ID,"error":` + methodNotFound + `}`, 0},
		"some other error":  {`{"jsonrpc":"2.0","id":ID,"error":{"code":7,"message":"not ready"}}`, 0},
		"its own -32022":    {`{"jsonrpc":"2.0","id":ID,"error":{"code":-32022,"message":"mine"}}`, 0},
		"a malformed error": {`{"jsonrpc":"2.0","id":ID,"error":"no"}`, 0},
		"a null id":         {`{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"bad"}}`, 0},
		"no id":             {`{"jsonrpc":"2.0","error":{"code":-32700,"message":"bad"}}`, 0},
		"an empty result":   {`{"jsonrpc":"2.0","id":ID,"result":{}}`, 0},
		"a null result":     {`{"jsonrpc":"2.0","id":ID,"result":null}`, 0},
		"garbage":           {`Unknown method!`, brief},
		"silence":           {``, long},
	} {
		bubble(t, name, func(t *testing.T) {
			stage, began := newStage(t), time.Now()
			connected, peer := stage.dial(), stage.accept()
			if probe := peer.expect("server/discover"); test.line != "" {
				peer.Send(strings.ReplaceAll(test.line, "ID", string(probe.Get("id"))))
			}
			wiretest.Equal(t, peer.greet(protocol.V20250326).Get("params", "protocolVersion"), `"2025-11-25"`)
			c := must(connected())(t)
			equal(t, c.Revision(), protocol.V20250326)
			equal(t, time.Since(began), test.takes)
			peer.ExpectNothing()
			peer.works(c)
		})
	}
}

func TestAnOldServerThatTheProbeKillsIsStartedAgain(t *testing.T) {
	for name, die := range map[string]func(*script, wiretest.Message){
		"at once":             func(*script, wiretest.Message) {},
		"after an error":      func(s *script, probe wiretest.Message) { s.refuse(probe, methodNotFound) },
		"on its next message": func(s *script, _ wiretest.Message) { s.expect("initialize") },
	} {
		bubble(t, name, func(t *testing.T) {
			stage := newStage(t)
			connected, first := stage.dial(), stage.accept()
			die(first, first.expect("server/discover"))
			first.Close()
			second := stage.accept()
			second.greet(lastWithInit)
			second.works(must(connected())(t))
		})
	}
}

// late returns a transport to a server that prints a banner and then takes time to start.
func late(t *testing.T, srv *server.Server, banner string, starts *atomic.Int32) transport.Transport {
	return wiretest.TransportFunc(func(ctx context.Context) (transport.Conn, error) {
		starts.Add(1)
		near, far := wiretest.Pipe()
		if banner != "" {
			check(t, far.Write(ctx, transport.Message{Data: []byte(banner)}))
		}
		time.AfterFunc(20*time.Second, func() { _ = srv.Serve(t.Context(), far) })
		return near, nil
	})
}

func TestAServerThatIsSlowToStartIsNotTakenForAnOldOne(t *testing.T) {
	for name, test := range map[string]struct {
		revisions []protocol.Revision
		banner    string
		starts    int32
	}{
		"of both eras":       {protocol.Revisions(), "", 2},
		"with a banner":      {protocol.Revisions(), "ready", 2},
		"of the new era":     {[]protocol.Revision{current}, "", 1},
		"unless it is older": {[]protocol.Revision{protocol.V20250618}, "", 1},
	} {
		bubble(t, name, func(t *testing.T) {
			var starts atomic.Int32
			c := open(t, late(t, newServer(server.WithRevisions(test.revisions...)), test.banner, &starts))
			equal(t, c.Revision(), slices.Max(test.revisions))
			equal(t, starts.Load(), test.starts)
			check(t, c.Ping(t.Context()))
		})
	}
}

func TestASlowServerThatCannotBeReachedTwiceKeepsItsHandshake(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		var starts atomic.Int32
		c := open(t, wiretest.TransportFunc(func(ctx context.Context) (transport.Conn, error) {
			if starts.Load() > 0 {
				return nil, errors.New("used up")
			}
			return late(t, newServer(), "", &starts).Connect(ctx)
		}))
		equal(t, c.Revision(), lastWithInit)
		check(t, c.Ping(t.Context()))
	})
}

func TestTheProbeWaitsForATransportThatIsStillSending(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		stage := newStage(t)
		stage.capacity = 0
		connected, peer := stage.dial(), stage.accept()
		time.Sleep(20 * time.Second)
		peer.greet(current)
		equal(t, must(connected())(t).Revision(), current)
		peer.ExpectNothing()
	})
}

func TestTheServersListOfRevisionsIsFollowed(t *testing.T) {
	for name, test := range map[string]struct {
		member string
		want   protocol.Revision
	}{
		"a refusal that names only handshakes": {`"error":` + unsupported(`["2024-11-05","2025-06-18","2099-01-01"]`), protocol.V20250618},
		"a refusal that names ours":            {`"error":` + unsupported(`["2026-07-28"]`), current},
		"a result that names only handshakes":  {`"result":{"supportedVersions":["2025-03-26"],"capabilities":{}}`, protocol.V20250326},
		"nothing in common":                    {`"error":` + unsupported(`["2099-01-01"]`), ""},
	} {
		bubble(t, name, func(t *testing.T) {
			stage := newStage(t)
			connected, peer := stage.dial(), stage.accept()
			peer.Sendf(`{"jsonrpc":"2.0","id":%s,%s}`, peer.expect("server/discover").Get("id"), test.member)
			if test.want == "" {
				wantIs(t, failure(connected()), client.ErrNoCommonRevision)
				wantText(t, failure(connected()), "2099-01-01")
				peer.ExpectEnd()
				return
			}
			wantText(t, peer.greet(test.want), string(test.want))
			equal(t, must(connected())(t).Revision(), test.want)
		})
	}
}

func TestACurrentServersRefusalIsNoReasonToFallBack(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		stage := newStage(t)
		connected, peer := stage.dial(), stage.accept()
		peer.refuse(peer.expect("server/discover"), `{"code":-32021,"message":"needs roots"}`)
		equal(t, wantAs[*protocol.Error](t, failure(connected())).Code, protocol.CodeMissingCapability)
		peer.ExpectEnd()
	})
}

func TestAnAbandonedOpeningIsClosedAndNotCancelled(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		stage := newStage(t)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantIs(t, failure(client.Connect(ctx, stage, client.WithMaxRevision(r))), context.DeadlineExceeded)
		peer := stage.accept()
		peer.Receive()
		peer.ExpectEnd()
	})
}

func TestAnExpiredSessionIsReplacedByTheNextCall(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		srv := newServer()
		addTool(t, srv, "t", returning("ok"))
		var expire atomic.Bool
		var sent journal
		c := open(t, wiretest.TransportFunc(func(ctx context.Context) (transport.Conn, error) {
			conn, err := reach(t, srv).Connect(ctx)
			return &faultyConn{Conn: conn, write: func(transport.Message) error {
				if expire.Swap(false) {
					return fmt.Errorf("HTTP 404: %w", transport.ErrSessionExpired)
				}
				return nil
			}}, err
		}), client.WithRevision(r), sent.asTrace())
		sub := must(c.Listen(t.Context(), protocol.SubscriptionFilter{ToolsListChanged: true}))(t)

		expire.Store(true)
		_, err := c.CallTool(t.Context(), "t", nil)
		wantIs(t, err, transport.ErrSessionExpired)
		equal(t, wantAs[*client.TransportError](t, err).Request.Method, "tools/call")
		wantIs(t, failure(collect(sub.Events())), client.ErrStreamLost, transport.ErrSessionExpired)
		equal(t, c.Connected(), false)

		first, second := callTool(t.Context(), c), callTool(t.Context(), c)
		check(t, errors.Join(failure(first()), failure(second())))
		equal(t, []int{sent.count("initialize"), sent.count("tools/call"), sent.count("server/discover")}, []int{2, 3, 0})
	}, "initialize")
}

func TestAnEndedConnectionFailsCallsWithItsCause(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		stage, cause := newStage(t), errors.New("exit status 3")
		stage.wrap = func(conn transport.Conn) transport.Conn { return &faultyConn{Conn: conn, ended: cause} }
		c, peer := stage.connect(r)
		done := callTool(t.Context(), c)
		request := peer.expect("tools/call")
		peer.Close()
		failed := wantAs[*client.TransportError](t, failure(done()))
		equal(t, []string{failed.Error(), failed.Request.ID.String()}, []string{"tools/call: exit status 3", string(request.Get("id"))})
		wantIs(t, c.Ping(t.Context()), cause)
		wantIs(t, failure(c.Listen(t.Context(), protocol.SubscriptionFilter{})), cause)
		equal(t, len(stage.arrivals), 0)
	})
}

func TestReconnectingIsTheNextCallsJob(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		stage := newStage(t)
		c, peer := stage.connect(r, client.WithReconnect())
		peer.Close()
		synctest.Wait()
		equal(t, len(stage.arrivals), 0)

		done := callTool(t.Context(), c)
		stage.accept().Close()
		_ = wantAs[*client.TransportError](t, failure(done()))

		done = callTool(t.Context(), c)
		peer = stage.accept()
		peer.greet(r)
		peer.answer("tools/call", `{"content":[]}`)
		must(done())(t)

		peer.Close()
		synctest.Wait()
		done, peer = callTool(t.Context(), c), stage.accept()
		peer.Receive()
		check(t, c.Close())
		wantIs(t, failure(done()), client.ErrClosed)
		peer.ExpectEnd()
	})
}

func TestALongerProbeSparesASlowServerTheSecondStart(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		var starts atomic.Int32
		equal(t, open(t, late(t, newServer(), "", &starts), client.WithProbeTimeout(30*time.Second)).Revision(), current)
		equal(t, starts.Load(), 1)
	})
}

func TestEachSessionIsToldTheLogLevelAndMayRefuseIt(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		stage := newStage(t)
		accept := func(level string) *script {
			peer := stage.accept()
			peer.answer("initialize", `{"protocolVersion":"2025-11-25","capabilities":{"logging":{}}}`)
			peer.expect("notifications/initialized")
			request := peer.expect("logging/setLevel")
			wiretest.Equal(t, request.Get("params", "level"), level)
			peer.refuse(request, methodNotFound)
			return peer
		}
		connected := stage.dial(client.WithRevision(lastWithInit), client.WithReconnect(), client.WithLogging("error", nil))
		peer, c := accept(`"error"`), must(connected())(t)
		changed := start(func() (any, error) { return nil, c.SetLogLevel(t.Context(), "debug") })
		peer.answer("logging/setLevel", `{}`)
		must(changed())(t)
		peer.Close()
		synctest.Wait()
		done := callTool(t.Context(), c)
		accept(`"debug"`).answer("tools/call", `{}`)
		must(done())(t)
	})
}
