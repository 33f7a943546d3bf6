package main

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/mcptest"
)

func connect(t *testing.T, r protocol.Revision, extraTools uint) *client.Client {
	t.Helper()
	srv, err := newServer(extraTools)
	if err != nil {
		t.Fatal(err)
	}
	return mcptest.Connect(t, srv, client.WithRevision(r))
}

func TestEchoAndAddAnswerAndNeedTheirArguments(t *testing.T) {
	mcptest.EachRevision(t, func(t *testing.T, r protocol.Revision) {
		c := connect(t, r, 0)
		const text = "a \"line\"\n<é>"
		if got, err := client.CallToolAs[string](t.Context(), c, "echo", message{text}); got != text {
			t.Errorf("echo gave %q, %v", got, err)
		}
		if got, err := client.CallToolAs[total](t.Context(), c, "add", terms{1.5, 2}); got.Sum != 3.5 {
			t.Errorf("add gave %v, %v", got, err)
		}
		for _, tool := range []string{"echo", "add"} {
			if result, err := c.CallTool(t.Context(), tool, json.RawMessage(`{"a":1}`)); err != nil || !result.IsError {
				t.Errorf("%s without its arguments gave %+v, %v", tool, result, err)
			}
		}
	})
}

func TestSleepWaitsOrIsCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := connect(t, protocol.Latest(), 0)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if got, err := client.CallToolAs[string](ctx, c, "sleep", delay{999}); got != "slept" {
			t.Errorf("got %q, %v", got, err)
		}
		if _, err := c.CallTool(ctx, "sleep", delay{2}); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want the deadline's error", err)
		}
	})
}

func TestAHundredExtraToolsFitOnePage(t *testing.T) {
	c := connect(t, protocol.Latest(), 100)
	page, err := c.ListTools(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	if len(page.Tools) != 103 || page.NextCursor != nil {
		t.Fatalf("got %d tools and the cursor %v", len(page.Tools), page.NextCursor)
	}
	var schema struct{ Properties map[string]json.RawMessage }
	extra := page.Tools[50]
	if err := json.Unmarshal(extra.InputSchema, &schema); err != nil || len(schema.Properties) != 6 || extra.Description == "" {
		t.Errorf("an extra tool has the description %q and the schema %s", extra.Description, extra.InputSchema)
	}
}
