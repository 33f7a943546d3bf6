package client_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"testing"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/server"
)

func readsAs(text string, ttl time.Duration, scope protocol.CacheScope) server.ResourceHandler {
	return func(context.Context, *server.Request, string, url.Values) (*protocol.ReadResourceResult, error) {
		return &protocol.ReadResourceResult{TTLMs: ttl.Milliseconds(), CacheScope: scope, Contents: []protocol.ResourceBody{&protocol.TextResourceContents{Text: text}}}, nil
	}
}

func names[T any](items iter.Seq2[T, error], name func(T) string) ([]string, error) {
	all, err := collect(items)
	var names []string
	for _, item := range all {
		names = append(names, name(item))
	}
	return names, err
}

func toolNames(ctx context.Context, c *client.Client) ([]string, error) {
	return names(c.Tools(ctx), func(tool protocol.Tool) string { return tool.Name })
}

func TestListsAreWalkedPageByPage(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		srv, want := newServer(server.WithPageSize(2), server.WithCacheHint(time.Minute, protocol.CacheScopePublic)), numbers(5)
		for _, name := range want {
			addTool(t, srv, name, returning(""))
			check(t, errors.Join(
				srv.AddPrompt(protocol.Prompt{Name: name}, func(context.Context, *server.Request, map[string]string) (*protocol.GetPromptResult, error) {
					return nil, nil
				}),
				srv.AddResource(protocol.Resource{Name: name, URI: "x:" + name}, readsAs("", 0, "")),
				srv.AddResourceTemplate(protocol.ResourceTemplate{Name: name, URITemplate: "x:" + name + "/{a}"}, readsAs("", 0, ""))))
		}
		var sent journal
		c, ctx := connect(t, srv, r, sent.asTrace(), client.WithCache(nil)), t.Context()
		for _, err := range c.Tools(ctx) {
			check(t, err)
			break
		}
		equal(t, sent.count("tools/list"), 1)
		equal(t, must(toolNames(ctx, c))(t), want)
		equal(t, must(names(c.Prompts(ctx), func(p protocol.Prompt) string { return p.Name }))(t), want)
		equal(t, must(names(c.Resources(ctx), func(p protocol.Resource) string { return p.Name }))(t), want)
		equal(t, must(names(c.ResourceTemplates(ctx), func(p protocol.ResourceTemplate) string { return p.Name }))(t), want)

		page := must(c.ListTools(ctx, must(c.ListTools(ctx, nil))(t).NextCursor))(t)
		hints := []any{int64(60_000), protocol.CacheScopePublic}
		if r.Traits().Handshake {
			hints = []any{int64(0), protocol.CacheScopePrivate}
		}
		equal(t, []any{page.Tools[0].Name, page.TTLMs, page.CacheScope}, append([]any{"3"}, hints...))
	})
}

func TestAWalkEndsWithoutACursorOrAtOneSeenBefore(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		c, peer := scripted(t, r)
		for _, cursors := range [][]string{{`null`}, {`""`, `null`}, {`"p"`, `"p"`}, {`"a"`, `"b"`, `"c"`, `"a"`}} {
			done := start(func() ([]string, error) { return toolNames(t.Context(), c) })
			var previous string
			for i, cursor := range cursors {
				request := peer.answer("tools/list", fmt.Sprintf(`{"tools":[{"name":"%d"}],"nextCursor":%s}`, i+1, cursor))
				equal(t, string(request.Get("params", "cursor")), previous)
				previous = cursor
			}
			equal(t, must(done())(t), numbers(len(cursors)))
			peer.ExpectNothing()
		}
	})
}

func TestACancelledWalkIsAnError(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		srv := newServer(server.WithPageSize(1), server.WithCacheHint(time.Minute, protocol.CacheScopePrivate))
		addTool(t, srv, "a", returning(""))
		addTool(t, srv, "b", returning(""))
		c := connect(t, srv, r)
		must(toolNames(t.Context(), c))(t)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var last error
		for _, last = range c.Tools(ctx) {
			cancel()
		}
		wantIs(t, last, context.Canceled)
	})
}

func TestABarePageIsEmptyStaleAndPrivate(t *testing.T) {
	atEach(t, func(t *testing.T, r protocol.Revision) {
		c, peer := scripted(t, r)
		for _, list := range []string{``, `"resources":null,"nextCursor":null,"ttlMs":null,"cacheScope":null,`} {
			done := start(func() (*protocol.ListResourcesResult, error) { return c.ListResources(t.Context(), nil) })
			peer.answer("resources/list", `{`+list+`"_meta":{"k":1}}`)
			equal(t, must(done())(t), &protocol.ListResourcesResult{Meta: protocol.Meta{"k": *raw(`1`)}, CacheScope: protocol.CacheScopePrivate})
		}
	})
}
