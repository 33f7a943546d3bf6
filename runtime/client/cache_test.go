package client_test

import (
	"errors"
	"testing"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/server"
)

// library has a public resource, a private one and one without a hint.
func library(t *testing.T) *server.Server {
	srv := newServer(server.WithCacheHint(time.Minute, protocol.CacheScopePublic))
	addTool(t, srv, "a", returning(""))
	check(t, errors.Join(
		srv.AddResource(protocol.Resource{Name: "n", URI: "x:public"}, readsAs("text", time.Minute, protocol.CacheScopePublic)),
		srv.AddResource(protocol.Resource{Name: "n", URI: "x:private"}, readsAs("text", time.Minute, protocol.CacheScopePrivate)),
		srv.AddResource(protocol.Resource{Name: "n", URI: "x:stale"}, readsAs("text", 0, ""))))
	return srv
}

// reader connects, and returns a function that reads a resource and reports
// whether that took a request.
func reader(t *testing.T, srv *server.Server, options ...client.Option) (*client.Client, func(string, ...client.CallOption) bool) {
	var sent journal
	c := connect(t, srv, current, append(options, sent.asTrace())...)
	return c, func(uri string, options ...client.CallOption) bool {
		before := sent.count("resources/read")
		equal(t, must(c.ReadResource(t.Context(), uri, options...))(t).Contents, []protocol.ResourceBody{&protocol.TextResourceContents{URI: uri, Text: "text"}})
		return sent.count("resources/read") > before
	}
}

func TestResultsAreCachedForTheirTimeToLive(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		c, fetches := reader(t, library(t))
		equal(t, []bool{fetches("x:private"), fetches("x:public"), fetches("x:stale"), fetches("x:stale")}, []bool{true, true, true, true})
		time.Sleep(time.Minute - time.Nanosecond)
		equal(t, []bool{fetches("x:private"), fetches("x:public"), fetches("x:public", client.WithRefresh())}, []bool{false, false, true})
		time.Sleep(time.Nanosecond)
		equal(t, []bool{fetches("x:private"), fetches("x:public")}, []bool{true, false})
		equal(t, fetches("x:public", client.WithMeta(protocol.Meta{"tenant": *raw(`2`)})), true)

		for range 2 { // the result is the caller's to spoil, whether fetched or cached
			clear(must(c.ListTools(t.Context(), nil))(t).Tools[0].InputSchema)
		}
		wantText(t, string(must(c.ListTools(t.Context(), nil))(t).Tools[0].InputSchema), "object")

		check(t, c.Close())
		wantIs(t, failure(c.ReadResource(t.Context(), "x:public")), client.ErrClosed)
	})
}

func TestASharedCacheSharesOnlyPublicResults(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		srv, shared := library(t), client.WithCache(client.NewCache(1<<20))
		_, first := reader(t, srv, shared)
		_, second := reader(t, srv, shared)
		equal(t, []bool{first("x:public"), first("x:private"), second("x:public"), second("x:private"), first("x:private")}, []bool{true, true, false, true, false})
	})
}

func TestACacheKeepsToItsSize(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		_, roomForOne := reader(t, library(t), client.WithCache(client.NewCache(1000)))
		equal(t, []bool{roomForOne("x:public"), roomForOne("x:private"), roomForOne("x:private"), roomForOne("x:public")}, []bool{true, true, false, true})
		for _, cache := range []*client.Cache{nil, client.NewCache(10)} {
			_, fetches := reader(t, library(t), client.WithCache(cache))
			equal(t, []bool{fetches("x:public"), fetches("x:public")}, []bool{true, true})
		}
	})
}

func TestChangesAndNewStreamsMakeResultsStale(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		srv := library(t)
		c, fetches := reader(t, srv)
		must(toolNames(t.Context(), c))(t)
		addTool(t, srv, "b", returning(""))
		equal(t, must(toolNames(t.Context(), c))(t), []string{"a"})

		sub := must(c.Listen(t.Context(), protocol.SubscriptionFilter{ToolsListChanged: true, ResourceSubscriptions: []string{"x:public"}}))(t)
		equal(t, must(toolNames(t.Context(), c))(t), []string{"a", "b"})
		srv.RemoveTool("a")
		next(t, sub)
		equal(t, must(toolNames(t.Context(), c))(t), []string{"b"})

		fetches("x:public")
		fetches("x:private")
		check(t, srv.Publish(t.Context(), updated("x:public")))
		next(t, sub)
		equal(t, []bool{fetches("x:public"), fetches("x:private")}, []bool{true, false})
	})
}

func TestDoubtfulResultsAreNotCached(t *testing.T) {
	const fresh = `{"ttlMs":9223372036854775807,"cacheScope":"public","contents":[]}`
	for name, serve := range map[string]func(*script){
		"one that crossed a change": func(peer *script) {
			request := peer.expect("resources/read")
			peer.notify("notifications/resources/updated", `{"uri":"x:a"}`)
			peer.reply(request, fresh)
		},
		"one that took input": func(peer *script) {
			peer.answer("resources/read", `{"resultType":"input_required","requestState":"s"}`)
			peer.answer("resources/read", fresh)
		},
		"one with a negative time": func(peer *script) { peer.answer("resources/read", `{"ttlMs":-1}`) },
	} {
		bubble(t, name, func(t *testing.T) {
			c, peer := scripted(t, current)
			read := func() (*protocol.ReadResourceResult, error) { return c.ReadResource(t.Context(), "x:a") }
			done := start(read)
			serve(peer)
			must(done())(t)
			done = start(read)
			peer.answer("resources/read", fresh)
			must(done())(t)
			must(read())(t)
		})
	}
}

func TestARefusedCursorDiscardsTheCachedPages(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		c, peer := scripted(t, current)
		walk := func() ([]string, error) { return toolNames(t.Context(), c) }
		done := start(walk)
		peer.answer("tools/list", `{"ttlMs":1000,"nextCursor":"old"}`)
		peer.refuse(peer.expect("tools/list"), `{"code":-32602,"message":"Invalid cursor"}`)
		_ = wantAs[*protocol.Error](t, failure(done()))
		done = start(walk)
		equal(t, peer.answer("tools/list", `{}`).Get("params", "cursor"), "")
		must(done())(t)
	})
}
