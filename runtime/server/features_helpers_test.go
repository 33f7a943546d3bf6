package server_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/mcpmill/mcpmill/internal/rawjson"
	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/internal/transporttest"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/mcptest"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport"
)

// A rig is a server under test, and the way to reach it at one revision.
type rig struct {
	*testing.T
	revision protocol.Revision
	srv      *server.Server
	log      *rigLog

	// These apply to the connections that are opened next.
	principal *server.Principal
	unread    int // how many messages a connection holds
}

func rigsWhere(t *testing.T, applies func(protocol.Revision) bool, test func(*rig)) {
	t.Helper()
	for _, revision := range protocol.Revisions() {
		if applies(revision) {
			t.Run(string(revision), func(t *testing.T) {
				suite.Run(t, func(t *testing.T) {
					r := &rig{T: t, revision: revision, log: &rigLog{}, unread: 1024}
					r.configure()
					test(r)
				})
			})
		}
	}
}

func rigs(t *testing.T, test func(*rig)) {
	t.Helper()
	rigsWhere(t, func(protocol.Revision) bool { return true }, test)
}

func rigsFrom(t *testing.T, first protocol.Revision, test func(*rig)) {
	t.Helper()
	rigsWhere(t, func(r protocol.Revision) bool { return r >= first }, test)
}

func rigsWithHandshake(t *testing.T, test func(*rig)) {
	t.Helper()
	rigsWhere(t, func(r protocol.Revision) bool { return r.Traits().Handshake }, test)
}

func rigsWithoutHandshake(t *testing.T, test func(*rig)) {
	t.Helper()
	rigsWhere(t, func(r protocol.Revision) bool { return !r.Traits().Handshake }, test)
}

// configure gives the rig a new server. Open connections stay with the old one.
func (r *rig) configure(options ...server.Option) {
	r.srv = server.New("rig", "1.0.0", append(options, server.WithLogger(slog.New(slog.NewTextHandler(r.log, nil))))...)
}

// dial is where every feature test gets its connections.
func (r *rig) dial() *wiretest.Conn {
	near, far := wiretest.PipeSize(r.unread)
	serve := line{}.serving(r.asPrincipal(), r, r.srv, far)
	var serving sync.WaitGroup
	serving.Go(func() { _ = serve() })
	r.Cleanup(func() {
		near.Close()
		serving.Wait()
	})
	return near
}

func (r *rig) asPrincipal() context.Context {
	return server.ContextWithPrincipal(context.Background(), r.principal)
}

// client connects the real client, and checks every message.
func (r *rig) client(options ...client.Option) *client.Client {
	r.Helper()
	var reach transport.Transport = wiretest.TransportFunc(func(context.Context) (transport.Conn, error) { return r.dial(), nil })
	if suite.OverHTTP(r) {
		reach = transporttest.NewSite(r.asPrincipal(), r, r.srv).Transport()
	}
	options = append(options, client.WithRevision(r.revision), client.WithLogger(nil))
	c, err := client.Connect(r.Context(), mcptest.Checked(r, reach), options...)
	r.ok(err)
	r.Cleanup(func() { c.Close() })
	return c
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// same compares the JSON of a value.
func (r *rig) same(got any, want string) {
	r.Helper()
	data, err := json.Marshal(got)
	r.ok(err)
	wiretest.Equal(r, data, want)
}

func (r *rig) contains(got any, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			r.Fatalf("got %v, want it to contain %q", got, part)
		}
	}
}

func (r *rig) refused(err error, code protocol.ErrorCode) (message string) {
	r.Helper()
	failure, ok := errors.AsType[*protocol.Error](err)
	if !ok || failure.Code != code {
		r.Fatalf("got %v, want an error with code %d", err, code)
	}
	return failure.Message
}

// tool adds a tool that takes no arguments and returns text.
func (r *rig) tool(name string, run func(context.Context, *server.Request) (string, error)) {
	r.Helper()
	r.ok(server.AddTool(r.srv, protocol.Tool{Name: name}, func(ctx context.Context, req *server.Request, _ json.RawMessage) (string, error) {
		return run(ctx, req)
	}))
}

// stock adds a tool, a prompt, a resource and a template for each name.
func (r *rig) stock(names ...string) {
	r.Helper()
	for _, name := range names {
		r.tool(name, func(context.Context, *server.Request) (string, error) { return name, nil })
		r.ok(r.srv.AddPrompt(protocol.Prompt{Name: name}, func(context.Context, *server.Request, map[string]string) (*protocol.GetPromptResult, error) {
			return nil, nil
		}))
		r.ok(r.srv.AddResource(protocol.Resource{URI: "note://" + name, Name: name}, fixedResource(name)))
		r.ok(r.srv.AddResourceTemplate(protocol.ResourceTemplate{URITemplate: "note://" + name + "/{part}", Name: name}, fixedResource(name)))
	}
}

func fixedResource(text string) server.ResourceHandler {
	return func(context.Context, *server.Request, string, url.Values) (*protocol.ReadResourceResult, error) {
		return &protocol.ReadResourceResult{Contents: []protocol.ResourceBody{&protocol.TextResourceContents{Text: text}}}, nil
	}
}

// text calls a tool, and returns its one text block, marked if it is an error.
func (r *rig) text(c *client.Client, tool, arguments string) string {
	r.Helper()
	result, err := c.CallTool(r.Context(), tool, json.RawMessage(arguments))
	r.ok(err)
	if len(result.Content) != 1 {
		r.Fatalf("got %d blocks, want one", len(result.Content))
	}
	text := result.Content[0].(*protocol.TextContent).Text
	if result.IsError {
		return "error: " + text
	}
	return text
}

func (r *rig) says(c *client.Client, tool, arguments, want string) {
	r.Helper()
	if got := r.text(c, tool, arguments); got != want {
		r.Fatalf("%s %s says %q, want %q", tool, arguments, got, want)
	}
}

// listedNames returns the names of what a list yields.
func listedNames[T any](r *rig, list iter.Seq2[T, error]) []string {
	r.Helper()
	names := []string{}
	for item, err := range list {
		r.ok(err)
		data, err := json.Marshal(item)
		r.ok(err)
		name, _ := rawjson.String(rawjson.Get(data, "name"))
		names = append(names, name)
	}
	return names
}

type rigLog struct {
	mu    sync.Mutex
	lines bytes.Buffer
}

func (l *rigLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lines.Write(line)
}

func (l *rigLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lines.String()
}

// A rigPeer is a scripted client that is past the handshake, if there is one.
type rigPeer struct {
	*wiretest.Peer
	rig          *rig
	capabilities string
}

func (r *rig) peer(capabilities string) *rigPeer {
	r.Helper()
	p := &rigPeer{wiretest.PeerOn(r, r.dial()), r, capabilities}
	p.Settle = suite.OverHTTP(r)
	if r.revision.Traits().Handshake {
		p.result("initialize", fmt.Sprintf(`{"protocolVersion":%q,"capabilities":%s,"clientInfo":{"name":"peer","version":"1"}}`, r.revision, capabilities))
		p.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	}
	return p
}

// request sends a request with the _meta that the revision needs. The id is JSON.
func (p *rigPeer) request(id, method, params string) {
	p.rig.Helper()
	if !p.rig.revision.Traits().Handshake {
		meta := rawjson.Set(rawjson.Get([]byte(params), "_meta"), protocol.MetaProtocolVersion, rawjson.Quote(string(p.rig.revision)))
		params = string(rawjson.Set([]byte(params), "_meta", rawjson.Set(meta, protocol.MetaClientCapabilities, []byte(p.capabilities))))
	}
	p.Sendf(`{"jsonrpc":"2.0","id":%s,"method":%q,"params":%s}`, id, method, params)
}

// result makes a request whose reply must be the next message, and a success.
func (p *rigPeer) result(method, params string) wiretest.Message {
	p.rig.Helper()
	p.request(`"call"`, method, params)
	reply := p.Receive()
	if reply.Get("id") != `"call"` || reply.Get("result") == "" {
		p.rig.Fatalf("%s %s: got %s, want its result", method, params, reply)
	}
	return reply.Get("result")
}

// failure is result for a request that must fail.
func (p *rigPeer) failure(method, params string, code protocol.ErrorCode) wiretest.Message {
	p.rig.Helper()
	p.request(`"call"`, method, params)
	reply := p.Receive()
	if reply.Get("id") != `"call"` || string(reply.Get("error", "code")) != fmt.Sprint(int64(code)) {
		p.rig.Fatalf("%s %s: got %s, want error %d", method, params, reply, code)
	}
	return reply.Get("error")
}

// has checks members of a message, given as pairs of a dotted path and JSON. No
// JSON means no such member.
func (r *rig) has(message wiretest.Message, pairs ...string) {
	r.Helper()
	for i := 0; i < len(pairs); i += 2 {
		got, want := message.Get(strings.Split(pairs[i], ".")...), pairs[i+1]
		if (got == "") != (want == "") {
			r.Fatalf("%s is %q, want %q, in %s", pairs[i], got, want, message)
		} else if want != "" {
			wiretest.Equal(r, got, want)
		}
	}
}
