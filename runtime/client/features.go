package client

import (
	"context"
	"fmt"
	"hash/maphash"
	"iter"

	"github.com/mcpmill/mcpmill/protocol"
)

// Ping checks that the server answers.
func (c *Client) Ping(ctx context.Context, options ...CallOption) error {
	s, err := c.current(ctx)
	if err != nil {
		return err
	}
	if _, ok := s.revision().Method(protocol.Ping.Name()); ok {
		_, err = call(ctx, s, protocol.Ping, nil, options...)
	} else {
		_, err = call(ctx, s, protocol.ServerDiscover, nil, options...)
	}
	return err
}

// ReadResource returns the contents of a resource.
func (c *Client) ReadResource(ctx context.Context, uri string, options ...CallOption) (*protocol.ReadResourceResult, error) {
	return Call(ctx, c, protocol.ResourcesRead, &protocol.ReadResourceRequestParams{URI: uri}, options...)
}

// GetPrompt returns a prompt's messages for the given arguments, which may be nil.
func (c *Client) GetPrompt(ctx context.Context, name string, args map[string]string, options ...CallOption) (*protocol.GetPromptResult, error) {
	return Call(ctx, c, protocol.PromptsGet, &protocol.GetPromptRequestParams{Name: name, Arguments: args}, options...)
}

// Complete suggests values for an argument of a prompt or a resource template.
// Known holds the arguments that are settled already, and may be nil.
func (c *Client) Complete(ctx context.Context, ref protocol.CompletionReference, arg protocol.CompletionArgument, known map[string]string, options ...CallOption) (*protocol.CompleteResult, error) {
	params := &protocol.CompleteRequestParams{Ref: ref, Argument: arg}
	if len(known) > 0 {
		params.Context = &protocol.CompletionContext{Arguments: known}
	}
	return Call(ctx, c, protocol.CompletionComplete, params, options...)
}

// ListTools returns one page of tools: the first for a nil cursor, and the next
// for a page's NextCursor.
func (c *Client) ListTools(ctx context.Context, cursor *string, options ...CallOption) (*protocol.ListToolsResult, error) {
	return Call(ctx, c, protocol.ToolsList, &protocol.PaginatedRequestParams{Cursor: cursor}, options...)
}

// ListPrompts is [Client.ListTools] for prompts.
func (c *Client) ListPrompts(ctx context.Context, cursor *string, options ...CallOption) (*protocol.ListPromptsResult, error) {
	return Call(ctx, c, protocol.PromptsList, &protocol.PaginatedRequestParams{Cursor: cursor}, options...)
}

// ListResources is [Client.ListTools] for resources.
func (c *Client) ListResources(ctx context.Context, cursor *string, options ...CallOption) (*protocol.ListResourcesResult, error) {
	return Call(ctx, c, protocol.ResourcesList, &protocol.PaginatedRequestParams{Cursor: cursor}, options...)
}

// ListResourceTemplates is [Client.ListTools] for resource templates.
func (c *Client) ListResourceTemplates(ctx context.Context, cursor *string, options ...CallOption) (*protocol.ListResourceTemplatesResult, error) {
	return Call(ctx, c, protocol.ResourcesTemplatesList, &protocol.PaginatedRequestParams{Cursor: cursor}, options...)
}

// Tools yields the tools of all pages, fetching each as it is reached. An error
// is the last thing yielded. A cursor that comes a second time ends the walk.
func (c *Client) Tools(ctx context.Context, options ...CallOption) iter.Seq2[protocol.Tool, error] {
	return walk(ctx, c.ListTools, options, func(p *protocol.ListToolsResult) ([]protocol.Tool, *string) {
		return p.Tools, p.NextCursor
	})
}

// Prompts is [Client.Tools] for prompts.
func (c *Client) Prompts(ctx context.Context, options ...CallOption) iter.Seq2[protocol.Prompt, error] {
	return walk(ctx, c.ListPrompts, options, func(p *protocol.ListPromptsResult) ([]protocol.Prompt, *string) {
		return p.Prompts, p.NextCursor
	})
}

// Resources is [Client.Tools] for resources.
func (c *Client) Resources(ctx context.Context, options ...CallOption) iter.Seq2[protocol.Resource, error] {
	return walk(ctx, c.ListResources, options, func(p *protocol.ListResourcesResult) ([]protocol.Resource, *string) {
		return p.Resources, p.NextCursor
	})
}

// ResourceTemplates is [Client.Tools] for resource templates.
func (c *Client) ResourceTemplates(ctx context.Context, options ...CallOption) iter.Seq2[protocol.ResourceTemplate, error] {
	return walk(ctx, c.ListResourceTemplates, options, func(p *protocol.ListResourceTemplatesResult) ([]protocol.ResourceTemplate, *string) {
		return p.ResourceTemplates, p.NextCursor
	})
}

// maxPages ends the walk of a server that makes up a new cursor each time.
const maxPages = 100_000

func walk[Page, Item any](
	ctx context.Context, fetch func(context.Context, *string, ...CallOption) (*Page, error), options []CallOption, open func(*Page) ([]Item, *string),
) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		var none Item
		var cursor *string
		seen, seed := map[uint64]bool{}, maphash.MakeSeed() // hashed, as a cursor can be of any size
		for range maxPages {
			page, err := fetch(ctx, cursor, options...)
			if err != nil {
				yield(none, err)
				return
			}
			items, next := open(page)
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if next == nil || seen[maphash.String(seed, *next)] {
				return
			}
			cursor, seen[maphash.String(seed, *next)] = next, true
		}
		yield(none, fmt.Errorf("%w: the list has more than %d pages", ErrInvalidReply, maxPages))
	}
}
