package server_test

import (
	"context"
	"testing"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/event"
	"github.com/mcpmill/mcpmill/runtime/server"
)

func TestAServerWithoutLongRunningToolsHasNoTasks(t *testing.T) {
	taskRigs(t, func(r *rig) {
		r.stock("plain")
		r.same(r.client().Server().Capabilities.Extensions, `null`)
		r.same(r.client().Server().Capabilities.Tasks, `null`)
		p := r.peer(takesTasks)
		p.failure("tasks/get", `{"taskId":"a"}`, protocol.CodeMethodNotFound)
		r.has(p.result("tools/call", `{"name":"plain","task":{}}`), "content", `[{"type":"text","text":"plain"}]`)
	})
}

func (r *rig) requiredJob() {
	r.ok(server.AddTool(r.srv, longTool("required", protocol.TaskSupportRequired), func(context.Context, *server.Request, struct{}) (string, error) {
		return "done", nil
	}))
}

func TestTheExtensionMustBeDeclared(t *testing.T) {
	rigsWithoutHandshake(t, func(r *rig) {
		early := r.client()
		r.job("job", lasting(time.Second, nil))
		r.requiredJob()
		p := r.peer(`{}`)
		r.has(p.result("tools/call", `{"name":"job"}`), "resultType", `"complete"`)
		for method, params := range map[string]string{
			"tools/call":           `{"name":"required"}`,
			"tasks/get":            `{"taskId":"a"}`,
			"tasks/cancel":         `{"taskId":"a"}`,
			"tasks/update":         `{"taskId":"a","inputResponses":{}}`,
			"subscriptions/listen": `{"notifications":{"taskIds":["a"]}}`,
		} {
			r.has(p.failure(method, params, protocol.CodeMissingCapability), "data.requiredCapabilities", `{"extensions":{"io.modelcontextprotocol/tasks":{}}}`)
		}
		r.says(early, "required", `{}`, "done")
	})
}

func TestATaskOnRequestKeepsToItsRevision(t *testing.T) {
	rigsWhere(t, func(r protocol.Revision) bool { return r == protocol.V20251125 }, func(r *rig) {
		r.stock("plain")
		r.requiredJob()
		r.job("job", func(ctx context.Context, req *server.Request) (string, error) {
			time.Sleep(time.Second)
			r.ok(req.Progress(ctx, 1, 2, "half"))
			time.Sleep(time.Second)
			return "done", nil
		})
		p := r.peer(`{}`)
		p.failure("tools/call", `{"name":"plain","task":{}}`, protocol.CodeMethodNotFound)
		p.failure("tools/call", `{"name":"required"}`, protocol.CodeMethodNotFound)

		created := p.result("tools/call", `{"name":"job","task":{"ttl":60000},"_meta":{"progressToken":1}}`)
		r.has(created, "task.status", `"working"`, "task.ttl", `60000`, "resultType", "")
		named := `{"taskId":` + string(created.Get("task", "taskId")) + `}`
		related := `{"io.modelcontextprotocol/related-task":` + named + `}`
		r.has(p.Receive(), "method", `"notifications/progress"`, "params._meta", related)
		r.has(p.Receive(), "method", `"notifications/tasks/status"`, "params.statusMessage", `"half"`, "params._meta", "")
		r.has(p.Receive(), "params.status", `"completed"`, "params.result", "")
		r.has(p.result("tasks/result", named), "_meta", related, "content", `[{"type":"text","text":"done"}]`)
		p.failure("tasks/cancel", named, protocol.CodeInvalidParams)
		r.has(p.result("tools/call", `{"name":"job","task":{"ttl":9000000000000000000}}`), "task.ttl", `3600000`)
		r.ok(r.srv.DrainTasks(r.Context()))
	})
}

func TestAStreamFollowsATaskOfAnotherReplica(t *testing.T) {
	rigsWithoutHandshake(t, func(r *rig) {
		a, b := r.taskReplicas(event.NewBus(), lasting(10*time.Second, nil))
		started := a.start(a.client(), "job")
		sub, err := b.client().Listen(r.Context(), protocol.SubscriptionFilter{TaskIDs: []string{started.ID}})
		r.ok(err)
		defer sub.Close()
		for e, err := range sub.Events() {
			r.ok(err)
			r.same(e.TaskID, `"`+started.ID+`"`)
			break
		}

		p := b.peer(takesTasks)
		p.request("1", "subscriptions/listen", `{"notifications":{"taskIds":["`+started.ID+`","unknown"]}}`)
		r.has(p.Receive(), "params.notifications", `{"taskIds":["`+started.ID+`"]}`)
		r.has(p.Receive(), "method", `"notifications/tasks"`, "params.status", `"working"`, "params._meta", `{"io.modelcontextprotocol/subscriptionId":1}`)
		r.has(p.Receive(), "params.status", `"completed"`, "params.result.content", `[{"type":"text","text":"done"}]`)
	})
}

func TestAResultIsSievedForWhoeverFetchesIt(t *testing.T) {
	taskRigs(t, func(r *rig) {
		r.ok(server.AddTool(r.srv, longTool("list", protocol.TaskSupportOptional), func(context.Context, *server.Request, struct{}) ([]int, error) {
			return []int{1}, nil
		}))
		named := `{"taskId":"` + r.start(r.client(), "list").ID + `"}`
		time.Sleep(time.Second)
		r.revision = protocol.V20251125
		r.has(r.peer(`{}`).result("tasks/result", named), "structuredContent", `{"result":[1]}`, "resultType", "")
		r.revision = protocol.V20260728
		r.has(r.peer(takesTasks).result("tasks/get", named), "result.structuredContent", `[1]`, "result._meta", "", "ttl", "", "ttlMs", "3600000")
	})
}
