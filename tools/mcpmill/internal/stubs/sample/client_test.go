package sample_test

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/mcptest"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/tools/mcpmill/internal/stubs/sample"
)

// connect serves one tool of tools.json.
func connect[Out any](t *testing.T, r protocol.Revision, name string, handler func(json.RawMessage) (Out, error)) *client.Client {
	t.Helper()
	var list struct{ Tools []protocol.Tool }
	data, err := os.ReadFile("tools.json")
	if err := errors.Join(err, json.Unmarshal(data, &list)); err != nil {
		t.Fatal(err)
	}
	tool := list.Tools[slices.IndexFunc(list.Tools, func(tool protocol.Tool) bool { return tool.Name == name })]
	srv := server.New("sample", "1")
	err = server.AddTool(srv, tool, func(_ context.Context, _ *server.Request, args json.RawMessage) (Out, error) { return handler(args) })
	if err != nil {
		t.Fatal(err)
	}
	return mcptest.Connect(t, srv, client.WithRevision(r))
}

func answer(output string) func(json.RawMessage) (json.RawMessage, error) {
	return func(json.RawMessage) (json.RawMessage, error) { return json.RawMessage(output), nil }
}

func TestOutputIsTheSameAtEveryRevision(t *testing.T) {
	mcptest.EachRevision(t, func(t *testing.T, r protocol.Revision) {
		ctx, conn := t.Context(), connect(t, r, "get_forecast", answer(`{"highs":[21.5]}`))
		forecast, err := sample.NewClient(conn).GetForecast(ctx, sample.GetForecastArgs{
			City: "Oslo",
			Days: new(int64(1)),
			Unit: new(sample.GetForecastArgsUnitCelsius),
		})
		if err != nil || !slices.Equal(forecast.Highs, []float64{21.5}) {
			t.Errorf("an object: got %v, %v", forecast, err)
		}
		counters, err := sample.NewClient(connect(t, r, "counters", answer(`[18446744073709551615]`))).Counters(ctx)
		if err != nil || !slices.Equal(counters, []uint64{math.MaxUint64}) {
			t.Errorf("a list: got %v, %v", counters, err)
		}
		motto, err := sample.NewClient(connect(t, r, "motto", answer(`"say \"hi\""`))).Motto(ctx)
		if err != nil || motto != `say "hi"` {
			t.Errorf("a string: got %q, %v", motto, err)
		}
	})
}

func TestArgumentsArriveAsGiven(t *testing.T) {
	c := sample.NewClient(connect(t, protocol.Latest(), "store", func(args json.RawMessage) (string, error) { return string(args), nil }))
	for want, args := range map[string]sample.StoreArgs{
		`{"id":0,"notify":false,"parent":"","tags":[]}`: {ID: new(int64(0)), Notify: new(false), Parent: new(""), Tags: []string{}},
		`{"huge":123456789012345678901234,"id":9007199254740993,"notify":true,"parent":null,"value":1.10}`: {
			Huge: new(json.Number("123456789012345678901234")), ID: new(int64(1<<53 + 1)), Notify: new(true), Value: json.RawMessage("1.10"),
		},
		`{"notify":true,"parent":null,"a,b":"x","more":[1]}`: {
			Notify: new(true), AdditionalProperties: map[string]json.RawMessage{"a,b": []byte(`"x"`), "more": []byte("[1]")},
		},
	} {
		result, err := c.Store(t.Context(), args)
		if err != nil {
			t.Fatal(err)
		}
		if got := result.Content[0].(*protocol.TextContent).Text; got != want {
			t.Errorf("the tool got %s, want %s", got, want)
		}
	}
}

func TestAToolsFailureIsAToolError(t *testing.T) {
	fail := func(json.RawMessage) (json.RawMessage, error) { return nil, errors.New("no luck") }
	_, untyped := sample.NewClient(connect(t, protocol.Latest(), "store", fail)).Store(t.Context(), sample.StoreArgs{})
	_, typed := sample.NewClient(connect(t, protocol.Latest(), "motto", fail)).Motto(t.Context())
	for name, err := range map[string]error{"store": untyped, "motto": typed} {
		if failure, ok := errors.AsType[*client.ToolError](err); !ok || failure.Name != name || !failure.Result.IsError {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
