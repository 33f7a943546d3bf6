package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/server"
)

func addTaskTools(srv *server.Server) error {
	const optional, required = protocol.TaskSupportOptional, protocol.TaskSupportRequired
	long := func(name, description string, support protocol.TaskSupport) protocol.Tool {
		return protocol.Tool{Name: name, Description: description, Execution: &protocol.ToolExecution{TaskSupport: support}}
	}
	return errors.Join(
		addTool(srv, "greet", "Say hello at once", sayHello),
		server.AddTool(srv, long("slow_compute", "Take some seconds", optional), slowCompute),
		server.AddTool(srv, long("failing_job", "Report an error after a second", required), failingJob),
		server.AddTool(srv, long("protocol_error_job", "Crash", optional), crashingJob),
		server.AddTool(srv, long("confirm_delete", "Ask before pretending to delete a file", optional), confirmDelete),
		server.AddTool(srv, long("multi_input", "Ask two things at once", optional), askTwice),
		server.AddPreparedTool(srv, long("test_tool_with_task", "Ask for a name, and then greet in a task", required), learnName, sayHello),
	)
}

func sayHello(_ context.Context, _ *server.Request, p person) (string, error) {
	return "Hello, " + p.Name + "!", nil
}

type computation struct {
	Seconds float64 `json:"seconds"`
	Label   string  `json:"label,omitempty"`
}

func slowCompute(ctx context.Context, _ *server.Request, c computation) (string, error) {
	select {
	case <-time.After(time.Duration(c.Seconds * float64(time.Second))):
		return "Computed " + c.Label, nil
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func failingJob(ctx context.Context, req *server.Request, _ none) (string, error) {
	_, err := slowCompute(ctx, req, computation{Seconds: 1})
	return "", errors.Join(errors.New("the job failed"), err)
}

func crashingJob(context.Context, *server.Request, none) (string, error) { panic("the job crashed") }

type consent struct {
	Confirm bool   `json:"confirm"`
	Name    string `json:"name,omitempty"`
}

type deletion struct {
	Filename string `json:"filename"`
}

func confirmDelete(ctx context.Context, req *server.Request, d deletion) (string, error) {
	form, err := server.Elicit[consent](req, "confirm", "Delete "+d.Filename+"?").Answer(ctx)
	if err != nil || !form.Value.Confirm {
		return "Kept " + d.Filename, err
	}
	return "Deleted " + d.Filename, nil
}

func askTwice(ctx context.Context, req *server.Request, _ none) (string, error) {
	first, second := server.Elicit[consent](req, "first", "Who signs?"), server.Elicit[consent](req, "second", "Who countersigns?")
	a, err := first.Answer(ctx)
	if err != nil {
		return "", err
	}
	b, err := second.Answer(ctx)
	return fmt.Sprintf("Signed by %s and %s", a.Value.Name, b.Value.Name), err
}

func learnName(ctx context.Context, req *server.Request, _ none) (person, error) {
	form, err := askName(req).Answer(ctx)
	return form.Value, err
}
