package mcpotel

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/semconv/v1.41.0/mcpconv"
	"go.opentelemetry.io/otel/trace"

	"github.com/mcpmill/mcpmill/runtime/client"
)

// Client returns middleware that gives each request and notification a client
// span, and puts traceparent, tracestate and baggage in its _meta. It records
// mcp.client.operation.duration.
func Client(options ...Option) client.Middleware {
	o := newObserver(trace.SpanKindClient, options)
	o.duration = histogram(o.meter, mcpconv.NewClientOperationDuration)
	return func(next client.Sender) client.Sender {
		return func(ctx context.Context, req *client.Request) (json.RawMessage, error) {
			return o.observe(ctx, message{req.Method, req.ID, req.Revision, req.Params}, nil, func(ctx context.Context) (json.RawMessage, error) {
				if err := o.inject(ctx, req); err != nil {
					return nil, err
				}
				planned := req.ID
				result, err := next(ctx, req)
				if req.ID != planned { // it was sent more than once
					trace.SpanFromContext(ctx).SetAttributes(semconv.JSONRPCRequestID(req.ID.String()))
				}
				return result, err
			})
		}
	}
}

func (o *observer) inject(ctx context.Context, req *client.Request) error {
	fields := propagation.MapCarrier{}
	o.propagator.Inject(ctx, fields)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if err := req.SetMeta(key, fields[key]); err != nil {
			return err
		}
	}
	return nil
}
