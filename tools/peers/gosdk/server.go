package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// serve serves what ../server.mjs does. The SDK has 2026-07-28 only when stateless,
// and can ask and notify older clients only when not.
func serve(stateless bool) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Printf("http://%s\n", listener.Addr())
	srv := newServer()
	options := &mcp.StreamableHTTPOptions{Stateless: stateless, PropagateRequestCancellation: stateless}
	return http.Serve(listener, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return srv }, options))
}

func newServer() *mcp.Server {
	srv := mcp.NewServer(&mcp.Implementation{Name: "go", Version: "1.0.0"}, &mcp.ServerOptions{
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
	})
	f := &fixture{srv, make(chan struct{})}
	mcp.AddTool(srv, &mcp.Tool{Name: "add"}, add)
	addPlainTool(srv, "ask", ask)
	addPlainTool(srv, "work", f.work)
	addPlainTool(srv, "cancelled", f.cancelled)
	addPlainTool(srv, "change", f.change)
	srv.AddPrompt(&mcp.Prompt{Name: "greet", Arguments: []*mcp.PromptArgument{{Name: "name", Required: true}}}, greet)
	srv.AddResource(&mcp.Resource{Name: "today", URI: note}, readWord)
	srv.AddResourceTemplate(&mcp.ResourceTemplate{Name: "word", URITemplate: "word://{word}"}, readWord)
	return srv
}

func addPlainTool(srv *mcp.Server, name string, handler mcp.ToolHandler) {
	srv.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)}, handler)
}

func say(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

type (
	terms struct {
		A float64 `json:"a"`
		B float64 `json:"b"`
	}
	total struct {
		Sum float64 `json:"sum"`
	}
)

func add(_ context.Context, _ *mcp.CallToolRequest, in terms) (*mcp.CallToolResult, total, error) {
	return nil, total{in.A + in.B}, nil
}

func ask(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	if answer, ok := req.Params.InputResponses["who"].(*mcp.ElicitResult); ok {
		return say(fmt.Sprint("Hello, ", answer.Content["name"])), nil
	}
	form := json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"}}}`)
	return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"who": &mcp.ElicitParams{Message: "Who are you?", RequestedSchema: form}}}, nil
}

func greet(_ context.Context, req *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
	content := &mcp.TextContent{Text: "Greet " + req.Params.Arguments["name"]}
	return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: content}}}, nil
}

func readWord(_ context.Context, req *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
	_, word, _ := strings.Cut(req.Params.URI, "://")
	return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: req.Params.URI, Text: word}}}, nil
}

type fixture struct {
	srv          *mcp.Server
	cancellation chan struct{}
}

func (f *fixture) work(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	for _, progress := range []float64{1, 2} {
		params := &mcp.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken(), Progress: progress, Total: 3}
		if err := req.Session.NotifyProgress(ctx, params); err != nil {
			return nil, err
		}
	}
	<-ctx.Done()
	close(f.cancellation)
	return say("too late"), nil
}

func (f *fixture) cancelled(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	<-f.cancellation
	return say("yes"), nil
}

func (f *fixture) change(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	mcp.AddTool(f.srv, &mcp.Tool{Name: "added"}, add)
	return say("changed"), f.srv.ResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{URI: note})
}
