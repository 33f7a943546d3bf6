package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/url"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/server"
)

func listMethods() map[string]string {
	return map[string]string{"tools/list": "tools", "prompts/list": "prompts", "resources/list": "resources", "resources/templates/list": "resourceTemplates"}
}

func (r *rig) lists(c *client.Client, want string) {
	r.Helper()
	r.same(listedNames(r, c.Tools(r.Context())), want)
	r.same(listedNames(r, c.Prompts(r.Context())), want)
	r.same(listedNames(r, c.Resources(r.Context())), want)
	r.same(listedNames(r, c.ResourceTemplates(r.Context())), want)
}

func (r *rig) unstock(name string) string {
	return fmt.Sprint(r.srv.RemoveTool(name), r.srv.RemovePrompt(name), r.srv.RemoveResource("note://"+name), r.srv.RemoveResourceTemplate("note://"+name+"/{part}"))
}

func TestListsArePagedInAStableOrder(t *testing.T) {
	rigs(t, func(r *rig) {
		r.configure(server.WithPageSize(2))
		r.stock("c", "a", "d", "b", "a")
		c, p := r.client(), r.peer(`{}`)
		r.lists(c, `["a","b","c","d"]`)
		r.lists(c, `["a","b","c","d"]`)
		for method := range listMethods() {
			cursor := p.result(method, `{}`).Get("nextCursor")
			r.has(p.result(method, `{"cursor":`+string(cursor)+`}`), "nextCursor", "")
			p.failure(method, `{"cursor":"made up"}`, protocol.CodeInvalidParams)
		}
	})
}

func TestACursorSurvivesChangesAndSuitsOtherReplicas(t *testing.T) {
	rigs(t, func(r *rig) {
		r.configure(server.WithPageSize(2))
		r.stock("b", "c", "d")
		first, err := r.client().ListTools(r.Context(), nil)
		r.ok(err)
		r.configure(server.WithPageSize(math.MaxInt))
		r.stock("a", "b", "d", "e")
		rest, err := r.client().ListTools(r.Context(), first.NextCursor)
		r.ok(err)
		if len(rest.Tools) != 2 || rest.Tools[0].Name != "d" {
			r.Errorf("after c come %v, want d and e", rest.Tools)
		}
	})
}

func TestOneListServesEachRevisionItsOwnFields(t *testing.T) {
	rigsWithoutHandshake(t, func(r *rig) {
		addConstantTool(r, protocol.Tool{Name: "t", Title: "T"}, []int{1}, nil)
		for _, r.revision = range slices.Concat(protocol.Revisions(), protocol.Revisions()) {
			page, err := r.client().ListTools(r.Context(), nil)
			r.ok(err)
			r.same(page.Tools[0].Title == "T", fmt.Sprint(r.structured()))
		}
	})
}

func TestListsFollowRegistrationAtRunTime(t *testing.T) {
	rigs(t, func(r *rig) {
		r.stock("a")
		c := r.client()
		r.lists(c, `["a"]`)
		r.stock("b")
		r.lists(c, `["a","b"]`)
		r.tool("b", func(context.Context, *server.Request) (string, error) { return "replaced", nil })
		r.says(c, "b", `{}`, "replaced")
		r.same([]string{r.unstock("a"), r.unstock("a")}, `["true true true true","false false false false"]`)
		r.lists(c, `["b"]`)
		_, err := c.CallTool(r.Context(), "a", nil)
		r.refused(err, protocol.CodeInvalidParams)

		r.unstock("b")
		p := r.peer(`{}`)
		for method, key := range listMethods() {
			r.has(p.result(method, `{}`), key, `[]`)
		}
	})
}

func TestRegisteringIsSafeWhileListsAreRead(t *testing.T) {
	rigs(t, func(r *rig) {
		r.stock("z")
		c := r.client()
		var changing sync.WaitGroup
		for _, name := range []string{"a", "b"} {
			changing.Go(func() {
				for range 10 {
					r.stock(name)
					r.unstock(name)
				}
			})
		}
		for range 10 {
			r.contains(listedNames(r, c.Tools(r.Context())), "z]")
		}
		changing.Wait()
		r.lists(c, `["z"]`)
	})
}

func TestAListCanBeComputedForEachRequest(t *testing.T) {
	rigs(t, func(r *rig) {
		r.ok(server.Handle(r.srv, protocol.ToolsList, func(_ context.Context, req *server.Request, _ *protocol.PaginatedRequestParams) (*protocol.ListToolsResult, error) {
			var visible []protocol.Tool
			for _, tool := range r.srv.Tools() {
				if req.Principal().HasScope(tool.Name) {
					visible = append(visible, tool)
				}
			}
			return &protocol.ListToolsResult{Tools: visible}, nil
		}))
		r.stock("a", "b")
		r.has(r.peer(`{}`).result("tools/list", `{}`), "tools", `[]`)
		r.principal = &server.Principal{Subject: "ada", Scopes: []string{"b"}}
		c := r.client()
		r.same(listedNames(r, c.Tools(r.Context())), `["b"]`)
		r.says(c, "b", `{}`, "b")
	})
}

func TestCacheHintsReachOnlyRevisionsThatHaveThem(t *testing.T) {
	rigs(t, func(r *rig) {
		hints := func(p *rigPeer, method, params, ttl, scope string) {
			r.Helper()
			if r.revision < protocol.V20260728 {
				ttl, scope = "", ""
			}
			r.has(p.result(method, params), "ttlMs", ttl, "cacheScope", scope)
		}
		r.stock("a")
		plain := r.peer(`{}`)
		r.configure(server.WithCacheHint(time.Minute, protocol.CacheScopePublic))
		r.stock("a")
		r.ok(r.srv.AddResource(protocol.Resource{URI: "note://kept", Name: "kept"}, func(context.Context, *server.Request, string, url.Values) (*protocol.ReadResourceResult, error) {
			return &protocol.ReadResourceResult{TTLMs: 5}, nil
		}))
		hinted := r.peer(`{}`)
		for method := range listMethods() {
			hints(plain, method, `{}`, "0", `"private"`)
			hints(hinted, method, `{}`, "60000", `"public"`)
		}
		hints(hinted, "resources/read", `{"uri":"note://a"}`, "0", `"private"`)
		hints(hinted, "resources/read", `{"uri":"note://kept"}`, "5", `"private"`)
	})
}

func TestDiscoverDescribesWhatIsServedNow(t *testing.T) {
	rigsWithoutHandshake(t, func(r *rig) {
		r.configure(server.WithInstructions("Be brief."), server.WithRevisions(protocol.V20250618, r.revision),
			server.WithCacheHint(time.Second, protocol.CacheScopePublic),
			server.WithCapabilities(protocol.ServerCapabilities{Extensions: map[string]json.RawMessage{"org.example/x": json.RawMessage(`{"on":true}`)}}))
		p := r.peer(`{}`)
		result := p.result("server/discover", `{}`)
		r.has(result, "supportedVersions", fmt.Sprintf(`[%q,"2025-06-18"]`, r.revision), "instructions", `"Be brief."`,
			"ttlMs", "1000", "cacheScope", `"public"`, "resultType", `"complete"`,
			"capabilities", `{"logging":{},"extensions":{"org.example/x":{"on":true}}}`,
			"_meta", `{"io.modelcontextprotocol/serverInfo":{"name":"rig","version":"1.0.0"}}`)
		r.stock("a")
		r.has(p.result("server/discover", `{}`).Get("capabilities"), "tools", `{"listChanged":true}`, "prompts", `{"listChanged":true}`,
			"resources", `{"listChanged":true,"subscribe":true}`, "completions", "")
	})
}
