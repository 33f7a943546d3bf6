package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/event"
	"github.com/mcpmill/mcpmill/runtime/mcptest"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport/stdio"
)

type Query struct {
	City string `json:"city"`
}

type Forecast struct {
	Celsius []float64 `json:"celsius"`
}

// weather stands in for a real server.
func weather() *server.Server {
	srv := server.New("weather", "1.0.0")
	err := errors.Join(
		server.AddTool(srv, protocol.Tool{Name: "forecast"}, func(ctx context.Context, req *server.Request, q Query) (Forecast, error) {
			return Forecast{Celsius: []float64{11, 12.5}}, req.Progress(ctx, 1, 1, "asked "+q.City)
		}),
		server.AddTool(srv, protocol.Tool{Name: "local"}, func(ctx context.Context, req *server.Request, _ struct{}) (string, error) {
			form, err := server.Elicit[Query](req, "where", "Where are you?").Answer(ctx)
			return "Rain in " + form.Value.City, err
		}))
	if err != nil {
		log.Fatal(err)
	}
	return srv
}

func connectTo(srv *server.Server, options ...client.Option) (context.Context, *client.Client) {
	ctx := context.Background()
	c, err := client.Connect(ctx, mcptest.Transport(srv), options...)
	if err != nil {
		log.Fatal(err)
	}
	return ctx, c
}

func ExampleConnect() {
	ctx := context.Background()
	c, err := client.Connect(ctx, stdio.Command("my-server", "--flag"),
		client.WithInfo(protocol.Implementation{Name: "my-app", Version: "1.0.0"}))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	fmt.Println(c.Server().Info.Name, "speaks", c.Revision())
}

func ExampleClient_Tools() {
	ctx, c := connectTo(weather())
	defer c.Close()

	for tool, err := range c.Tools(ctx) {
		if err != nil {
			panic(err)
		}
		fmt.Println(tool.Name)
	}
	// Output:
	// forecast
	// local
}

func ExampleCallToolAs() {
	ctx, c := connectTo(weather())
	defer c.Close()

	forecast, err := client.CallToolAs[Forecast](ctx, c, "forecast", Query{City: "Oslo"},
		client.WithProgress(func(p *protocol.ProgressNotificationParams) { fmt.Println(p.Message) }))
	fmt.Println(forecast.Celsius, err)
	// Output:
	// asked Oslo
	// [11 12.5] <nil>
}

func ExampleCall() {
	ctx, c := connectTo(weather())
	defer c.Close()

	radar := protocol.NewMethod[Query, json.RawMessage]("example.com/radar")
	_, err := client.Call(ctx, c, radar, &Query{City: "Oslo"})
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		fmt.Println(refusal.Code, refusal.Message)
	}
	// Output: -32601 Method not found
}

func ExampleWithElicitation() {
	ask := client.WithElicitation(func(_ context.Context, params protocol.ElicitRequestParams) (*protocol.ElicitResult, error) {
		form := params.(*protocol.ElicitRequestFormParams)
		fmt.Println(form.Message)
		entered := map[string]protocol.ElicitValue{"city": protocol.ElicitValueString("Bergen")}
		return &protocol.ElicitResult{
			Action:  protocol.ElicitActionAccept,
			Content: client.FillDefaults(form.RequestedSchema, entered),
		}, nil
	})
	ctx, c := connectTo(weather(), ask)
	defer c.Close()

	fmt.Println(client.CallToolAs[string](ctx, c, "local", nil))
	// Output:
	// Where are you?
	// Rain in Bergen <nil>
}

func ExampleWithInput() {
	ctx, c := connectTo(weather(), client.WithCapabilities(protocol.ClientCapabilities{Elicitation: &protocol.ElicitationCapability{}}))
	defer c.Close()
	answer := &protocol.ElicitResult{
		Action:  protocol.ElicitActionAccept,
		Content: map[string]protocol.ElicitValue{"city": protocol.ElicitValueString("Bergen")},
	}

	text, err := client.CallToolAs[string](ctx, c, "local", nil)
	if required, ok := errors.AsType[*client.InputRequiredError](err); ok {
		responses := protocol.InputResponses{"where": answer} // the keys of required.Requests
		text, err = client.CallToolAs[string](ctx, c, "local", nil, client.WithInput(responses, required.State))
	}
	fmt.Println(text, err)
	// Output: Rain in Bergen <nil>
}

func ExampleClient_Follow() {
	srv := weather()
	ctx, c := connectTo(srv)
	defer c.Close()
	refetch := func(e event.Event) (done bool) {
		page, err := c.ListTools(ctx, nil)
		if err != nil {
			panic(err)
		}
		fmt.Println(e.Kind, len(page.Tools))
		return !srv.RemoveTool("local")
	}

	for e, err := range c.Follow(ctx, protocol.SubscriptionFilter{ToolsListChanged: true}) {
		if err != nil {
			panic(err)
		}
		if done := refetch(e); done {
			break
		}
	}
	// Output:
	// stream opened 2
	// notifications/tools/list_changed 1
}

func ExampleMiddleware() {
	trace := client.WithMiddleware(func(next client.Sender) client.Sender {
		return func(ctx context.Context, req *client.Request) (json.RawMessage, error) {
			if err := req.SetMeta("example.com/region", "eu"); err != nil {
				return nil, err
			}
			result, err := next(ctx, req)
			fmt.Println(req.ID, req.Method, err)
			return result, err
		}
	})
	ctx, c := connectTo(weather(), trace)
	defer c.Close()

	_, _ = c.ListTools(ctx, nil)
	// Output:
	// 1 server/discover <nil>
	// 2 tools/list <nil>
}
