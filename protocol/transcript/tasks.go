package transcript

import (
	"fmt"

	"github.com/mcpmill/mcpmill/internal/rawjson"
	"github.com/mcpmill/mcpmill/protocol"
)

// task is what earlier messages have shown of a task.
type task struct {
	method string // of the request that created it; empty if that was not seen
	// ending is its final status at a revision. Revisions differ on whether a
	// tool's own error is a failure.
	ending  protocol.TaskStatus
	endedAt protocol.Revision
}

// taskCall notes what a request's response will be judged by, and checks the state
// that a notification brings.
func (c *Checker) taskCall(m *message, r protocol.Revision, pending *call) {
	switch m.name {
	case protocol.NotificationsTasks.Name(), protocol.NotificationsTasksStatus.Name():
		c.taskState(m, r, "/params", m.params)
	case protocol.TasksResult.Name():
		pending.task = keyOf(rawjson.Get(m.params, "taskId"))
	}
	pending.takesTask = rawjson.Get(m.params, "task") != nil
	if !r.Traits().Handshake {
		pending.takesTask = rawjson.Get(m.params, "_meta", protocol.MetaClientCapabilities, "extensions", protocol.ExtensionTasks) != nil
	}
}

// taskResult checks a result that creates a task or tells of one.
func (c *Checker) taskResult(m *message, r protocol.Revision, request *call) {
	switch request.method {
	case protocol.TasksGet.Name(), protocol.TasksCancel.Name():
		c.taskState(m, r, "/result", m.result)
	case protocol.TasksResult.Name():
		c.taskPayload(m, r, request.task)
	default:
		c.taskCreation(m, r, request)
	}
}

func (c *Checker) taskCreation(m *message, r protocol.Revision, request *call) {
	if !isTask(r, request.method, m.result) {
		return
	}
	created, pointer, unasked := m.result, "/result/resultType", "declare the extension "+protocol.ExtensionTasks
	if r.Traits().Handshake {
		created, pointer, unasked = rawjson.Get(m.result, "task"), "/result/task", "ask for one"
	}
	if !request.takesTask {
		c.fail(m.place, protocol.RuleSchema, pointer, "got a task, but the request did not "+unasked)
	}
	c.tasks.put(keyOf(rawjson.Get(created, "taskId")), task{method: request.method})
}

// isTask knows a result that is valid only as a task to poll.
func isTask(r protocol.Revision, method string, result []byte) bool {
	if !r.Traits().Handshake {
		kind, _ := rawjson.String(rawjson.Get(result, "resultType"))
		return kind == "task" && r.ValidateResult(method, result) == nil
	}
	return rawjson.Get(result, "task") != nil && r.ValidateResult(method, result) == nil &&
		r.ValidateResult(method, rawjson.Set(result, "task", nil)) != nil
}

// taskState checks that a task ends in one way only, and the result that it holds. A
// running state proves nothing, as it may have been on its way when the task ended.
func (c *Checker) taskState(m *message, r protocol.Revision, pointer string, state []byte) {
	key := keyOf(rawjson.Get(state, "taskId"))
	name, _ := rawjson.String(rawjson.Get(state, "status"))
	status := protocol.TaskStatus(name)
	if key.kind == noID || status != protocol.TaskStatusCompleted && status != protocol.TaskStatusFailed && status != protocol.TaskStatusCancelled {
		return
	}
	known, _ := c.tasks.get(key)
	if known.endedAt == r && known.ending != status {
		c.fail(m.place, RuleTask, pointer+"/status", fmt.Sprintf("the task is %s, but it had already ended as %s", status, known.ending))
	}
	known.ending, known.endedAt = status, r
	c.tasks.put(key, known)
	if result := rawjson.Get(state, "result"); rawjson.IsObject(result) && !r.Traits().Handshake {
		// The extension makes tasks of tool calls alone. Its examples leave out the result's type.
		if rawjson.Get(result, "resultType") == nil {
			result = rawjson.Set(result, "resultType", []byte(`"complete"`))
		}
		c.finalResult(m, r, pointer+"/result", protocol.ToolsCall.Name(), result)
	}
}

// taskPayload checks the result of a tasks/result.
func (c *Checker) taskPayload(m *message, r protocol.Revision, key idKey) {
	if key.kind == noID || !rawjson.IsObject(m.result) {
		return
	}
	if keyOf(rawjson.Get(m.result, "_meta", protocol.MetaRelatedTask, "taskId")) != key {
		c.fail(m.place, RuleTask, "/result/_meta", "the result must name its task in "+quote(protocol.MetaRelatedTask))
	}
	if known, _ := c.tasks.get(key); known.method != "" {
		c.finalResult(m, r, "/result", known.method, m.result)
	}
}

// finalResult checks a task's result as that of the request which created it.
func (c *Checker) finalResult(m *message, r protocol.Revision, pointer, method string, result []byte) {
	kind, _ := rawjson.String(rawjson.Get(result, "resultType"))
	if isTask(r, method, result) || kind == "input_required" && !r.Traits().Handshake {
		c.fail(m.place, RuleTask, pointer, "a task's result must be the final one of its request")
		return
	}
	c.violations(m.place, pointer, r.CheckResult(method, result))
}
