package mcpotel_test

import (
	"context"
	"fmt"
	"log"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/mcpotel"
	"github.com/mcpmill/mcpmill/runtime/mcptest"
	"github.com/mcpmill/mcpmill/runtime/server"
)

func Example() {
	ctx := context.Background()
	exporter := tracetest.NewInMemoryExporter()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter))

	tracing := mcpotel.WithTracerProvider(provider)
	srv := server.New("weather", "1.0.0", server.WithMiddleware(mcpotel.Server(tracing)))
	c, err := client.Connect(ctx, mcptest.Transport(srv), client.WithMiddleware(mcpotel.Client(tracing)))
	if err != nil {
		log.Fatal(err)
	}

	err = server.AddTool(srv, protocol.Tool{Name: "forecast"}, func(ctx context.Context, _ *server.Request, _ struct{}) (string, error) {
		_, span := provider.Tracer("weather").Start(ctx, "look outside")
		defer span.End()
		return "sunny", nil
	})
	if err != nil {
		log.Fatal(err)
	}
	exporter.Reset()
	if _, err := c.CallTool(ctx, "forecast", nil); err != nil {
		log.Fatal(err)
	}
	for _, span := range exporter.GetSpans() {
		fmt.Println(span.SpanKind, span.Name)
	}
	if err := c.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// internal look outside
	// server tools/call forecast
	// client tools/call forecast
}
