package bridge_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/event"
	"github.com/mcpmill/mcpmill/runtime/mcptest"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport"
)

const note = "test://note"

var echo = protocol.NewMethod[json.RawMessage, map[string]any]("example.com/echo")

// An upstream has one revision, and like a command a new server for each connection.
type upstream struct {
	revision protocol.Revision
	runs     atomic.Int32 // of the tool "ask"
	started  chan struct{}
	ended    chan string   // why a call was cancelled, or its question failed
	closed   chan struct{} // a connection
	told     chan string

	mu    sync.Mutex
	conns []*process
}

func newUpstream(revision protocol.Revision) *upstream {
	return &upstream{
		revision: revision, started: make(chan struct{}, 64), ended: make(chan string, 64), closed: make(chan struct{}, 64), told: make(chan string, 64),
	}
}

type process struct {
	transport.Conn
	killed atomic.Bool
	closed func()
}

func (p *process) Read() (transport.Message, error) {
	message, err := p.Conn.Read()
	if p.killed.Load() {
		return transport.Message{}, errors.New("signal: killed")
	}
	return message, err
}

func (p *process) Close() error {
	defer p.closed()
	return p.Conn.Close()
}

func (u *upstream) Connect(ctx context.Context) (transport.Conn, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	p := &process{closed: func() {}}
	if len(u.conns) > 0 { // the first is the bridge's probe
		p.closed = sync.OnceFunc(func() { u.closed <- struct{}{} })
	}
	var err error
	p.Conn, err = mcptest.Transport(u.newServer(len(u.conns), p)).Connect(ctx)
	u.conns = append(u.conns, p)
	return p, err
}

type form struct {
	Text string `json:"text"`
}

func (u *upstream) newServer(number int, p *process) *server.Server {
	srv := server.New("upstream", "7", server.WithRevisions(u.revision), server.WithInstructions("Be brief."), server.WithLogger(quiet),
		server.WithGracePeriod(10*time.Millisecond), server.WithCapabilities(protocol.ServerCapabilities{Experimental: map[string]json.RawMessage{"x": []byte(`{}`)}}))
	var errs []error
	tool := func(name string, run func(context.Context, *server.Request) (string, error)) {
		errs = append(errs, server.AddTool(srv, protocol.Tool{Name: name}, func(ctx context.Context, req *server.Request, _ struct{}) (string, error) {
			return run(ctx, req)
		}))
	}
	tool("process", func(context.Context, *server.Request) (string, error) { return fmt.Sprint(number), nil })
	tool("who", func(_ context.Context, req *server.Request) (string, error) {
		has := req.Capabilities()
		return fmt.Sprint(req.Client().Name, " ", has.Elicitation != nil, has.Sampling != nil, has.Roots != nil), nil
	})
	tool("ask", u.ask)
	tool("linger", lingering())
	tool("consult", consult)
	tool("roots", keepingRoots())
	tool("work", func(ctx context.Context, req *server.Request) (string, error) {
		return "done", errors.Join(req.Progress(ctx, 1, 2, "half"), req.Log(ctx, protocol.LoggingLevelInfo, "", "chatter"),
			req.Log(ctx, protocol.LoggingLevelError, "", "trouble"), req.Progress(ctx, 2, 2, "all"))
	})
	tool("hang", func(ctx context.Context, _ *server.Request) (string, error) {
		u.started <- struct{}{}
		<-ctx.Done()
		u.ended <- context.Cause(ctx).Error()
		return "", ctx.Err()
	})
	tool("touch", func(ctx context.Context, _ *server.Request) (string, error) {
		return "touched", srv.Publish(ctx, event.Event{Kind: event.ResourceUpdated, URI: note})
	})
	tool("shrink", func(context.Context, *server.Request) (string, error) {
		return fmt.Sprint(srv.RemoveTool("shrink")), nil
	})
	tool("refuse", func(context.Context, *server.Request) (string, error) {
		return "", &protocol.Error{Code: 402, Message: "Pay first", Data: []byte(`{"price":3}`)}
	})
	tool("die", func(context.Context, *server.Request) (string, error) { p.killed.Store(true); return "", nil })
	var visited atomic.Bool
	tool("visit", func(context.Context, *server.Request) (string, error) {
		if visited.Swap(true) {
			return "signed in", nil
		}
		return "", &protocol.Error{Code: protocol.CodeURLElicitationRequired, Message: "Sign in",
			Data: []byte(`{"elicitations":[{"mode":"url","elicitationId":"e","message":"Sign in","url":"https://example.com/"}]}`)}
	})
	if err := errors.Join(append(errs, u.addOthers(srv))...); err != nil {
		panic(err)
	}
	return srv
}

func (u *upstream) addOthers(srv *server.Server) error {
	either := protocol.Tool{Name: "either", OutputSchema: []byte(`{"anyOf":[{"type":"object","required":["a"]},{"type":"string"}]}`)}
	long := protocol.Tool{Name: "long", Execution: &protocol.ToolExecution{TaskSupport: protocol.TaskSupportRequired}}
	return errors.Join(
		server.AddTool(srv, long, func(ctx context.Context, req *server.Request, _ struct{}) (string, error) { return u.ask(ctx, req) }),
		server.AddTool(srv, protocol.Tool{Name: "primes"}, func(context.Context, *server.Request, struct{}) ([]int, error) { return []int{2, 3}, nil }),
		server.AddTool(srv, either, func(context.Context, *server.Request, struct{}) (json.RawMessage, error) {
			return []byte(`{"a":1}`), nil
		}),
		srv.AddResource(protocol.Resource{URI: note, Name: "note"}, func(context.Context, *server.Request, string, url.Values) (*protocol.ReadResourceResult, error) {
			return &protocol.ReadResourceResult{Contents: []protocol.ResourceBody{&protocol.TextResourceContents{Text: "hello"}}}, nil
		}),
		server.Handle(srv, echo, func(_ context.Context, _ *server.Request, params *json.RawMessage) (*map[string]any, error) {
			return &map[string]any{"got": params}, nil
		}),
		server.HandleNotification(srv, protocol.NewNotification[form]("example.com/tell"), func(_ context.Context, _ *server.Request, f *form) error {
			u.told <- f.Text
			return nil
		}),
	)
}

// ask asks twice, and logs the answers.
func (u *upstream) ask(ctx context.Context, req *server.Request) (text string, err error) {
	if _, err := server.Once(req, "run", func() (int32, error) { return u.runs.Add(1), nil }); err != nil {
		return "", err
	}
	for _, key := range []string{"first", "second"} {
		got, err := server.Elicit[form](req, key, key).Answer(ctx)
		if err != nil {
			if !errors.Is(err, server.ErrInputRequired) {
				u.ended <- err.Error()
			}
			return "", err
		}
		text += got.Value.Text
	}
	return text, req.Log(ctx, protocol.LoggingLevelError, "", text)
}

// lingering logs and asks about its last call on the connection, outside any call.
func lingering() func(context.Context, *server.Request) (string, error) {
	var called atomic.Bool
	return func(ctx context.Context, req *server.Request) (string, error) {
		if !called.Swap(true) {
			return "done", nil
		}
		entry := &protocol.LoggingMessageNotificationParams{Level: protocol.LoggingLevelError, Data: []byte(`"of the last call"`)}
		logErr := server.Notify(ctx, req.Session, protocol.NotificationsMessage, entry)
		question := json.RawMessage(`{"message":"Of the last call","requestedSchema":{"type":"object","properties":{}}}`)
		_, err := server.Call(ctx, req.Session, protocol.NewMethod[json.RawMessage, json.RawMessage](protocol.ElicitationCreate.Name()), &question)
		return "done", errors.Join(logErr, err)
	}
}

func consult(ctx context.Context, req *server.Request) (string, error) {
	rooted := server.Ask(req, "roots", protocol.RootsList, nil)
	sampled, err := server.Ask(req, "sample", protocol.SamplingCreateMessage, &protocol.CreateMessageRequestParams{MaxTokens: 9}).Answer(ctx)
	if err != nil {
		return "", err
	}
	roots, err := rooted.Answer(ctx)
	if err != nil {
		return "", err
	}
	return sampled.Model + " " + roots.Roots[0].URI, nil
}

// keepingRoots asks for the roots once for its connection, as older servers do.
func keepingRoots() func(context.Context, *server.Request) (string, error) {
	var kept atomic.Pointer[string]
	return func(ctx context.Context, req *server.Request) (string, error) {
		if kept.Load() == nil {
			roots, err := server.Ask(req, "roots", protocol.RootsList, nil).Answer(ctx)
			if err != nil {
				return "", err
			}
			kept.Store(&roots.Roots[0].URI)
		}
		return *kept.Load(), nil
	}
}
