package streamable_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/mcpmill/mcpmill/internal/sse"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
)

// A siteReply is a response, with checks that fail the test.
type siteReply struct {
	*http.Response
	t      *testing.T
	events *sse.Reader
	read   bytes.Buffer // all of the stream so far
	ids    []string
}

func newSiteReply(t *testing.T, response *http.Response) *siteReply {
	t.Cleanup(func() { response.Body.Close() })
	r := &siteReply{Response: response, t: t}
	r.events = sse.NewReader(io.TeeReader(response.Body, &r.read), 1<<24)
	return r
}

func (r *siteReply) is(status int, contentType string) {
	r.t.Helper()
	if got := r.Header.Get("Content-Type"); r.StatusCode != status || got != contentType {
		body, _ := io.ReadAll(io.LimitReader(r.Body, 300))
		r.t.Fatalf("got %s, %q: %s\nwant %d, %q", r.Status, got, body, status, contentType)
	}
}

func (r *siteReply) body() string {
	r.t.Helper()
	body, err := io.ReadAll(r.Body)
	siteCheck(r.t, err)
	return string(body)
}

func (r *siteReply) json(status int) wiretest.Message {
	r.t.Helper()
	r.is(status, "application/json")
	return wiretest.Message(r.body())
}

func (r *siteReply) accepted() {
	r.t.Helper()
	r.is(http.StatusAccepted, "")
	siteEqual(r.t, r.body(), "")
}

// fails checks for a JSON-RPC error whose message has the given part.
func (r *siteReply) fails(status, code int, part string) wiretest.Message {
	r.t.Helper()
	reply := r.json(status)
	if reply.Get("error", "code") != wiretest.Message(strconv.Itoa(code)) || !strings.Contains(string(reply.Get("error", "message")), part) {
		r.t.Fatalf("got %s, want the error %d with %q", reply, code, part)
	}
	return reply
}

// refused checks for the answer to a request that was not read.
func (r *siteReply) refused(status int, part string) {
	r.t.Helper()
	siteEqual(r.t, r.fails(status, -32600, part).Get("id"), "")
}

func (r *siteReply) event() sse.Event {
	r.t.Helper()
	r.is(http.StatusOK, "text/event-stream")
	event, err := r.events.Next()
	siteCheck(r.t, err)
	r.ids = append(r.ids, event.ID)
	return event
}

func (r *siteReply) lastID() string { return r.ids[len(r.ids)-1] }

// next skips the events that have no message.
func (r *siteReply) next() wiretest.Message {
	r.t.Helper()
	for {
		if event := r.event(); len(event.Data) > 0 {
			return wiretest.Message(event.Data)
		}
	}
}

func (r *siteReply) notice(method string) wiretest.Message {
	r.t.Helper()
	message := r.next()
	wiretest.Equal(r.t, message.Get("method"), strconv.Quote(method))
	return message
}

func (r *siteReply) progress(from, to int) *siteReply {
	r.t.Helper()
	for step := from; step <= to; step++ {
		wiretest.Equal(r.t, r.notice("notifications/progress").Get("params", "progress"), strconv.Itoa(step))
	}
	return r
}

// says checks that the stream ends with a job's result.
func (r *siteReply) says(text string) {
	r.t.Helper()
	siteSaid(r.t, r.next(), text)
	r.ends()
}

// ends checks that the stream ends in good order without another message.
func (r *siteReply) ends() {
	r.t.Helper()
	r.is(http.StatusOK, "text/event-stream")
	event, err := r.events.Next()
	for err == nil && len(event.Data) == 0 {
		event, err = r.events.Next()
	}
	if !errors.Is(err, io.EOF) {
		r.t.Fatalf("expected the end of the stream, got %q, %v", event.Data, err)
	}
}

func (r *siteReply) comments() int { return strings.Count(r.read.String(), "\n:") }

func siteSaid(t testing.TB, reply wiretest.Message, text string) {
	t.Helper()
	if want := fmt.Sprintf(`[{"type":"text","text":%q}]`, text); string(reply.Get("result", "content")) != want {
		t.Fatalf("got %.300s, want the content %.300s", reply, want)
	}
}

func siteCheck(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func siteEqual[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func siteIs(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}
