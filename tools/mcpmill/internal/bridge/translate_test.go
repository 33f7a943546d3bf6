package bridge_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/event"
	"github.com/mcpmill/mcpmill/runtime/transport/httpsse"
	"github.com/mcpmill/mcpmill/tools/mcpmill/internal/bridge"
)

func TestEveryRevisionSeesTheUpstreamAndIsSeenByIt(t *testing.T) {
	eachPairOf(t, protocol.Revisions(), protocol.Revisions(), func(t *testing.T, r *rig, down protocol.Revision) {
		c := r.connect(down, named("alice"), rootedAt("file:///a"))
		s := c.Server()
		equal(t, fmt.Sprint(s.Info.Name, s.Info.Version, s.Instructions), "upstream7Be brief.")
		if has := s.Capabilities; has.Prompts != nil || has.Tools == nil || !has.Resources.Subscribe || has.Experimental["x"] == nil {
			t.Errorf("the capabilities are %+v", has)
		}
		equal(t, say(t, c, "who"), "alice false false true")
		equal(t, must(c.ReadResource(t.Context(), note))(t).Contents[0].(*protocol.TextResourceContents).Text, "hello")
	})
}

func TestOutputThatIsNoObjectAgreesWithItsSchema(t *testing.T) {
	eachPairOf(t, protocol.Revisions(), []protocol.Revision{old, current}, func(t *testing.T, r *rig, down protocol.Revision) {
		c := r.connect(down)
		// Before any list, an object is wrapped all the same if its schema will be.
		raw := must(client.Call(t.Context(), c, protocol.NewMethod[protocol.CallToolRequestParams, json.RawMessage]("tools/call"),
			&protocol.CallToolRequestParams{Name: "either"}))(t)
		equal(t, strings.Contains(string(*raw), `{"result":{"a":1}}`), down == protocol.V20250618 || down == old)
		equal(t, fmt.Sprint(must(client.CallToolAs[[]int](t.Context(), c, "primes", nil))(t)), "[2 3]")
		equal(t, must(client.CallToolAs[map[string]int](t.Context(), c, "either", nil))(t)["a"], 1)
	})
}

func TestQuestionsReachTheClientAndTheCallRunsOnce(t *testing.T) {
	eachPair(t, func(t *testing.T, r *rig, down protocol.Revision) {
		c := r.connect(down, answering("yes"), rootedAt("file:///a"),
			client.WithSampling(func(context.Context, *protocol.CreateMessageRequestParams) (*protocol.CreateMessageResult, error) {
				return &protocol.CreateMessageResult{Model: "small", Role: protocol.RoleAssistant, Content: &protocol.TextContent{Text: "hi"}}, nil
			}))
		equal(t, say(t, c, "ask"), "yesyes")
		equal(t, r.runs.Load(), 1)
		equal(t, say(t, c, "consult"), "small file:///a")
		equal(t, say(t, c, "consult"), "small file:///a")
		process := "1"
		if r.url != "" && down == current && r.revision == old {
			process = "4" // each call has had its own
		}
		equal(t, say(t, c, "process"), process)
	})
}

func TestClientWithoutTheCapabilityIsNotAsked(t *testing.T) {
	eachPair(t, func(t *testing.T, r *rig, down protocol.Revision) {
		if got := say(t, r.connect(down), "ask"); !strings.Contains(got, "capability") || !strings.Contains(got, "elicitation") {
			t.Errorf("got %q", got)
		}
	})
}

func TestProgressAndLogsOfTheWantedLevelArrive(t *testing.T) {
	eachPair(t, func(t *testing.T, r *rig, down protocol.Revision) {
		option, entries := logging(protocol.LoggingLevelWarning)
		c := r.connect(down, option)
		var steps []string
		equal(t, say(t, c, "work", client.WithProgress(func(p *protocol.ProgressNotificationParams) {
			steps = append(steps, fmt.Sprint(p.Progress, *p.Total, p.Message))
		})), "done")
		equal(t, strings.Join(steps, ","), "1 2half,2 2all")
		equal(t, <-entries, `"trouble"`)
		if err := c.SetLogLevel(t.Context(), protocol.LoggingLevelDebug); err != nil {
			t.Fatal(err)
		}
		say(t, c, "work")
		equal(t, <-entries+<-entries, `"chatter""trouble"`)
	})
}

func TestCancellationReachesTheUpstream(t *testing.T) {
	eachPair(t, func(t *testing.T, r *rig, down protocol.Revision) {
		c := r.connect(down)
		ctx, cancel := context.WithCancel(t.Context())
		go func() { <-r.started; cancel() }()
		if _, err := c.CallTool(ctx, "hang", nil); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		if why := <-r.ended; !strings.Contains(why, "by the client") {
			t.Errorf("the call ended with %q", why)
		}
		equal(t, say(t, c, "process"), "1")
	})
}

// listen returns the way to wait for the next change to the note or the tools.
func listen(t *testing.T, c *client.Client) func() (event.Kind, error) {
	sub := must(c.Listen(t.Context(), protocol.SubscriptionFilter{ToolsListChanged: true, PromptsListChanged: true, ResourceSubscriptions: []string{note}}))(t)
	equal(t, sub.Filter().PromptsListChanged, false)
	next, stop := iter.Pull2(sub.Events())
	t.Cleanup(stop)
	return func() (event.Kind, error) {
		e, err, _ := next()
		return e.Kind, err
	}
}

func TestChangesReachThoseWhoListen(t *testing.T) {
	eachPair(t, func(t *testing.T, r *rig, down protocol.Revision) {
		c := r.connect(down, answering("yes"))
		next := listen(t, c)
		say(t, c, "touch")
		equal(t, must(next())(t), event.ResourceUpdated)
		say(t, c, "shrink")
		equal(t, must(next())(t), event.ToolsChanged)
	})
}

func TestErrorsKeepTheirMeaning(t *testing.T) {
	eachPair(t, func(t *testing.T, r *rig, down protocol.Revision) {
		c := r.connect(down)
		_, err := c.CallTool(t.Context(), "refuse", nil)
		refused(t, err, 402, "Pay first")
		failure, _ := errors.AsType[*protocol.Error](err)
		equal(t, string(failure.Data), `{"price":3}`)
		_, err = c.ReadResource(t.Context(), "test://nothing")
		refused(t, err, down.Traits().ResourceNotFound, "not found")
		_, err = c.ListPrompts(t.Context(), nil)
		refused(t, err, protocol.CodeMethodNotFound, "")
		_, err = client.Call(t.Context(), c, protocol.TasksGet, &protocol.GetTaskRequestParams{TaskID: "a"})
		refused(t, err, protocol.CodeMethodNotFound, "")
	})
}

func TestErrorThatNamesAURLBecomesAQuestionWhereItIsForbidden(t *testing.T) {
	visits := []client.Option{
		client.WithCapabilities(protocol.ClientCapabilities{Elicitation: &protocol.ElicitationCapability{URL: []byte(`{}`)}}),
		client.WithElicitation(func(context.Context, protocol.ElicitRequestParams) (*protocol.ElicitResult, error) {
			return &protocol.ElicitResult{Action: protocol.ElicitActionAccept}, nil
		}),
	}
	r := newRig(t, old, true, bridge.Config{})
	equal(t, say(t, r.connect(current, visits...), "visit"), "signed in")
	_, err := r.connect(current).CallTool(t.Context(), "visit", nil)
	refused(t, err, protocol.CodeInternalError, "must visit a URL")
	_, err = r.connect(old, visits...).CallTool(t.Context(), "visit", nil)
	refused(t, err, protocol.CodeURLElicitationRequired, "Sign in")
}

func TestLongRunningToolsGiveTheirResultToAPlainCall(t *testing.T) {
	eachPairOf(t, []protocol.Revision{protocol.V20250618, old, current}, []protocol.Revision{old, current}, func(t *testing.T, r *rig, down protocol.Revision) {
		t.Parallel()
		c := r.connect(down, answering("go"))
		if has := c.Server().Capabilities; has.Tasks != nil || has.Extensions != nil {
			t.Errorf("the capabilities are %+v", has)
		}
		for tool, err := range c.Tools(t.Context()) {
			equal(t, must(tool, err)(t).Execution, nil)
		}
		equal(t, say(t, c, "long"), "gogo")
		equal(t, r.runs.Load(), 1)
	})
}

func TestCustomMethodsPass(t *testing.T) {
	eachPair(t, func(t *testing.T, r *rig, down protocol.Revision) {
		c := r.connect(down)
		params := json.RawMessage(`{"task":"mine","_meta":{"example.com/key":1}}`)
		result := *must(client.Call(t.Context(), c, echo, &params))(t)
		got := result["got"].(map[string]any)
		equal(t, fmt.Sprint(got["task"], got["_meta"].(map[string]any)["example.com/key"]), "mine1")
		equal(t, result["resultType"] != nil, down == current)
		if err := client.Notify(t.Context(), c, protocol.NewNotification[form]("example.com/tell"), &form{"news"}); err != nil {
			t.Fatal(err)
		}
		equal(t, <-r.told, "news")
	})
}

func TestUpstreamThatDiesFailsItsCallsAndIsStartedAgain(t *testing.T) {
	eachPair(t, func(t *testing.T, r *rig, down protocol.Revision) {
		c := r.connect(down)
		next := listen(t, c)
		_, err := c.CallTool(t.Context(), "die", nil)
		refused(t, err, protocol.CodeInternalError, "The upstream server failed: tools/call: signal: killed")
		equal(t, say(t, c, "process"), "2")
		first, err := next()
		if down == current {
			for err == nil && first != "" { // the new connection may be heard of first
				first, err = next()
			}
			equal(t, errors.Is(err, client.ErrStreamLost), true)
			return
		}
		// A session cannot listen again, so it is told that all has changed, and stays subscribed.
		equal(t, first != must(next())(t), true)
		say(t, c, "touch")
		equal(t, must(next())(t), event.ResourceUpdated)
	})
}

func TestListenStreamsEndGracefullyWithTheBridge(t *testing.T) {
	eachPairOf(t, []protocol.Revision{current}, []protocol.Revision{old}, func(t *testing.T, r *rig, down protocol.Revision) {
		next := listen(t, r.connect(down))
		r.stop()
		equal(t, must(next())(t), "")
	})
}

func TestHTTPSSEClientsAreServedAtBothPaths(t *testing.T) {
	r := newRig(t, current, true, bridge.Config{})
	for _, path := range []string{"/sse", "/mcp"} {
		r.way = httpsse.URL(r.url + path)
		equal(t, say(t, r.connect(protocol.V20241105, rootedAt("file://"+path)), "roots"), "file://"+path)
	}
}
