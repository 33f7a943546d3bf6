package mcpredis_test

import (
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/mcpmill/mcpmill/runtime/internal/redistest"
)

// BenchmarkFanOut measures the time from one publish until each of 5,000 listeners,
// spread over three replicas, has read the event from its HTTP stream.
func BenchmarkFanOut(b *testing.B) {
	const listeners = 5000
	for _, era := range []struct {
		name   string
		listen func(f *fleet, at int) *response
	}{
		{"listen streams", func(f *fleet, at int) *response {
			stream := f.current(at, "subscriptions/listen", `"notifications":{"resourceSubscriptions":["x:1"]},`)
			stream.expect("acknowledged")
			return stream
		}},
		{"sessions", func(f *fleet, at int) *response { return f.join(at).subscribe(at, (at+1)%fleetSize) }},
	} {
		b.Run(era.name, func(b *testing.B) {
			db := redistest.Start(b)
			f := newFleet(b, func() redis.UniversalClient { return db.Client() })
			streams := make([]*response, listeners)
			for i := range streams {
				streams[i] = era.listen(f, i%fleetSize)
			}
			for b.Loop() {
				f.change(0)
				for _, stream := range streams {
					stream.expect(changed)
				}
			}
		})
	}
}
