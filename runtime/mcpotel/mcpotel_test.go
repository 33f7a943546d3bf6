package mcpotel_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/mcpotel"
	"github.com/mcpmill/mcpmill/runtime/mcptest"
	"github.com/mcpmill/mcpmill/runtime/server"
)

type none = struct{}

var custom = protocol.NewMethod[none, none]("acme/run")

// A rig is a server and the telemetry of both sides.
type rig struct {
	*testing.T
	revision protocol.Revision
	spans    *tracetest.InMemoryExporter
	metrics  *sdkmetric.ManualReader
	options  []mcpotel.Option
	server   *server.Server
	// inner runs in middleware inside the tracing.
	inner func(*server.Request)
}

func eachRevision(t *testing.T, test func(r *rig), options ...mcpotel.Option) {
	mcptest.EachRevision(t, func(t *testing.T, revision protocol.Revision) {
		synctest.Test(t, func(t *testing.T) {
			r := &rig{T: t, revision: revision, spans: tracetest.NewInMemoryExporter(), metrics: sdkmetric.NewManualReader(), inner: func(*server.Request) {}}
			r.options = append([]mcpotel.Option{
				mcpotel.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSyncer(r.spans))),
				mcpotel.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.metrics))),
			}, options...)
			inner := func(next server.Handler) server.Handler {
				return func(ctx context.Context, req *server.Request) (json.RawMessage, error) {
					r.inner(req)
					return next(ctx, req)
				}
			}
			r.server = server.New("test", "1", server.WithLogger(slog.New(slog.DiscardHandler)), server.WithMiddleware(mcpotel.Server(r.options...), inner))
			test(r)
		})
	})
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) tool(run func(context.Context) error) {
	r.must(server.AddTool(r.server, protocol.Tool{Name: "mytool"}, func(ctx context.Context, _ *server.Request, _ none) (string, error) {
		return `"isError":true`, run(ctx)
	}))
}

func (r *rig) connect(outer ...client.Middleware) *client.Client {
	c := mcptest.Connect(r.T, r.server, client.WithRevision(r.revision), client.WithMiddleware(append(outer, mcpotel.Client(r.options...))...))
	synctest.Wait()
	return c
}

func (r *rig) named(kind trace.SpanKind, name string) tracetest.SpanStubs {
	synctest.Wait()
	return slices.DeleteFunc(r.spans.GetSpans(), func(s tracetest.SpanStub) bool { return s.SpanKind != kind || s.Name != name })
}

func (r *rig) span(kind trace.SpanKind, name string) tracetest.SpanStub {
	r.Helper()
	spans := r.named(kind, name)
	if len(spans) != 1 {
		r.Fatalf("got %d %v spans named %q, want one", len(spans), kind, name)
	}
	return spans[0]
}

func (r *rig) equal(got, want any) {
	r.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.Errorf("-want +got:\n%s", diff)
	}
}

func (r *rig) failed(span tracetest.SpanStub, status, errorType string, events int) {
	r.Helper()
	r.equal(span.Status, sdktrace.Status{Code: codes.Error, Description: status})
	r.equal(values(span.Attributes)["error.type"], errorType)
	r.equal(len(span.Events), events)
	for _, event := range span.Events {
		r.equal([]any{event.Name, values(event.Attributes)["exception.message"]}, []any{"exception", status})
	}
}

// durations returns the seconds that a histogram has recorded, by attributes.
func (r *rig) durations(name string) map[string]float64 {
	var data metricdata.ResourceMetrics
	r.must(r.metrics.Collect(context.Background(), &data))
	sums := map[string]float64{}
	for _, m := range data.ScopeMetrics[0].Metrics {
		for _, point := range m.Data.(metricdata.Histogram[float64]).DataPoints {
			if m.Name == name && m.Unit == "s" {
				sums[point.Attributes.Encoded(attribute.DefaultEncoder())] = point.Sum
			}
		}
	}
	return sums
}

func values(attributes []attribute.KeyValue) map[string]any {
	values := map[string]any{}
	for _, a := range attributes {
		values[string(a.Key)] = a.Value.AsInterface()
	}
	return values
}

var bothSides = []trace.SpanKind{trace.SpanKindClient, trace.SpanKindServer}

const traceparent = "00-0102030405060708090a0b0c0d0e0f10-0102030405060708-01"

// traced returns a context in a trace, with trace state and baggage.
func traced(ctx context.Context) context.Context {
	fields := propagation.MapCarrier{"traceparent": traceparent, "tracestate": "acme=7", "baggage": "tenant=blue"}
	return propagation.Baggage{}.Extract(propagation.TraceContext{}.Extract(ctx, fields), fields)
}

func TestServerSpanIsTheChildOfTheClientSpan(t *testing.T) {
	eachRevision(t, func(r *rig) {
		var inHandler context.Context
		r.tool(func(ctx context.Context) error { inHandler = ctx; return nil })
		c := r.connect()
		var id string
		var meta protocol.Meta
		r.inner = func(req *server.Request) { id, meta = req.ID.String(), req.Meta() }
		ctx := traced(r.Context())
		_, err := c.CallTool(ctx, "mytool", nil, client.WithMeta(protocol.Meta{"acme/key": []byte("1")}))
		r.must(err)

		sent, served := r.span(trace.SpanKindClient, "tools/call mytool"), r.span(trace.SpanKindServer, "tools/call mytool")
		r.equal(sent.Parent.SpanID(), trace.SpanContextFromContext(ctx).SpanID())
		r.equal(served.Parent, sent.SpanContext.WithRemote(true))
		r.equal(trace.SpanContextFromContext(inHandler), served.SpanContext)
		r.equal(baggage.FromContext(inHandler).String(), "tenant=blue")
		r.equal(string(meta["tracestate"])+string(meta["acme/key"]), `"acme=7"1`)
		for _, span := range []tracetest.SpanStub{sent, served} {
			r.equal(span.Status, sdktrace.Status{})
			r.equal(values(span.Attributes), map[string]any{
				"mcp.method.name": "tools/call", "jsonrpc.request.id": id, "mcp.protocol.version": string(r.revision),
				"gen_ai.tool.name": "mytool", "gen_ai.operation.name": "execute_tool",
			})
		}
	})
}

func TestEveryMessageOfAConnectionIsTraced(t *testing.T) {
	eachRevision(t, func(r *rig) {
		r.must(r.server.AddPrompt(protocol.Prompt{Name: "p"}, func(context.Context, *server.Request, map[string]string) (*protocol.GetPromptResult, error) {
			return &protocol.GetPromptResult{}, nil
		}))
		r.must(r.server.AddResource(protocol.Resource{Name: "r", URI: "note:1"}, func(context.Context, *server.Request, string, url.Values) (*protocol.ReadResourceResult, error) {
			return &protocol.ReadResourceResult{}, nil
		}))
		c := r.connect()
		_, promptErr := c.GetPrompt(r.Context(), "p", nil)
		_, readErr := c.ReadResource(r.Context(), "note:1")
		r.must(errors.Join(promptErr, readErr))
		names := []string{"server/discover", "prompts/get p", "resources/read"}
		if r.revision.Traits().Handshake {
			names = append(names[1:], "initialize", "notifications/initialized")
			r.equal(values(r.span(trace.SpanKindServer, "notifications/initialized").Attributes)["jsonrpc.request.id"], nil)
		}
		for _, name := range names {
			r.equal(r.span(trace.SpanKindServer, name).Parent.SpanID(), r.span(trace.SpanKindClient, name).SpanContext.SpanID())
		}
		r.equal(values(r.span(trace.SpanKindServer, "resources/read").Attributes)["mcp.resource.uri"], "note:1")
	})
}

func TestSpanNamesAndPropagationCanBeChosen(t *testing.T) {
	eachRevision(t, func(r *rig) {
		r.tool(func(ctx context.Context) error { r.equal(baggage.FromContext(ctx).Len(), 0); return nil })
		_, err := r.connect().CallTool(traced(r.Context()), "mytool", nil)
		r.must(err)
		r.equal(r.span(trace.SpanKindServer, "mytool@tools/call").Parent.SpanID(), r.span(trace.SpanKindClient, "mytool@tools/call").SpanContext.SpanID())
	}, mcpotel.WithSpanName(func(method, target string) string { return target + "@" + method }), mcpotel.WithPropagator(propagation.TraceContext{}))
}

func TestMalformedTraceparentMeansNoParent(t *testing.T) {
	eachRevision(t, func(r *rig) {
		r.tool(func(context.Context) error { return nil })
		c := mcptest.Connect(r.T, r.server, client.WithRevision(r.revision))
		for value, wantParent := range map[string]bool{`"` + traceparent + `"`: true, `"00-nonsense"`: false, `7`: false, `{"a":[]}`: false, `null`: false} {
			r.spans.Reset()
			_, err := c.CallTool(r.Context(), "mytool", nil, client.WithMeta(protocol.Meta{"traceparent": []byte(value), "baggage": []byte("[]")}))
			r.must(err)
			r.equal(r.span(trace.SpanKindServer, "tools/call mytool").Parent.IsValid(), wantParent)
		}
	})
}

func TestTheTransportsSpanBecomesALink(t *testing.T) {
	eachRevision(t, func(r *rig) {
		r.tool(func(context.Context) error { return nil })
		ambient := traced(r.Context())
		c, err := client.Connect(ambient, mcptest.Transport(r.server), client.WithRevision(r.revision), client.WithMiddleware(mcpotel.Client(r.options...)))
		r.must(err)
		defer c.Close()
		_, err = c.CallTool(r.Context(), "mytool", nil)
		r.must(err)
		served := r.span(trace.SpanKindServer, "tools/call mytool")
		r.equal(served.Parent.SpanID(), r.span(trace.SpanKindClient, "tools/call mytool").SpanContext.SpanID())
		r.equal(served.Links, []sdktrace.Link{{SpanContext: trace.SpanContextFromContext(ambient)}})
	})
}

func TestEachAttemptHasItsOwnRequestID(t *testing.T) {
	eachRevision(t, func(r *rig) {
		r.tool(func(context.Context) error { return nil })
		c := r.connect(func(next client.Sender) client.Sender {
			return func(ctx context.Context, req *client.Request) (json.RawMessage, error) {
				if req.Method == "tools/call" {
					_, _ = next(ctx, req)
				}
				return next(ctx, req)
			}
		})
		_, err := c.CallTool(r.Context(), "mytool", nil)
		r.must(err)
		ids := map[trace.SpanKind][]any{}
		for _, kind := range bothSides {
			for _, span := range r.named(kind, "tools/call mytool") {
				ids[kind] = append(ids[kind], values(span.Attributes)["jsonrpc.request.id"])
			}
		}
		r.equal(len(slices.Compact(ids[trace.SpanKindServer])), 2)
		r.equal(ids[trace.SpanKindClient], ids[trace.SpanKindServer])
	})
}

func TestProtocolErrorsRecordOnlyTheirWireMessage(t *testing.T) {
	eachRevision(t, func(r *rig) {
		r.tool(func(context.Context) error {
			return fmt.Errorf("secret: %w", &protocol.Error{Code: 42, Message: "Not today", Data: []byte(`"secret"`)})
		})
		r.must(server.Handle(r.server, protocol.NewMethod[struct{ N int }, none]("acme/run"), func(context.Context, *server.Request, *struct{ N int }) (*none, error) { return nil, nil }))
		c := r.connect()
		_, _ = c.CallTool(r.Context(), "mytool", nil)
		_, _ = client.Call(r.Context(), c, protocol.NewMethod[struct{ N string }, none]("acme/run"), &struct{ N string }{"secret"})
		for _, kind := range bothSides {
			r.failed(r.span(kind, "tools/call mytool"), "Not today", "42", 0)
			r.failed(r.span(kind, "acme/run"), "Invalid request parameters", "-32602", 0)
			r.equal(values(r.span(kind, "acme/run").Attributes)["rpc.response.status_code"], "-32602")
		}
		r.equal(strings.Contains(fmt.Sprint(r.spans.GetSpans()), "secret"), false)
	})
}

func TestUnexpectedErrorsAndPanicsRecordOneException(t *testing.T) {
	eachRevision(t, func(r *rig) {
		var fail func() error
		r.must(server.Handle(r.server, custom, func(context.Context, *server.Request, *none) (*none, error) { return nil, fail() }))
		c := r.connect()
		check := func(status string) {
			r.spans.Reset()
			_, err := client.Call(r.Context(), c, custom, nil)
			failure, ok := errors.AsType[*protocol.Error](err)
			if !ok {
				r.Fatalf("got %v, want the server's error", err)
			}
			r.failed(r.span(trace.SpanKindServer, "acme/run"), status, "-32603", 1)
			r.failed(r.span(trace.SpanKindClient, "acme/run"), failure.Message, "-32603", 0)
		}
		fail = func() error { return errors.New("disk full") }
		check("disk full")
		fail = func() error { panic("in the handler") }
		check("panic: in the handler")
		r.inner = func(*server.Request) { panic("in middleware") }
		check("panic: in middleware")
	})
}

func TestAToolsOwnErrorIsMarked(t *testing.T) {
	eachRevision(t, func(r *rig) {
		r.tool(func(context.Context) error { return errors.New("no such city") })
		_, _ = r.connect().CallTool(r.Context(), "mytool", nil)
		for _, kind := range bothSides {
			r.failed(r.span(kind, "tools/call mytool"), "", "tool_error", 0)
		}
	})
}

func TestTimeOutsAndCancellationsAreNoExceptions(t *testing.T) {
	eachRevision(t, func(r *rig) {
		r.tool(func(ctx context.Context) error { <-ctx.Done(); return context.Cause(ctx) })
		_, _ = r.connect().CallTool(r.Context(), "mytool", nil, client.WithCallTimeout(time.Second, 0))
		r.failed(r.span(trace.SpanKindClient, "tools/call mytool"), "timed out", "timeout", 0)
		r.failed(r.span(trace.SpanKindServer, "tools/call mytool"), "cancelled", "cancelled", 0)
	})
}

func TestEndingASubscriptionIsNoError(t *testing.T) {
	eachRevision(t, func(r *rig) {
		r.tool(func(context.Context) error { return nil })
		ctx, cancel := context.WithCancel(r.Context())
		_, err := r.connect().Listen(ctx, protocol.SubscriptionFilter{ToolsListChanged: true})
		cancel()
		r.must(err)
		if _, ok := r.revision.Method("subscriptions/listen"); ok {
			r.span(trace.SpanKindClient, "subscriptions/listen")
		}
		for _, span := range r.spans.GetSpans() {
			r.equal(span.Status, sdktrace.Status{})
		}
	})
}

func TestDurationsAreRecordedWithoutMadeUpNames(t *testing.T) {
	eachRevision(t, func(r *rig) {
		r.tool(func(context.Context) error { time.Sleep(2 * time.Second); return nil })
		c := r.connect()
		_, err := c.CallTool(r.Context(), "mytool", nil)
		r.must(err)
		_, _ = c.CallTool(r.Context(), "made\nup"+strings.Repeat("p", 1000), nil)
		_, _ = client.Call(r.Context(), c, custom, nil)
		r.span(trace.SpanKindServer, "tools/call made�up"+strings.Repeat("p", 249)+"…")
		time.Sleep(time.Minute)
		r.must(c.Close())

		version := "mcp.protocol.version=" + string(r.revision)
		want := map[string]float64{
			"gen_ai.operation.name=execute_tool,gen_ai.tool.name=mytool,mcp.method.name=tools/call," + version:                                2,
			"error.type=-32602,gen_ai.operation.name=execute_tool,mcp.method.name=tools/call," + version + ",rpc.response.status_code=-32602": 0,
			"error.type=-32601,mcp.method.name=_OTHER," + version + ",rpc.response.status_code=-32601":                                        0,
		}
		sessions := map[string]float64{}
		if r.revision.Traits().Handshake {
			want["mcp.method.name=initialize"], want["mcp.method.name=notifications/initialized,"+version], sessions[version] = 0, 0, 62
		} else {
			want["mcp.method.name=server/discover,"+version] = 0
		}
		r.equal(r.durations("mcp.server.operation.duration"), want)
		r.equal(r.durations("mcp.client.operation.duration"), want)
		r.equal(r.durations("mcp.server.session.duration"), sessions)
	})
}

func TestAStdioServerLinksOnlyWhatItUses(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "../examples/hello").Output()
	if err != nil || !strings.Contains(string(out), "/runtime/server\n") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	unwanted := regexp.MustCompile(`(?m)^.*(opentelemetry|mcpmill/gen\b|mcpmill/tools\b|jennifer|atombender|cobra|redis|oauth).*$`)
	if found := unwanted.FindAllString(string(out), -1); found != nil {
		t.Errorf("it links %v", found)
	}
}
