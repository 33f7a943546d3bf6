package main

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/event"
	"github.com/mcpmill/mcpmill/runtime/internal/selfexec"
	"github.com/mcpmill/mcpmill/runtime/mcptest"
)

func TestMain(m *testing.M) { selfexec.Main(m, main) }

func watching(uris ...string) protocol.SubscriptionFilter {
	return protocol.SubscriptionFilter{ResourceSubscriptions: uris}
}

func expectBoard(t *testing.T, c *client.Client, uri, want string) {
	t.Helper()
	result, err := c.ReadResource(t.Context(), uri)
	if err != nil {
		t.Fatal(err)
	}
	if got := result.Contents[0].(*protocol.TextResourceContents).Text; got != want {
		t.Errorf("%s holds %s, want %s", uri, got, want)
	}
}

func TestASubscriberHearsOfEachChangeToItsBoard(t *testing.T) {
	mcptest.EachRevision(t, func(t *testing.T, r protocol.Revision) {
		c := selfexec.Connect(t, r, os.Args[0], "-user", "ada")
		subscription, err := c.Listen(t.Context(), watching("board://ada"))
		if err != nil {
			t.Fatal(err)
		}
		defer subscription.Close()
		for _, step := range []struct{ tool, args, want string }{
			{"add_task", `{"board":"ada","title":"Mill"}`, `[{"id":1,"title":"Mill","done":false}]`},
			{"finish_task", `{"board":"ada","id":1}`, `[{"id":1,"title":"Mill","done":true}]`},
		} {
			if _, err := client.CallToolAs[task](t.Context(), c, step.tool, json.RawMessage(step.args)); err != nil {
				t.Fatal(err)
			}
			var heard event.Event
			for heard, err = range subscription.Events() {
				break
			}
			if heard != (event.Event{Kind: event.ResourceUpdated, URI: "board://ada"}) {
				t.Fatalf("heard %v, %v", heard, err)
			}
			expectBoard(t, c, "board://ada", step.want)
		}
		expectBoard(t, c, "board://team", `[]`)
		if _, err := client.CallToolAs[task](t.Context(), c, "finish_task", json.RawMessage(`{"id":1}`)); !errors.As(err, new(*client.ToolError)) {
			t.Errorf("finishing a task that does not exist gave %v", err)
		}
	})
}

func TestOneRuleGuardsReadingSubscribingAndChanging(t *testing.T) {
	mcptest.EachRevision(t, func(t *testing.T, r protocol.Revision) {
		for _, user := range []string{"bob", ""} {
			c := selfexec.Connect(t, r, os.Args[0], "-user", user)
			expectForbidden := func(_ any, err error) {
				t.Helper()
				if refusal, ok := errors.AsType[*protocol.Error](err); !ok || refusal.Code != codeForbidden {
					t.Errorf("the user %q got %v, want a refusal", user, err)
				}
			}
			for _, uri := range []string{"board://ada", "board://%61da"} {
				expectForbidden(c.ReadResource(t.Context(), uri))
				expectForbidden(c.Listen(t.Context(), watching("board://team", uri)))
			}
			expectForbidden(c.CallTool(t.Context(), "add_task", newTask{Board: "ada", Title: "Pry"}))
			expectBoard(t, c, "board://team", `[]`)
		}
	})
}

func TestTheGuardIsNotFooledByAKeyInAnotherCase(t *testing.T) {
	cmd := exec.Command(os.Args[0])
	cmd.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"resources/read","params":{"uri":"board://ada","URI":"board://team"}}`)
	if reply, err := cmd.Output(); !strings.Contains(string(reply), `"code":403`) {
		t.Errorf("got %s, %v; want a refusal", reply, err)
	}
}
