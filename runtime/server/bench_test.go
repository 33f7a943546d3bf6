package server_test

import (
	"bytes"
	"context"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport"
)

// BenchmarkToolCall times the round trip of a small call, one at a time. The
// pipe's copy of each message is counted in.
func BenchmarkToolCall(b *testing.B) {
	srv := server.New("mill", "1.2")
	echo := func(_ context.Context, _ *server.Request, in echoed) (string, error) { return in.Text, nil }
	if err := server.AddTool(srv, protocol.Tool{Name: "echo"}, echo); err != nil {
		b.Fatal(err)
	}
	for _, r := range protocol.Revisions() {
		b.Run(string(r), func(b *testing.B) {
			peer, conn := wiretest.NewPeer(b)
			served := make(chan error, 1)
			go func() { served <- srv.Serve(b.Context(), conn) }()
			p := &script{Peer: peer, t: b, revision: r}
			if r.Traits().Handshake {
				p.result("initialize", offer(r))
			}
			request := transport.Message{Data: []byte(p.envelope("1", "tools/call", `{"name":"echo","arguments":{"text":"hello"}}`))}
			b.ReportAllocs()
			for b.Loop() {
				if err := peer.Write(b.Context(), request); err != nil {
					b.Fatal(err)
				}
				if reply, err := peer.Read(); err != nil || !bytes.Contains(reply.Data, []byte(`"text":"hello"`)) {
					b.Fatalf("got %s, %v", reply.Data, err)
				}
			}
			peer.Close()
			if err := <-served; err != nil {
				b.Fatal(err)
			}
		})
	}
}
