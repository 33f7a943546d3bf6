package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/event"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/task"
)

const takesTasks = `{"extensions":{"io.modelcontextprotocol/tasks":{}},"elicitation":{}}`

type taskBody = func(context.Context, *server.Request) (string, error)

func taskRigs(t *testing.T, test func(*rig)) {
	t.Helper()
	rigsFrom(t, protocol.V20251125, test)
}

func longTool(name string, support protocol.TaskSupport) protocol.Tool {
	return protocol.Tool{Name: name, Execution: &protocol.ToolExecution{TaskSupport: support}}
}

// job adds a long-running tool, whose tasks are stopped when the test ends.
func (r *rig) job(name string, run taskBody) {
	r.Helper()
	srv := r.srv
	r.ok(server.AddTool(srv, longTool(name, protocol.TaskSupportOptional), func(ctx context.Context, req *server.Request, _ json.RawMessage) (string, error) {
		return run(ctx, req)
	}))
	r.Cleanup(func() { _ = srv.DrainTasks(r.Context()) })
}

// lasting returns a body that takes its time, and notes why it was stopped.
func lasting(length time.Duration, stopped chan<- error) taskBody {
	return func(ctx context.Context, _ *server.Request) (string, error) {
		select {
		case <-time.After(length):
			return "done", nil
		case <-ctx.Done():
			if stopped != nil {
				stopped <- context.Cause(ctx)
			}
			return "", ctx.Err()
		}
	}
}

type signature struct {
	Name string `json:"name"`
}

func needsSignature(ctx context.Context, req *server.Request) (string, error) {
	form, err := server.Elicit[signature](req, "signature", "Sign").Answer(ctx)
	return "signed " + form.Value.Name, err
}

// signer answers each form with its message, after a while.
func signer(asked *atomic.Int32) client.Option {
	return client.WithElicitation(func(_ context.Context, params protocol.ElicitRequestParams) (*protocol.ElicitResult, error) {
		asked.Add(1)
		time.Sleep(5 * time.Second)
		var result protocol.ElicitResult
		return &result, json.Unmarshal([]byte(`{"action":"accept","content":{"name":"`+params.(*protocol.ElicitRequestFormParams).Message+`"}}`), &result)
	})
}

func (r *rig) start(c *client.Client, tool string) client.Task {
	r.Helper()
	started, err := c.StartTool(r.Context(), tool, nil)
	if r.ok(err); started.ID == "" {
		r.Fatalf("got no task, but %s", started.Result)
	}
	return started
}

func (r *rig) yields(c *client.Client, started client.Task, want string) {
	r.Helper()
	result, err := c.WaitTask(r.Context(), started)
	r.ok(err)
	r.same(result.Content, `[{"type":"text","text":"`+want+`"}]`)
}

func (r *rig) stands(c *client.Client, started client.Task, want protocol.TaskStatus) (message string) {
	r.Helper()
	state, err := c.TaskStatus(r.Context(), started)
	if r.ok(err); state.Status != want {
		r.Fatalf("the task is %s (%s), want %s", state.Status, state.StatusMessage, want)
	}
	return state.StatusMessage
}

func (r *rig) matches(err, want error) {
	r.Helper()
	if !errors.Is(err, want) {
		r.Fatalf("got %v, want %v", err, want)
	}
}

// A storeLink is one replica's way to a store. While it is cut, calls hang.
type storeLink struct {
	task.Store
	cut   atomic.Bool
	swaps atomic.Int32
}

func (l *storeLink) pass(ctx context.Context) context.Context {
	if l.cut.Load() {
		<-ctx.Done()
	}
	return ctx
}

func (l *storeLink) Create(ctx context.Context, r task.Record, lifetime time.Duration, limit int) error {
	return l.Store.Create(l.pass(ctx), r, lifetime, limit)
}

func (l *storeLink) Get(ctx context.Context, owner, id string) (task.Record, error) {
	return l.Store.Get(l.pass(ctx), owner, id)
}

func (l *storeLink) Swap(ctx context.Context, r task.Record) error {
	l.swaps.Add(1)
	return l.Store.Swap(l.pass(ctx), r)
}

type taskReplica struct {
	*rig
	link *storeLink
}

// taskReplicas returns two servers with one store and one tool, "job". Without a
// bus, neither hears the other's events.
func (r *rig) taskReplicas(bus event.Bus, run taskBody) (a, b taskReplica) {
	store := task.NewMemoryStore(1 << 20)
	replica := func() taskReplica {
		one := taskReplica{new(*r), &storeLink{Store: store}}
		one.configure(server.WithTaskStore(one.link), server.WithBus(bus))
		one.job("job", run)
		return one
	}
	return replica(), replica()
}
