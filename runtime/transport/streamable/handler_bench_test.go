package streamable_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport/streamable"
)

// A siteSink is a response that costs next to nothing.
type siteSink struct {
	bytes.Buffer
	header http.Header
}

func (s *siteSink) Header() http.Header            { return s.header }
func (*siteSink) WriteHeader(int)                  {}
func (*siteSink) SetReadDeadline(time.Time) error  { return nil }
func (*siteSink) SetWriteDeadline(time.Time) error { return nil }

// BenchmarkHandlerSmallCall times the handler and the server, without net/http's own work.
func BenchmarkHandlerSmallCall(b *testing.B) {
	srv := server.New("mill", "1")
	siteCheck(b, server.AddTool(srv, protocol.Tool{Name: "work"}, func(_ context.Context, _ *server.Request, job siteJob) (string, error) { return job.Say, nil }))
	for _, r := range []protocol.Revision{sitePolling, siteCurrent} {
		b.Run(string(r), func(b *testing.B) {
			handler, w, body := streamable.NewHandler(srv), &siteSink{header: http.Header{}}, &strings.Reader{}
			request := httptest.NewRequest(http.MethodPost, "http://localhost/mcp", io.NopCloser(body))
			request.Header = http.Header{
				"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
				"Mcp-Protocol-Version": {string(r)}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {"work"},
			}
			post := func(message string) {
				w.Reset()
				body.Reset(message)
				request.ContentLength = body.Size()
				handler.ServeHTTP(w, request)
			}
			if r.Traits().Handshake {
				post(siteMessage(r, 1, "initialize", siteOffer(r)))
				request.Header.Set("Mcp-Session-Id", w.header.Get("Mcp-Session-Id"))
			}
			message := siteJob{Say: "hello"}.message(r, 1)
			b.ReportAllocs()
			for b.Loop() {
				if post(message); !bytes.Contains(w.Bytes(), []byte(`"text":"hello"`)) {
					b.Fatal(w.String())
				}
			}
			siteCheck(b, handler.Shutdown(b.Context()))
		})
	}
}
