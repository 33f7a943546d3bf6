package httpsse_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/transport/httpsse"
)

type answer struct {
	status int
	header http.Header
	body   *bufio.Reader
}

func send(t *testing.T, n *wiretest.Network, method, url, body string, headers ...string) answer {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	check(t, err)
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := n.Client().Do(req)
	check(t, err)
	t.Cleanup(func() { resp.Body.Close() })
	return answer{resp.StatusCode, resp.Header, bufio.NewReader(resp.Body)}
}

func (a answer) is(t *testing.T, status int) {
	t.Helper()
	if a.status != status {
		t.Errorf("got status %d, want %d", a.status, status)
	}
}

// next matches the stream's next block, and returns the groups.
func (a answer) next(t *testing.T, pattern string) []string {
	t.Helper()
	var block string
	for !strings.HasSuffix(block, "\n\n") {
		line, err := a.body.ReadString('\n')
		check(t, err)
		block += line
	}
	groups := regexp.MustCompile(pattern).FindStringSubmatch(block)
	if groups == nil {
		t.Fatalf("got %q, want %q", block, pattern)
	}
	return groups
}

// open returns a stream, and where to post.
func open(t *testing.T, n *wiretest.Network) (answer, string) {
	stream := send(t, n, http.MethodGet, streamURL+"?key=k", "")
	return stream, streamURL + stream.next(t, `^event: endpoint\ndata: (\?key=k&sessionId=[A-Z2-7]{26})\n\n`)[1]
}

const (
	ping       = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2024-11-05","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`
)

func TestEverythingIsAnsweredOnTheStream(t *testing.T) {
	bubble(t, "raw", func(t *testing.T, n *wiretest.Network) {
		n.Serve(httpsse.NewHandler(newServer(t)))
		stream, target := open(t, n)
		send(t, n, http.MethodPost, target, initialize).is(t, http.StatusAccepted)
		stream.next(t, `^event: message\ndata: .*"protocolVersion":"2024-11-05"`)
		send(t, n, http.MethodPost, target, "hello").is(t, http.StatusAccepted)
		stream.next(t, `"code":-32700`)
		stream.next(t, `^: keep-alive`)
	})
}

func TestBadRequestsAreRefused(t *testing.T) {
	bubble(t, "raw", func(t *testing.T, n *wiretest.Network) {
		const page = "https://app.example"
		n.Serve(httpsse.NewHandler(newServer(t), httpsse.WithMaxBodySize(100), httpsse.WithAllowedOrigins(page), httpsse.WithAllowedHosts("mill.example")))
		_, target := open(t, n)
		send(t, n, http.MethodGet, "http://other.example/sse", "").is(t, http.StatusForbidden)
		send(t, n, http.MethodGet, "http://mill.example/sse", "").is(t, http.StatusOK)
		send(t, n, http.MethodGet, streamURL, "", "Origin", "https://other.example").is(t, http.StatusForbidden)
		send(t, n, http.MethodGet, streamURL, "", "Accept", "text/html").is(t, http.StatusNotAcceptable)
		send(t, n, http.MethodPost, target, ping, "Origin", "https://other.example").is(t, http.StatusForbidden)
		send(t, n, http.MethodPost, target, ping, "Content-Type", "text/plain").is(t, http.StatusUnsupportedMediaType)
		send(t, n, http.MethodPost, target, initialize).is(t, http.StatusRequestEntityTooLarge)
		send(t, n, http.MethodPost, target+"A", ping).is(t, http.StatusNotFound)
		send(t, n, http.MethodPost, streamURL, ping).is(t, http.StatusMethodNotAllowed)
		if got := send(t, n, http.MethodOptions, target, "", "Origin", page).header.Get("Access-Control-Allow-Origin"); got != page {
			t.Errorf("CORS allows %q", got)
		}
	})
}

func TestAStalledReaderLosesItsSession(t *testing.T) {
	bubble(t, "raw", func(t *testing.T, n *wiretest.Network) {
		n.Serve(httpsse.NewHandler(newServer(t), httpsse.WithStallTimeout(5*time.Second)))
		_, target := open(t, n)
		send(t, n, http.MethodPost, target, initialize)
		send(t, n, http.MethodPost, target, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
		send(t, n, http.MethodPost, target, `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"work","arguments":{"bytes":1000000}}}`)
		time.Sleep(4 * time.Second)
		send(t, n, http.MethodPost, target, ping).is(t, http.StatusAccepted)
		time.Sleep(2 * time.Second)
		send(t, n, http.MethodPost, target, ping).is(t, http.StatusNotFound)
	})
}

func TestAStalledSenderThatIsRefusedIsDropped(t *testing.T) {
	bubble(t, "raw", func(t *testing.T, n *wiretest.Network) {
		n.Serve(httpsse.NewHandler(newServer(t), httpsse.WithStallTimeout(5*time.Second)))
		conn, err := n.Dial(t.Context(), "", "")
		check(t, err)
		check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		fmt.Fprint(conn, "POST /sse?sessionId=unknown HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{")
		all, err := io.ReadAll(conn)
		check(t, err)
		if !strings.HasPrefix(string(all), "HTTP/1.1 404 ") {
			t.Errorf("got %q, want status 404", all)
		}
	})
}
