package protocol_test

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/mcpmill/mcpmill/protocol"
)

const taskFields = `"createdAt":"c","lastUpdatedAt":"u","taskId":"t"`

func TestTheTasksExtensionJoinsTheMethodTable(t *testing.T) {
	var got []string
	for _, info := range protocol.V20260728.Methods() {
		if info.Extension == protocol.ExtensionTasks {
			got = append(got, info.Name)
		}
	}
	if want := []string{"notifications/tasks", "tasks/cancel", "tasks/get", "tasks/update"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if info, _ := protocol.V20251125.Method("tasks/get"); info.Extension != "" {
		t.Errorf("tasks/get is the revision's own, got %+v", info)
	}
}

func TestATaskIsValidatedByItsStatus(t *testing.T) {
	for result, want := range map[string]string{
		`"status":"working"`:                             "",
		`"status":"completed","result":{}`:               "",
		`"status":"completed"`:                           `missing required key "result", expected an object`,
		`"status":"failed","error":{"code":1}`:           `/error: missing required key "message", expected a string`,
		`"status":"input_required","inputRequests":[ 1]`: `/inputRequests: got an array, expected an object`,
	} {
		var got string
		if err := protocol.V20260728.ValidateResult("tasks/get", []byte(`{"resultType":"complete","ttlMs":null,`+taskFields+`,`+result+`}`)); err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", result, got, want)
		}
	}
}

func TestOneTaskIsSievedForBothKindsOfPeer(t *testing.T) {
	merged, err := json.Marshal(protocol.GetTaskResult{
		TaskID: "t", CreatedAt: "c", LastUpdatedAt: "u", Status: protocol.TaskStatusCompleted,
		PollInterval: new(int64(5)), PollIntervalMs: new(int64(5)), Result: json.RawMessage(`{"content":[]}`),
	})
	if err != nil {
		t.Fatal(err)
	}
	for revision, want := range map[protocol.Revision]string{
		protocol.V20251125: `{` + taskFields + `,"status":"completed","pollInterval":5,"ttl":null}`,
		protocol.V20260728: `{` + taskFields + `,"status":"completed","pollIntervalMs":5,"ttlMs":null,"resultType":"complete","result":{"content":[]}}`,
	} {
		sieved, err := revision.SieveResult(nil, "tasks/get", merged)
		var gotValue, wantValue any
		if err := errors.Join(err, json.Unmarshal(sieved, &gotValue), json.Unmarshal([]byte(want), &wantValue)); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(wantValue, gotValue); diff != "" {
			t.Errorf("%s (-want +got):\n%s", revision, diff)
		}
	}
}

func TestATaskHandleAnswersOnlyAToolCallOfAPeerThatHasThem(t *testing.T) {
	handle, err := json.Marshal(protocol.TaskHandleResult{TaskID: "t", Status: protocol.TaskStatusWorking, TTLMs: new(int64(9))})
	if err != nil {
		t.Fatal(err)
	}
	if err := protocol.V20260728.ValidateResult("tools/call", handle); err != nil {
		t.Error(err)
	}
	if err := protocol.V20260728.ValidateResult("prompts/get", handle); err == nil {
		t.Error("prompts/get has no tasks")
	}
	if _, err := protocol.V20251125.SieveResult(nil, "tools/call", handle); !errors.Is(err, protocol.ErrNoFaithfulForm) {
		t.Errorf("got %v, want no faithful form", err)
	}
}
