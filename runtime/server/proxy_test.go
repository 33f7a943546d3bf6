package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/protocol/transcript"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/mcptest"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport"
	"github.com/mcpmill/mcpmill/runtime/transport/httpsse"
	"github.com/mcpmill/mcpmill/runtime/transport/streamable"
)

func TestDefaultHandlerServesWhatHasNoOtherAndIsSieved(t *testing.T) {
	mcptest.EachRevision(t, func(t *testing.T, r protocol.Revision) {
		seen := make(chan string, 8)
		srv := server.New("proxy", "1", server.WithDefaultHandler(func(_ context.Context, req *server.Request) (json.RawMessage, error) {
			seen <- req.Method
			if req.Method == protocol.ToolsList.Name() {
				return json.RawMessage(`{"tools":[{"name":"a","title":"A","inputSchema":{"type":"object"}}],"ttlMs":5}`), nil
			}
			return nil, nil
		}))
		c := mcptest.Connect(t, srv, client.WithRevision(r))
		page, err := c.ListTools(t.Context(), nil)
		if err != nil || len(page.Tools) != 1 {
			t.Fatalf("got %+v, %v", page, err)
		}
		_, err = client.Call(t.Context(), c, protocol.NewMethod[struct{}, struct{}]("x/ask"), nil)
		if err = errors.Join(err, c.Ping(t.Context()), client.Notify(t.Context(), c, protocol.NewNotification[struct{}]("x/tell"), nil)); err != nil {
			t.Fatal(err)
		}
		if got := []string{<-seen, <-seen, <-seen}; !slices.Equal(got, []string{"tools/list", "x/ask", "x/tell"}) {
			t.Errorf("the handler got %q", got)
		}
	})
}

func TestTapSeesBothDirectionsOnEveryTransport(t *testing.T) {
	for name, reach := range map[string]func(*testing.T, *server.Server) transport.Transport{
		"pipe": func(_ *testing.T, srv *server.Server) transport.Transport { return mcptest.Transport(srv) },
		"streamable": func(t *testing.T, srv *server.Server) transport.Transport {
			site := httptest.NewServer(streamable.NewHandler(srv))
			t.Cleanup(site.Close)
			return streamable.URL(site.URL)
		},
		"httpsse": func(t *testing.T, srv *server.Server) transport.Transport {
			site := httptest.NewServer(httpsse.NewHandler(srv))
			t.Cleanup(site.Close)
			return httpsse.URL(site.URL)
		},
	} {
		t.Run(name, func(t *testing.T) {
			var mu sync.Mutex
			checker, _ := transcript.NewChecker(func(f transcript.Finding) { t.Error(f) })
			senders := map[bool]transcript.Sender{true: transcript.Client, false: transcript.Server}
			srv := server.New("tapped", "1", server.WithTap(func(_ *server.Session, fromClient bool, message []byte) {
				mu.Lock()
				defer mu.Unlock()
				if err := checker.Message(senders[fromClient], message); err != nil {
					t.Error(err)
				}
			}))
			c, err := client.Connect(t.Context(), reach(t, srv), client.WithRevision(protocol.V20250326))
			if err != nil {
				t.Fatal(err)
			}
			if err := errors.Join(c.Ping(t.Context()), c.Close()); err != nil {
				t.Fatal(err)
			}
			mu.Lock()
			defer mu.Unlock()
			if checker.Messages() != 5 {
				t.Errorf("saw %d messages, want the handshake's three and the ping's two", checker.Messages())
			}
		})
	}
}
