package event_test

import (
	"context"
	"fmt"
	"log"

	"github.com/mcpmill/mcpmill/runtime/event"
)

// A server that is given the bus with server.WithBus subscribes in the same way.
func Example() {
	ctx, bus := context.Background(), event.NewBus()
	heard := make(chan event.Event, 1)
	cancel, err := bus.Subscribe(ctx, func(e event.Event) { heard <- e }, func(err error) { log.Print(err) })
	if err != nil {
		log.Fatal(err)
	}
	if err := bus.Publish(ctx, event.Event{Kind: event.ResourceUpdated, URI: "notes://today"}); err != nil {
		log.Fatal(err)
	}
	e := <-heard
	cancel()
	fmt.Println(e.Kind, e.URI)
	// Output: notifications/resources/updated notes://today
}
