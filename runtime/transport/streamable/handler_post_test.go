package streamable_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport/streamable"
)

func TestHandlerRepliesInJSONUnlessSomethingStreams(t *testing.T) {
	siteTest(t, func(t *testing.T, s *site) {
		siteAtEach(s, nil, func(c *siteCaller) {
			siteSaid(t, c.work(siteJob{Seconds: 100, Say: "slow"}).json(http.StatusOK), "slow")
			stream := c.work(siteJob{Steps: 3, Say: "done"})
			siteEqual(t, stream.Header.Get("X-Accel-Buffering"), "no")
			siteEqual(t, strings.Contains(stream.Header.Get("Cache-Control"), "no-cache"), true)
			stream.progress(1, 3).says("done")
			siteSaid(t, c.work(siteJob{Steps: 3, Say: "plain"}, "Accept: application/json").json(http.StatusOK), "plain")
		})
	})
}

func TestHandlerAcceptsANotificationWithoutABody(t *testing.T) {
	siteTest(t, func(t *testing.T, s *site) {
		heard := make(chan protocol.Revision, 1)
		siteCheck(t, server.HandleNotification(s.Server, protocol.NewNotification[struct{}]("x/note"), func(ctx context.Context, req *server.Request, _ *struct{}) error {
			if time.Sleep(time.Second); ctx.Err() == nil {
				heard <- req.Revision
			}
			return nil
		}))
		siteAtEach(s, nil, func(c *siteCaller) {
			c.post(`{"jsonrpc":"2.0","method":"x/note"}`).accepted()
			siteEqual(t, <-heard, c.revision)
		})
	})
}

func TestHandlerGivesHandlersTheHeadersAndValuesOfTheirOwnRequest(t *testing.T) {
	siteTest(t, func(t *testing.T, s *site) {
		siteCheck(t, server.AddTool(s.Server, protocol.Tool{Name: "who"}, func(ctx context.Context, req *server.Request, _ struct{}) (string, error) {
			return fmt.Sprint(streamable.Header(ctx).Get("X-Colour"), " ", ctx.Value(siteTenantKey{}), " ", req.Principal().Subject), nil
		}))
		for _, r := range protocol.Revisions() {
			c := s.join(r, "X-User: ann", "X-Colour: red", "X-Tenant: first")
			siteSaid(t, c.call("tools/call", `{"name":"who"}`, "Mcp-Name: who", "X-Colour: blue", "X-Tenant: second").json(http.StatusOK), "blue second ann")
		}
		siteEqual(t, streamable.Header(t.Context()) == nil, true)
	})
}

func TestHandlerHoldsTheStandardHeadersToTheBody(t *testing.T) {
	siteTest(t, func(t *testing.T, s *site) {
		c := s.at(siteCurrent)
		for header, reason := range map[string]string{
			"MCP-Protocol-Version:":                             "Mcp-Protocol-Version is missing",
			"MCP-Protocol-Version: 2025-11-25":                  "Mcp-Protocol-Version is",
			"MCP-Protocol-Version: =?base64?MjAyNi0wNy0yOA==?=": "Mcp-Protocol-Version is",
			"+MCP-Protocol-Version: 2025-11-25":                 "Mcp-Protocol-Version is given 2 times",
			"Mcp-Method:":                                       "Mcp-Method is missing",
			"Mcp-Method: tools/list":                            "Mcp-Method is",
			"Mcp-Method: Tools/Call":                            "Mcp-Method is",
			"Mcp-Method: =?base64?dG9vbHMvY2FsbA==?=":           "Mcp-Method is",
			"+Mcp-Method: tools/call":                           "Mcp-Method is given 2 times",
			"Mcp-Name:":                                         "Mcp-Name is missing",
			"Mcp-Name: Work":                                    "Mcp-Name is",
			"Mcp-Name: =?BASE64?d29yaw==?=":                     "Mcp-Name is",
			"Mcp-Name: =?base64?d29yaw?=":                       "Base64",
			"Mcp-Name: wörk":                                    "Base64",
			"+Mcp-Name: other":                                  "Mcp-Name is given 2 times",
		} {
			t.Log(header)
			siteEqual(t, c.work(siteJob{}, header).fails(http.StatusBadRequest, -32020, reason).Get("id"), "1")
		}
		siteEqual(t, s.running(), true)
		c.works("Mcp-Name: =?base64?d29yaw==?=")
		c.works("Mcp-Param-Unknown: wörk")

		for method, key := range map[string]string{"resources/read": "uri", "prompts/get": "name"} {
			params := `{"` + key + `":"a:世界"}`
			c.call(method, params).fails(http.StatusBadRequest, -32020, "Mcp-Name is missing")
			c.call(method, params, "Mcp-Name: a:b").fails(http.StatusBadRequest, -32020, "Mcp-Name is")
			if reply := c.call(method, params, "Mcp-Name: =?base64?YTrkuJbnlYw=?="); reply.StatusCode == http.StatusBadRequest {
				t.Errorf("%s: %s", method, reply.body())
			}
		}
	})
}

func TestHandlerHoldsParamHeadersToTheArguments(t *testing.T) {
	siteTest(t, func(t *testing.T, s *site) {
		schema := `{"type":"object","properties":{"s":{"type":["string","null"],"x-mcp-header":"S"},"n":{"type":"integer","x-mcp-header":"N"},
			"deep":{"type":"object","properties":{"b":{"type":"boolean","x-mcp-header":"b-b"}}}}}`
		siteCheck(t, server.AddTool(s.Server, protocol.Tool{Name: "route", InputSchema: json.RawMessage(schema)},
			func(context.Context, *server.Request, json.RawMessage) (string, error) { return "ran", nil }))
		for _, test := range []struct {
			arguments, header string
			fits              bool
		}{
			{`{}`, "S:", true},
			{`{"s":null}`, "S:", true},
			{`{"s":"us west"}`, "S: us west", true},
			{`{"s":"\u0061"}`, "s: a", true},
			{`{"s":""}`, "S: ", true},
			{`{"s":" né\n"}`, "S: =?base64?IG7DqQo=?=", true},
			{`{"s":"=?base64?YQ==?="}`, "S: =?base64?PT9iYXNlNjQ/WVE9PT89?=", true},
			{`{"s":"=?base64?YQ=="}`, "S: =?base64?YQ==", true},
			{`{"n":-7}`, "N: -7", true},
			{`{"n":42}`, "N: 42.0", true},
			{`{"n":4.2e1}`, "N: 42", true},
			{`{"deep":{"b":false}}`, "B-B: false", true},
			{`{"s":"a"}`, "S:", false},
			{`{"s":""}`, "S:", false},
			{`{"s":"a"}`, "S: A", false},
			{`{}`, "S: a", false},
			{`{"s":null}`, "S: null", false},
			{`{"s":"né"}`, "S: né", false},
			{`{"s":"=?base64?YQ==?="}`, "S: =?base64?YQ==?=", false},
			{`{"s":"a"}`, "S: =?base64?Y!==?=", false},
			{`{"s":"\ufffd"}`, "S: =?base64?/w==?=", false},
			{`{"s":"42"}`, "S: 42.0", false},
			{`{"n":42}`, "N: 0x2a", false},
			{`{"n":42}`, "N: ", false},
			{`{"n":9007199254740993}`, "N: 9007199254740992", false},
			{`{"deep":{"b":true}}`, "B-B: True", false},
			{`{"deep":{"b":true}}`, "B-B:", false},
		} {
			t.Log(test)
			reply := s.at(siteCurrent).call("tools/call", `{"name":"route","arguments":`+test.arguments+`}`, "Mcp-Name: route", "Mcp-Param-"+test.header)
			if test.fits {
				siteSaid(t, reply.json(http.StatusOK), "ran")
			} else {
				reply.fails(http.StatusBadRequest, -32020, "Mcp-Param-")
			}
		}
		siteSaid(t, s.join(sitePolling).call("tools/call", `{"name":"route","arguments":{"s":"a"}}`).json(http.StatusOK), "ran")
	})
}

func TestHandlerGivesErrorsTheStatusOfTheirRevision(t *testing.T) {
	siteTest(t, func(t *testing.T, s *site) {
		siteCheck(t, server.Handle(s.Server, protocol.NewMethod[protocol.Error, struct{}]("x/fail"),
			func(_ context.Context, _ *server.Request, failure *protocol.Error) (*struct{}, error) {
				return nil, failure
			}))
		siteAtEach(s, nil, func(c *siteCaller) {
			status := func(code int) int {
				if c.revision.Traits().Handshake {
					return http.StatusOK
				}
				return code
			}
			c.call("x/unknown", `{}`).fails(status(http.StatusNotFound), -32601, "Method not found")
			c.call("tools/list", `{"cursor":7}`).fails(status(http.StatusBadRequest), -32602, "Invalid request parameters")
			c.call("x/fail", `{"code":-32021,"message":"own"}`).fails(status(http.StatusBadRequest), -32021, "own")
			c.call("x/fail", `{"code":-32602,"message":"own"}`).fails(http.StatusOK, -32602, "own")
			c.call("x/fail", `{"code":-32603,"message":"own"}`).fails(http.StatusOK, -32603, "own")
			id := c.post(`hello`).fails(http.StatusBadRequest, -32700, "Parse error").Get("id")
			siteEqual(t, id == "null", c.revision.Traits().NullErrorID)
			for _, body := range []string{`[]`, `7`, `{"id":1,"method":"ping"}`, `{"jsonrpc":"2.0","id":null,"method":"ping"}`} {
				c.post(body).fails(http.StatusBadRequest, -32600, "Invalid request")
			}
		})
		c := s.at(siteCurrent)
		c.call("ping", `{}`).fails(http.StatusNotFound, -32601, "")
		c.call("initialize", `{}`).fails(http.StatusNotFound, -32601, "")
		c.post(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, "Mcp-Method: tools/list").fails(http.StatusBadRequest, -32602, "")
		c.post(`{"jsonrpc":"2.0","id":1,"result":{}}`).refused(http.StatusBadRequest, "asked nothing")
	})
}

func TestHandlerNamesItsRevisionsToAClientThatWantsAnother(t *testing.T) {
	siteTestWith(t, []server.Option{server.WithRevisions(siteCurrent, sitePolling)}, func(t *testing.T, s *site) {
		for _, r := range []protocol.Revision{"2099-01-01", "soon", protocol.V20250618} {
			header := "MCP-Protocol-Version: " + string(r)
			inSession := s.join(sitePolling)
			for _, reply := range []*siteReply{
				s.at(r).call("tools/list", `{}`, header), s.at(r).post(`{"jsonrpc":"2.0","method":"x/note"}`, header),
				inSession.call("ping", `{}`, header), inSession.do(http.MethodGet, "", header),
			} {
				wiretest.Equal(t, reply.fails(http.StatusBadRequest, -32022, "").Get("error", "data"), `{"supported":["2026-07-28","2025-11-25"],"requested":"`+string(r)+`"}`)
			}
		}
	})
}

func TestHandlerHasNoSessionsOrResumptionAtTheCurrentRevision(t *testing.T) {
	siteTest(t, func(t *testing.T, s *site) {
		for _, id := range []string{"unknown", s.join(sitePolling).session} {
			c := s.at(siteCurrent, "Mcp-Session-Id: "+id, "Last-Event-ID: 0-0")
			stream := c.work(siteJob{Steps: 1}).progress(1, 1)
			siteEqual(t, stream.Header.Get("Mcp-Session-Id")+stream.lastID(), "")
			for _, method := range []string{http.MethodGet, http.MethodDelete, http.MethodPut, http.MethodOptions} {
				reply := c.do(method, "")
				reply.refused(http.StatusMethodNotAllowed, "POST")
				siteEqual(t, reply.Header.Get("Allow"), "POST")
			}
		}
	})
}

func TestHandlerChecksMediaTypes(t *testing.T) {
	siteTest(t, func(_ *testing.T, s *site) {
		siteAtEach(s, nil, func(c *siteCaller) {
			for _, header := range []string{"Accept:", "Accept: */*", "Accept: text/*, Application/*;q=0.9", "Content-Type: Application/JSON; charset=utf-8"} {
				c.works(header)
			}
			c.work(siteJob{}, "Accept: text/html").refused(http.StatusNotAcceptable, "Accept")
			c.work(siteJob{}, "Content-Type: text/plain").refused(http.StatusUnsupportedMediaType, "application/json")
			c.work(siteJob{}, "Content-Type:").refused(http.StatusUnsupportedMediaType, "application/json")
		})
		s.at(siteCurrent, "Accept: application/json").call("subscriptions/listen", `{"notifications":{}}`).refused(http.StatusNotAcceptable, "text/event-stream")
		s.join(sitePolling, "Accept: application/json").get().refused(http.StatusNotAcceptable, "text/event-stream")
	})
}

func TestHandlerServesBatchesWhereTheRevisionHasThem(t *testing.T) {
	const note = `{"jsonrpc":"2.0","method":"x/note"}`
	test := func(t *testing.T, s *site) {
		siteAtEach(s, func(traits protocol.Traits) bool { return traits.VersionHeader }, func(c *siteCaller) {
			c.post("["+siteJob{}.message(c.revision, 1)+"]").fails(http.StatusBadRequest, -32600, "no batches")
			c.post("["+note+"]").fails(http.StatusBadRequest, -32600, "no batches")
		})
		c := s.join(siteBatches)
		c.post("[" + note + "," + note + "]").accepted()
		ping, slow := `{"jsonrpc":"2.0","id":"a","method":"ping"}`, siteJob{Seconds: 1, Say: "b"}
		want := `[{"jsonrpc":"2.0","id":"a","result":{}},{"jsonrpc":"2.0","id":2,"result":{"content":[{"type":"text","text":"b"}]}}]`
		wiretest.Equal(t, c.post("["+ping+","+note+","+slow.message(siteBatches, 2)+"]").json(http.StatusOK), want)
		slow.Steps = 2
		stream := c.post("["+ping+","+slow.message(siteBatches, 2)+"]").progress(1, 2)
		wiretest.Equal(t, stream.next(), want)
		stream.ends()
		s.at(siteBatches).post("["+siteJob{}.message(siteCurrent, 1)+"]").fails(http.StatusBadRequest, -32020, "Mcp-Protocol-Version is missing")
	}
	siteTest(t, test)
	siteTest(t, test, streamable.WithoutSessions())
}

func TestHandlerWithoutSessionsServesEachRequestByItself(t *testing.T) {
	siteTest(t, func(t *testing.T, s *site) {
		siteAtEach(s, siteHasSessions, func(c *siteCaller) {
			siteEqual(t, c.session, "")
			c.works("Mcp-Session-Id: stale")
			wiretest.Equal(t, c.call("initialize", siteOffer(c.revision)).json(http.StatusOK).Get("result", "capabilities", "tools"), `{}`)
			c.do(http.MethodGet, "", "Mcp-Session-Id: stale").refused(http.StatusMethodNotAllowed, "")
			c.do(http.MethodDelete, "", "Mcp-Session-Id: stale").refused(http.StatusMethodNotAllowed, "")
			for _, job := range []siteJob{{Ask: true}, {Poll: true}} {
				c.work(job).json(http.StatusOK)
				siteEqual(t, s.outcome() != nil, true)
			}
			stream := c.work(siteJob{Steps: 1, Seconds: 60}).progress(1, 1)
			siteEqual(t, stream.lastID(), "")
			stream.Body.Close()
			siteIs(t, s.outcome(), context.Canceled)
		})
	}, streamable.WithoutSessions())
}
