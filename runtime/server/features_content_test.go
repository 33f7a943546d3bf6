package server_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/server"
)

func TestPromptsGetTheirArguments(t *testing.T) {
	rigs(t, func(r *rig) {
		review := protocol.Prompt{Name: "review", Arguments: []protocol.PromptArgument{{Name: "code", Required: true}, {Name: "tone"}}}
		r.ok(r.srv.AddPrompt(review, func(_ context.Context, _ *server.Request, arguments map[string]string) (*protocol.GetPromptResult, error) {
			return &protocol.GetPromptResult{Messages: []protocol.PromptMessage{
				{Role: protocol.RoleUser, Content: &protocol.TextContent{Text: fmt.Sprint(arguments)}},
			}}, nil
		}))
		c := r.client()
		result, err := c.GetPrompt(r.Context(), "review", map[string]string{"code": "", "tone": "kind"})
		r.ok(err)
		r.same(result.Messages, `[{"role":"user","content":{"type":"text","text":"map[code: tone:kind]"}}]`)
		_, err = c.GetPrompt(r.Context(), "review", map[string]string{"tone": "kind"})
		r.contains(r.refused(err, protocol.CodeInvalidParams), "code")
		_, err = c.GetPrompt(r.Context(), "rewrite", nil)
		r.contains(r.refused(err, protocol.CodeInvalidParams), "rewrite")
	})
}

func TestEmptyContentIsSentAndNeverNull(t *testing.T) {
	rigs(t, func(r *rig) {
		r.stock("a")
		r.ok(r.srv.AddResource(protocol.Resource{URI: "note://blank", Name: "blank"}, fixedResource("")))
		r.tool("silent", func(context.Context, *server.Request) (string, error) { return "", nil })
		p := r.peer(`{}`)
		r.has(p.result("prompts/get", `{"name":"a"}`), "messages", `[]`)
		r.has(p.result("resources/read", `{"uri":"note://blank"}`), "contents", `[{"uri":"note://blank","text":""}]`)
		r.has(p.result("tools/call", `{"name":"silent"}`), "content", `[{"type":"text","text":""}]`)
	})
}

func TestResourceContentsDefaultToTheURIAndTypeOfTheirResource(t *testing.T) {
	rigs(t, func(r *rig) {
		shared := &protocol.ReadResourceResult{Contents: []protocol.ResourceBody{
			&protocol.BlobResourceContents{Blob: []byte{0, 255}},
			&protocol.TextResourceContents{URI: "pic://caption", MIMEType: "text/plain", Text: "A dot"},
		}}
		r.ok(r.srv.AddResourceTemplate(protocol.ResourceTemplate{URITemplate: "pic://{id}", Name: "pic", MIMEType: "image/png"},
			func(context.Context, *server.Request, string, url.Values) (*protocol.ReadResourceResult, error) {
				return shared, nil
			}))
		c := r.client()
		for _, uri := range []string{"pic://1", "pic://2"} {
			result, err := c.ReadResource(r.Context(), uri)
			r.ok(err)
			r.same(result.Contents, `[{"uri":"`+uri+`","mimeType":"image/png","blob":"AP8="},{"uri":"pic://caption","mimeType":"text/plain","text":"A dot"}]`)
		}
	})
}

func TestAMissingResourceHasTheCodeOfItsRevision(t *testing.T) {
	rigs(t, func(r *rig) {
		r.ok(r.srv.AddResourceTemplate(protocol.ResourceTemplate{URITemplate: "row://{id}", Name: "row"},
			func(_ context.Context, _ *server.Request, _ string, variables url.Values) (*protocol.ReadResourceResult, error) {
				if variables.Get("id") == "down" {
					return nil, errors.New("password rejected")
				}
				return nil, fmt.Errorf("query: %w", server.ErrResourceNotFound)
			}))
		p, code := r.peer(`{}`), protocol.CodeResourceNotFound
		if r.revision >= protocol.V20260728 {
			code = protocol.CodeInvalidParams
		}
		for _, uri := range []string{`"row://7"`, `"other://7"`} {
			r.has(p.failure("resources/read", `{"uri":`+uri+`}`, code), "data.uri", uri)
		}
		if failure := p.failure("resources/read", `{"uri":"row://down"}`, protocol.CodeInternalError); strings.Contains(string(failure), "password") {
			r.Errorf("the client was told %s", failure)
		}
	})
}

func TestTemplatesMatchAndDecodeTheirVariables(t *testing.T) {
	rigs(t, func(r *rig) {
		for _, template := range []string{"u://{id}", "u://{id}/posts{?tag,page}", "f:///{+path}", "f:///etc/{name}", "p://x{/parts*}", "h://{id:2}/{id}", "i://{id:2}"} {
			r.ok(r.srv.AddResourceTemplate(protocol.ResourceTemplate{URITemplate: template, Name: "t"},
				func(ctx context.Context, req *server.Request, uri string, variables url.Values) (*protocol.ReadResourceResult, error) {
					return fixedResource(fmt.Sprint(variables))(ctx, req, uri, nil)
				}))
		}
		r.ok(r.srv.AddResource(protocol.Resource{URI: "u://me", Name: "me"}, fixedResource("own")))
		c := r.client()
		for uri, want := range map[string]string{
			"u://a%20b%2F%C3%A9":       "map[id:[a b/é]]",
			"u://me":                   "own",
			"u://7/posts":              "map[id:[7]]",
			"u://7/posts?tag=x&page=2": "map[id:[7] page:[2] tag:[x]]",
			"u://7/posts?page=2":       "map[id:[7] page:[2]]",
			"f:///a/b.txt":             "map[path:[a/b.txt]]",
			"f:///etc/motd":            "map[name:[motd]]",
			"p://x/a/b":                "map[parts:[a b]]",
			"h://ab/abcd":              "map[id:[abcd]]",
			"i://ab":                   "map[id:[ab]]",
		} {
			result, err := c.ReadResource(r.Context(), uri)
			r.ok(err)
			if got := result.Contents[0].(*protocol.TextResourceContents).Text; got != want {
				r.Errorf("%s gives %s, want %s", uri, got, want)
			}
		}
		for _, uri := range []string{"u://a/b", "xu://a", "u://a%", "u://%zz", "f:///%4", "i://abc", "u://" + strings.Repeat("a", 1<<15)} {
			_, err := c.ReadResource(r.Context(), uri)
			r.refused(err, r.revision.Traits().ResourceNotFound)
		}
	})
}

func TestCompletionGivesAHundredValuesAtMost(t *testing.T) {
	rigs(t, func(r *rig) {
		r.stock("a", "plain")
		count := func(_ context.Context, _ *server.Request, params *protocol.CompleteRequestParams) (values []string, err error) {
			n, err := strconv.Atoi(params.Argument.Value)
			for i := range n {
				values = append(values, strconv.Itoa(i))
			}
			return values, err
		}
		prompt, template := &protocol.PromptReference{Name: "a"}, &protocol.ResourceTemplateReference{URI: "note://a/{part}"}
		r.ok(errors.Join(r.srv.AddCompletion(prompt, count), r.srv.AddCompletion(template, count)))
		c := r.client()
		complete := func(ref protocol.CompletionReference, value string) (*protocol.CompleteResult, error) {
			return c.Complete(r.Context(), ref, protocol.CompletionArgument{Name: "part", Value: value}, nil)
		}
		for _, ref := range []protocol.CompletionReference{prompt, template} {
			for value, want := range map[string]string{"0": "[0,0,false]", "100": "[100,100,false]", "101": "[100,101,true]"} {
				result, err := complete(ref, value)
				r.ok(err)
				r.same([]any{len(result.Completion.Values), result.Completion.Total, result.Completion.HasMore}, want)
			}
		}
		result, err := complete(&protocol.PromptReference{Name: "plain"}, "1")
		r.ok(err)
		r.same(len(result.Completion.Values), "0")

		r.srv.RemovePrompt("a")
		r.srv.RemoveResourceTemplate(template.URI)
		for _, gone := range []protocol.CompletionReference{prompt, template} {
			_, err = complete(gone, "1")
			r.refused(err, protocol.CodeInvalidParams)
		}
	})
}

func TestCompletionSeesTheSettledArguments(t *testing.T) {
	rigsFrom(t, protocol.V20250618, func(r *rig) {
		ref := &protocol.PromptReference{Name: "a"}
		r.ok(r.srv.AddCompletion(ref, func(_ context.Context, _ *server.Request, params *protocol.CompleteRequestParams) ([]string, error) {
			return []string{params.Context.Arguments["owner"] + "/" + params.Argument.Value}, nil
		}))
		c := r.client()
		result, err := c.Complete(r.Context(), ref, protocol.CompletionArgument{Name: "repo", Value: "m"}, map[string]string{"owner": "o"})
		r.ok(err)
		r.same(result.Completion.Values, `["o/m"]`)
		r.same(c.Server().Capabilities.Completions, `{}`)
	})
}
