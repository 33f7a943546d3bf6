package streamable_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/mcptest"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport/streamable"
)

// remoteMirrored adds a tool whose argument "region" is repeated in a header.
func remoteMirrored(t *testing.T, srv *server.Server, header string) protocol.Tool {
	tool := protocol.Tool{Name: "søk", InputSchema: fmt.Appendf(nil, `{"type":"object","properties":{
		"region":{"type":["string","null"],"x-mcp-header":%q},
		"page":{"type":"object","properties":{"size":{"type":"integer","x-mcp-header":"Size"},"all":{"type":"boolean","x-mcp-header":"All"}}}}}`, header)}
	remoteOK(t, server.AddTool(srv, tool, func(context.Context, *server.Request, json.RawMessage) (string, error) { return "found", nil }))
	return tool
}

func TestClientMirrorsArgumentsInHeaders(t *testing.T) {
	for arguments, want := range map[string]string{
		`{"region":"eu","page":{"size":1e2,"all":false}}`: "[eu] [100] [false]",
		`{"region":"a\r\nX: y"}`:                          "[=?base64?YQ0KWDogeQ==?=] [] []",
		`{"region":null}`:                                 "[] [] []",
	} {
		remoteTest(t, want, func(t *testing.T, r *remote) {
			srv := remoteServer(t)
			tool := remoteMirrored(t, srv, "Region")
			r.host(srv)
			_, err := r.connect(protocol.Latest()).CallListedTool(t.Context(), tool, json.RawMessage(arguments))
			remoteOK(t, err)
			r.saw("server/discover tools/call")
			h := r.seen("tools/call")[0].Header
			remoteEqual(t, fmt.Sprint(h["Mcp-Param-Region"], h["Mcp-Param-Size"], h["Mcp-Param-All"]), want)
			remoteEqual(t, fmt.Sprint(h["Mcp-Method"], h["Mcp-Name"]), "[tools/call] [=?base64?c8O4aw==?=]")
		})
	}
}

func TestClientListsAgainWhenItsHeadersAreRefused(t *testing.T) {
	search := func(t *testing.T, c *client.Client) {
		if _, err := c.CallTool(t.Context(), "søk", map[string]string{"region": "eu"}); err != nil {
			t.Error(err)
		}
	}
	remoteTest(t, "unlisted, then stale", func(t *testing.T, r *remote) {
		srv := remoteServer(t, server.WithCacheHint(time.Hour, protocol.CacheScopePublic))
		remoteMirrored(t, srv, "Region")
		r.host(srv)
		c := r.connect(protocol.Latest())
		search(t, c)
		search(t, c)
		remoteMirrored(t, srv, "Zone")
		search(t, c)
		r.saw("server/discover tools/call tools/list tools/call tools/call tools/call tools/list tools/call")
	})
	remoteTest(t, "once for many calls", func(t *testing.T, r *remote) {
		srv := remoteServer(t, server.WithPageSize(1))
		remoteMirrored(t, srv, "Region")
		r.host(srv)
		c := r.connect(protocol.Latest())
		var calls sync.WaitGroup
		for range 10 {
			calls.Go(func() { search(t, c) })
		}
		calls.Wait()
		remoteEqual(t, len(r.seen("tools/list")), 2) // pages
	})
	for tool, want := range map[string]string{"hello": "", "søk": " tools/call"} {
		remoteTest(t, "in vain for "+tool, func(t *testing.T, r *remote) {
			srv := remoteServer(t)
			remoteMirrored(t, srv, "Region")
			r.host(srv)
			r.play("tools/call", answeringJSON(400, errorReply(`"id":$id,`, protocol.CodeHeaderMismatch)))
			_, err := remoteCall(t.Context(), r.connect(protocol.Latest()), tool)
			if refusal, _ := errors.AsType[*protocol.Error](err); refusal == nil || refusal.Code != protocol.CodeHeaderMismatch {
				t.Errorf("got %v", err)
			}
			r.saw("server/discover tools/call tools/list" + want)
		})
	}
}

func TestClientLeavesOutToolsWithInvalidHeadersWhereItMirrors(t *testing.T) {
	const page = `{"tools":[{"name":"bad","inputSchema":{"type":"object","properties":{"a":{"type":"string","x-mcp-header":"a b"}}}},
		{"name":"good","inputSchema":{"type":"object"}}]}`
	count := func(t *testing.T, c *client.Client) int {
		listed, err := c.ListTools(t.Context(), nil)
		remoteOK(t, err)
		return len(listed.Tools)
	}
	remoteAtEach(t, func(t *testing.T, r *remote, revision protocol.Revision) {
		srv := remoteServer(t, server.WithMiddleware(func(next server.Handler) server.Handler {
			return func(ctx context.Context, req *server.Request) (json.RawMessage, error) {
				if req.Method == protocol.ToolsList.Name() {
					return json.RawMessage(page), nil
				}
				return next(ctx, req)
			}
		}))
		r.host(srv)
		var log strings.Builder
		listed := count(t, r.connect(revision, client.WithLogger(slog.New(slog.NewTextHandler(&log, nil)))))
		remoteEqual(t, listed == 1, revision.Traits().MirroredHeaders)
		remoteEqual(t, strings.Contains(log.String(), "tool=bad"), revision.Traits().MirroredHeaders)
		remoteEqual(t, count(t, mcptest.Connect(t, srv, client.WithRevision(revision))), 2)
	}, bothEras...)
}

func TestClientCachesApartForCallsWithOtherHeaders(t *testing.T) {
	for _, scope := range []protocol.CacheScope{protocol.CacheScopePrivate, protocol.CacheScopePublic} {
		remoteTest(t, string(scope), func(t *testing.T, r *remote) {
			r.host(remoteServer(t, server.WithCacheHint(time.Hour, scope)))
			r.options = append(r.options, streamable.WithHeader("X-User", "nobody"), streamable.WithHeader("Mcp-Method", "wrong"))
			c := r.connect(protocol.Latest())
			english := streamable.ContextWithHeader(t.Context(), http.Header{"Accept-Language": {"en"}})
			as := func(user string) context.Context {
				return streamable.ContextWithHeader(english, http.Header{"x-user": {user}})
			}
			for _, ctx := range []context.Context{as("ada"), as("bob"), t.Context(), as("ada"), t.Context()} {
				_, err := c.ListTools(ctx, nil)
				remoteOK(t, err)
			}
			var got []string
			for _, v := range r.seen("tools/list") {
				got = append(got, fmt.Sprint(v.Header["X-User"], v.Header["Accept-Language"]))
			}
			remoteEqual(t, strings.Join(got, ", "), "[ada] [en], [bob] [en], [nobody] []")
		})
	}
}
