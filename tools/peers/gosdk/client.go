package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A checker is a session, and signs of the notifications that it has had.
type checker struct {
	*mcp.ClientSession
	revision         string
	progress         chan float64
	changed, updated chan struct{}
}

func check(revision, url string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	c, err := connect(ctx, revision, url)
	if err != nil {
		return err
	}
	fmt.Println(c.revision)
	return errors.Join(c.tools(ctx), c.promptsAndResources(ctx), c.cancellation(ctx), c.elicitation(ctx), c.subscriptions(ctx), c.Close())
}

func connect(ctx context.Context, revision, url string) (c *checker, err error) {
	c = &checker{progress: make(chan float64, 2), changed: make(chan struct{}), updated: make(chan struct{})}
	changed, updated := sync.OnceFunc(func() { close(c.changed) }), sync.OnceFunc(func() { close(c.updated) })
	client := mcp.NewClient(&mcp.Implementation{Name: "go", Version: "1.0.0"}, &mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": "Ada"}}, nil
		},
		ProgressNotificationHandler: func(_ context.Context, req *mcp.ProgressNotificationClientRequest) { c.progress <- req.Params.Progress },
		ToolListChangedHandler:      func(context.Context, *mcp.ToolListChangedRequest) { changed() },
		ResourceUpdatedHandler:      func(context.Context, *mcp.ResourceUpdatedNotificationRequest) { updated() },
	})
	if revision == "auto" {
		revision = ""
	}
	c.ClientSession, err = client.Connect(ctx, &mcp.StreamableClientTransport{Endpoint: url}, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	if err == nil {
		c.revision = c.InitializeResult().ProtocolVersion
	}
	return c, err
}

// A reply is the outcome of a call.
type reply struct {
	result any
	err    error
}

func got(result any, err error) reply { return reply{result, err} }

// holds returns an error unless the call succeeded and its JSON contains want.
func (r reply) holds(want string) error {
	encoded, err := json.Marshal(r.result)
	if err = errors.Join(r.err, err); err != nil || !strings.Contains(string(encoded), want) {
		return fmt.Errorf("got %s and error %v, want %s", encoded, err, want)
	}
	return nil
}

func (c *checker) call(ctx context.Context, name, arguments string) reply {
	return got(c.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)}))
}

func (c *checker) tools(ctx context.Context) error {
	sum := `"structuredContent":{"sum":3.5}`
	if c.revision < "2025-06-18" {
		sum = `{\"sum\":3.5}`
	}
	return errors.Join(
		got(c.ListTools(ctx, nil)).holds(`"required":["a","b"]`),
		c.call(ctx, "add", `{"a":1.5,"b":2}`).holds(sum),
		c.call(ctx, "add", `{"a":"one","b":2}`).holds(`"isError":true`),
		c.call(ctx, "split", `{"text":"två ord"}`).holds(`[\"två\",\"ord\"]`), // mirrored in a header, in Base64
		c.call(ctx, "media", `{}`).holds(`"audio/wav"`),
	)
}

func (c *checker) promptsAndResources(ctx context.Context) error {
	_, err := c.ReadResource(ctx, &mcp.ReadResourceParams{URI: "note://never"})
	return errors.Join(
		got(fmt.Sprint(err), nil).holds("not found"),
		got(c.GetPrompt(ctx, &mcp.GetPromptParams{Name: "greet", Arguments: map[string]string{"name": "Ada"}})).holds("Greet Ada"),
		got(c.ListResources(ctx, nil)).holds(note),
		got(c.ListResourceTemplates(ctx, nil)).holds("word://{word}"),
		got(c.ReadResource(ctx, &mcp.ReadResourceParams{URI: "word://mill"})).holds(`"text":"mill"`),
	)
}

func (c *checker) cancellation(ctx context.Context) error {
	working, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		<-c.progress
		<-c.progress
		cancel()
	}()
	_, err := c.CallTool(working, &mcp.CallToolParams{Name: "work", Meta: mcp.Meta{"progressToken": "work"}})
	if !errors.Is(err, context.Canceled) {
		return fmt.Errorf("got %v, want the call to be cancelled", err)
	}
	return c.call(ctx, "cancelled", `{}`).holds(`"text":"yes"`)
}

func (c *checker) elicitation(ctx context.Context) error {
	if c.revision < "2025-06-18" {
		return nil
	}
	return c.call(ctx, "ask", `{}`).holds("Hello, Ada")
}

// subscriptions repeats the change, since Subscribe does not wait for the acknowledgment.
func (c *checker) subscriptions(ctx context.Context) error {
	if err := c.Subscribe(ctx, &mcp.SubscribeParams{URI: note}); err != nil {
		return err
	}
	for waiting := []chan struct{}{c.updated, c.changed}; len(waiting) > 0; {
		if err := c.call(ctx, "change", `{}`).holds("changed"); err != nil {
			return fmt.Errorf("waiting for %d notifications: %w", len(waiting), err)
		}
		select {
		case <-waiting[0]:
			waiting = waiting[1:]
		case <-time.After(100 * time.Millisecond):
		}
	}
	return got(c.ListTools(ctx, nil)).holds(`"name":"added"`)
}
