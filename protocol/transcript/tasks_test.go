package transcript_test

import (
	"fmt"
	"testing"
)

const taskTimes = `"taskId":"a","createdAt":"c","lastUpdatedAt":"u"`

func TestTasksOnRequestAreFollowed(t *testing.T) {
	state := func(status string) string { return fmt.Sprintf(`{%s,"ttl":1,"status":%q}`, taskTimes, status) }
	created := request(1, "tools/call", `{"name":"t","task":{}}`) + "\n" + result(1, `{"task":`+state("working")+`}`)
	fetch, get := request(2, "tasks/result", `{"taskId":"a"}`), request(2, "tasks/get", `{"taskId":"a"}`)
	const related = `{"_meta":{"io.modelcontextprotocol/related-task":{"taskId":"a"}},`
	run(t, []scenario{
		{"a good result", lines{legacy, created, fetch, result(2, related+`"content":[]}`)}, ""},
		{"a result that is no tool's", lines{legacy, created, fetch, result(2, related+`"content":7}`)}, "6 schema /result/content"},
		{"in a later session", lines{legacy, created, legacy, fetch, result(2, related+`"content":7}`)}, "8 schema /result/content"},
		{"of a task that was not seen", lines{legacy, fetch, result(2, related+`"content":7}`)}, ""},
		{"a result without its task", lines{legacy, created, fetch, result(2, `{"content":[]}`)}, "6 task /result/_meta"},
		{"a task for a result", lines{legacy, created, fetch, result(2, related+`"task":`+state("working")+`}`)}, "6 task /result"},
		{"two endings", lines{legacy, notification("notifications/tasks/status", state("cancelled")), get, result(2, state("completed"))}, "5 task /result/status"},
		{"a late state", lines{legacy, get, result(2, state("completed")), notification("notifications/tasks/status", state("working"))}, ""},
	})
}

func TestTasksOfTheExtensionAreFollowed(t *testing.T) {
	const declared = `{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",` +
		`"io.modelcontextprotocol/clientCapabilities":{"extensions":{"io.modelcontextprotocol/tasks":{}}}},`
	const state = taskTimes + `,"ttlMs":1,"status":`
	handle := result(1, `{"resultType":"task",`+state+`"working"}`)
	get := request(2, "tasks/get", declared+`"taskId":"a"}`)
	completed := func(inner string) string {
		return result(2, `{"resultType":"complete",`+state+`"completed","result":`+inner+`}`)
	}
	run(t, []scenario{
		{"a good result", lines{request(1, "tools/call", declared+`"name":"t"}`), handle, get, completed(`{"content":[]}`)}, ""},
		{"undeclared", lines{request(1, "tools/call", modern[:len(modern)-1]+`,"name":"t"}`), handle}, "2 schema /result/resultType"},
		{"a result that is no tool's", lines{get, completed(`{"content":[{"type":"text"}]}`)}, "2 schema /result/result/content/0"},
		{"a result that is not final", lines{get, completed(`{"resultType":"input_required","requestState":"s"}`)}, "2 task /result/result"},
		{"in a notification", lines{get, notification("notifications/tasks", `{`+state+`"completed","result":{"content":7}}`)}, "2 schema /params/result/content"},
		{"two endings", lines{get, completed(`{"content":[]}`), notification("notifications/tasks", `{`+state+`"cancelled"}`)}, "3 task /params/status"},
	})
}
