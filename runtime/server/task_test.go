package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/server"
)

func TestALongRunningToolGivesTheSameValueAtEveryRevision(t *testing.T) {
	rigs(t, func(r *rig) {
		r.ok(server.AddTool(r.srv, longTool("primes", protocol.TaskSupportRequired), func(context.Context, *server.Request, struct{}) ([]int, error) {
			time.Sleep(30 * time.Second)
			return []int{2, 3}, nil
		}))
		c := r.client()
		primes, err := client.CallToolAs[[]int](r.Context(), c, "primes", nil)
		r.ok(err)
		r.same(primes, `[2,3]`)

		started, err := c.StartTool(r.Context(), "primes", nil)
		if r.ok(err); (started.ID != "") != (r.revision >= protocol.V20251125) {
			r.Fatalf("got the handle %+v", started)
		}
		stored, err := json.Marshal(started)
		r.ok(err)
		r.ok(c.Close())
		var restored client.Task
		r.ok(json.Unmarshal(stored, &restored))
		r.yields(r.client(), restored, "[2,3]")
	})
}

func TestATaskOutlastsTheClientsTimeOutsAndIsPolledAsTold(t *testing.T) {
	taskRigs(t, func(r *rig) {
		r.configure(server.WithTaskLimits(server.TaskLimits{PollInterval: time.Minute}))
		r.job("job", lasting(30*time.Minute, nil))
		var polls int
		c := r.client(client.WithMiddleware(func(next client.Sender) client.Sender {
			return func(ctx context.Context, req *client.Request) (json.RawMessage, error) {
				if req.Method == "tasks/get" {
					polls++
				}
				return next(ctx, req)
			}
		}))
		if r.says(c, "job", `{}`, "done"); polls < 30 || polls > 70 {
			r.Fatalf("polled %d times, want once a minute and more often at first", polls)
		}
	})
}

func TestProgressBecomesTheStatusWithoutFloodingTheStore(t *testing.T) {
	taskRigs(t, func(r *rig) {
		a, _ := r.taskReplicas(nil, func(ctx context.Context, req *server.Request) (string, error) {
			for i := range 1000 {
				_ = req.Progress(ctx, float64(i), 1000, "reading")
			}
			time.Sleep(3 * time.Second)
			err := req.Progress(ctx, 1000, 1000, "")
			time.Sleep(3 * time.Second)
			return "done", err
		})
		var seen []string
		_, err := a.client().CallTool(r.Context(), "job", nil, client.WithTaskStatus(func(state protocol.Task) {
			seen = append(seen, string(state.Status)+" "+state.StatusMessage)
		}))
		r.ok(err)
		r.same(seen, `["working ","working reading","working 1000 of 1000","completed "]`)
		if swaps := a.link.swaps.Load(); swaps > 5 {
			r.Fatalf("wrote the task %d times", swaps)
		}
	})
}

func TestATaskAsksBeforeItExistsAndWhileItRuns(t *testing.T) {
	rigsFrom(t, protocol.V20250618, func(r *rig) {
		var asked atomic.Int32
		r.ok(server.AddPreparedTool(r.srv, longTool("deed", protocol.TaskSupportOptional),
			func(ctx context.Context, req *server.Request, _ struct{}) (string, error) {
				return needsSignature(ctx, req)
			},
			func(ctx context.Context, req *server.Request, deed string) (string, error) {
				for _, witness := range []*server.Question[server.Form[signature]]{server.Elicit[signature](req, "a", "A"), server.Elicit[signature](req, "b", "B")} {
					form, err := witness.Answer(ctx)
					if err != nil {
						return "", err
					}
					deed += " " + form.Value.Name
				}
				return deed, nil
			}))
		if r.says(r.client(signer(&asked)), "deed", `{}`, "signed Sign A B"); asked.Load() != 3 {
			r.Fatalf("asked %d times, want 3", asked.Load())
		}
		_, err := r.client().CallTool(r.Context(), "deed", nil)
		if !r.revision.Traits().Handshake {
			r.refused(err, protocol.CodeMissingCapability)
		}
	})
}

func TestInputForATaskCanBeGivenByHand(t *testing.T) {
	rigsWithoutHandshake(t, func(r *rig) {
		r.job("job", needsSignature)
		c := r.client(signer(nil))
		_, err := c.CallTool(r.Context(), "job", nil, client.WithManualInput())
		waiting, _ := errors.AsType[*client.TaskError](err)
		if required, _ := errors.AsType[*client.InputRequiredError](err); waiting == nil || required == nil || required.Requests["signature"] == nil {
			r.Fatalf("got %v, want the task and its question", err)
		}
		r.peer(takesTasks).failure("tasks/update", `{"taskId":"`+waiting.Task.ID+`","inputResponses":{"signature":{"roots":[]}}}`, protocol.CodeInvalidParams)
		r.peer(takesTasks).result("tasks/update", `{"taskId":"`+waiting.Task.ID+`","inputResponses":{"other":7}}`)
		r.stands(c, waiting.Task, protocol.TaskStatusInputRequired)

		var answers protocol.InputResponses
		r.ok(json.Unmarshal([]byte(`{"signature":{"action":"accept","content":{"name":"Ada"}}}`), &answers))
		result, err := c.WaitTask(r.Context(), waiting.Task, client.WithInput(answers, nil))
		r.ok(err)
		r.same(result.Content, `[{"type":"text","text":"signed Ada"}]`)
	})
}

func TestAQuestionThatATaskGivesUpOnIsWithdrawn(t *testing.T) {
	taskRigs(t, func(r *rig) {
		r.job("job", func(ctx context.Context, req *server.Request) (string, error) {
			brief, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			_, _ = needsSignature(brief, req)
			return lasting(time.Minute, nil)(ctx, req)
		})
		c := r.client(signer(nil))
		started := r.start(c, "job")
		time.Sleep(30 * time.Second)
		r.stands(c, started, protocol.TaskStatusInputRequired)
		time.Sleep(time.Minute)
		r.stands(c, started, protocol.TaskStatusWorking)
		r.yields(c, started, "done")
	})
}

func TestATaskFailsAsAPlainCallWould(t *testing.T) {
	taskRigs(t, func(r *rig) {
		r.job("tool", func(context.Context, *server.Request) (string, error) { return "", errors.New("no ink") })
		r.job("protocol", func(context.Context, *server.Request) (string, error) {
			return "", &protocol.Error{Code: 7, Message: "seven"}
		})
		r.job("panic", func(context.Context, *server.Request) (string, error) { panic("secret") })
		r.ok(server.AddTool(r.srv, longTool("typed", protocol.TaskSupportRequired), func(context.Context, *server.Request, signature) (string, error) { return "", nil }))
		c := r.client()
		r.says(c, "tool", `{}`, "error: no ink")
		r.contains(r.text(c, "typed", `{}`), "error: Invalid arguments")
		_, err := c.CallTool(r.Context(), "protocol", nil)
		r.same(r.refused(err, 7), `"seven"`)
		_, err = c.CallTool(r.Context(), "panic", nil)
		r.same(r.refused(err, protocol.CodeInternalError), `"Internal error"`)
		r.contains(r.log, "secret")

		started := r.start(c, "tool")
		time.Sleep(time.Second)
		r.stands(c, started, map[bool]protocol.TaskStatus{true: "failed", false: "completed"}[r.revision.Traits().Handshake])
	})
}

func TestCallToolCancelsItsTaskAndWaitTaskDoesNot(t *testing.T) {
	taskRigs(t, func(r *rig) {
		stopped := make(chan error, 1)
		r.job("job", lasting(time.Minute, stopped))
		c := r.client()
		brief := func() context.Context {
			ctx, cancel := context.WithTimeout(r.Context(), time.Second)
			r.Cleanup(cancel)
			return ctx
		}
		_, err := c.CallTool(brief(), "job", nil)
		r.matches(err, context.DeadlineExceeded)
		r.matches(<-stopped, context.Canceled)
		abandoned, _ := errors.AsType[*client.TaskError](err)
		_, err = c.WaitTask(r.Context(), abandoned.Task)
		r.matches(err, client.ErrTaskCancelled)

		started := r.start(c, "job")
		_, err = c.WaitTask(brief(), started)
		r.matches(err, context.DeadlineExceeded)
		r.yields(c, started, "done")
		r.ok(c.CancelTask(r.Context(), started))
		r.stands(c, started, protocol.TaskStatusCompleted)
	})
}

func TestATaskIsStoppedAndForgottenAtTheEndOfItsLifetime(t *testing.T) {
	taskRigs(t, func(r *rig) {
		stopped := make(chan error, 1)
		r.job("job", lasting(2*time.Hour, stopped))
		c := r.client()
		started := r.start(c, "job")
		r.matches(<-stopped, context.DeadlineExceeded)
		_, err := c.WaitTask(r.Context(), started)
		r.contains(r.refused(err, protocol.CodeInvalidParams), "expired")
	})
}

func TestATaskBelongsToItsPrincipal(t *testing.T) {
	taskRigs(t, func(r *rig) {
		r.job("job", func(_ context.Context, req *server.Request) (string, error) {
			time.Sleep(time.Minute)
			return req.Principal().Subject, nil
		})
		r.principal = &server.Principal{Subject: "ann"}
		ann := r.client()
		started := r.start(ann, "job")
		for _, r.principal = range []*server.Principal{nil, {Subject: "bob"}, {Issuer: "other", Subject: "ann"}} {
			c := r.client()
			_, err := c.WaitTask(r.Context(), started)
			r.contains(r.refused(err, protocol.CodeInvalidParams), "not found")
			r.refused(c.CancelTask(r.Context(), started), protocol.CodeInvalidParams)
			sub, err := c.Listen(r.Context(), protocol.SubscriptionFilter{TaskIDs: []string{started.ID}})
			r.ok(err)
			r.same(sub.Filter(), `{}`)
			sub.Close()
		}
		r.yields(ann, started, "ann")
	})
}

func TestOnlyAPrincipalListsTasksAndOnlyItsOwn(t *testing.T) {
	rigsWhere(t, func(r protocol.Revision) bool { return r == protocol.V20251125 }, func(r *rig) {
		r.configure(server.WithPageSize(2))
		r.job("job", lasting(0, nil))
		stranger := r.client()
		r.start(stranger, "job")
		r.same(stranger.Server().Capabilities.Tasks, `{"cancel":{},"requests":{"tools":{"call":{}}}}`)
		r.peer(`{}`).failure("tasks/list", `{}`, protocol.CodeMethodNotFound)

		r.principal = &server.Principal{Subject: "ann"}
		c := r.client()
		r.same(c.Server().Capabilities.Tasks.List, `{}`)
		own := []string{r.start(c, "job").ID, r.start(c, "job").ID, r.start(c, "job").ID}
		var listed []string
		for params := (&protocol.PaginatedRequestParams{}); len(listed) == 0 || params.Cursor != nil; {
			page, err := client.Call(r.Context(), c, protocol.TasksList, params)
			r.ok(err)
			for _, summary := range page.Tasks {
				listed = append(listed, summary.TaskID)
			}
			params.Cursor = page.NextCursor
		}
		if slices.Sort(own); !slices.Equal(listed, own) {
			r.Fatalf("listed %v, want %v", listed, own)
		}
		r.peer(`{}`).failure("tasks/list", `{"cursor":"!"}`, protocol.CodeInvalidParams)
	})
}

func TestTasksAreBoundedInNumberAndSize(t *testing.T) {
	taskRigs(t, func(r *rig) {
		r.configure(server.WithTaskLimits(server.TaskLimits{Running: 1, PerPrincipal: 2, Bytes: 4 << 10}))
		r.job("job", lasting(time.Minute, nil))
		r.job("large", func(context.Context, *server.Request) (string, error) { return strings.Repeat("x", 4<<10), nil })
		c := r.client()
		started := r.start(c, "job")
		_, err := c.StartTool(r.Context(), "job", nil)
		r.contains(r.refused(err, server.CodeOverloaded), "running tasks")
		r.yields(c, started, "done")
		_, err = c.CallTool(r.Context(), "large", nil)
		r.contains(r.refused(err, protocol.CodeInternalError), "too large")
		_, err = c.StartTool(r.Context(), "job", nil)
		r.contains(r.refused(err, server.CodeOverloaded), "stored tasks")
		time.Sleep(time.Hour)
		r.says(c, "job", `{}`, "done")
	})
}
