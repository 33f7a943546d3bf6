package sse_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/mcpmill/mcpmill/internal/sse"
)

// readAll describes each event as "line type id data", and each error but io.EOF.
func readAll(in io.Reader, maxSize int) []string {
	var got []string
	for r := sse.NewReader(in, maxSize); ; {
		event, err := r.Next()
		text := fmt.Sprintf("%d %s #%s %q", event.Line, event.Type, event.ID, event.Data)
		switch {
		case errors.Is(err, io.EOF):
			return got
		case errors.Is(err, sse.ErrTooLarge):
			text += " too large"
		case err != nil:
			return append(got, err.Error())
		case event.HasRetry:
			text += " " + event.Retry.String()
		}
		got = append(got, text)
	}
}

func TestReaderFollowsTheStandard(t *testing.T) {
	long := strings.Repeat("x", 9000)
	tests := map[string]struct {
		stream string
		want   []string
	}{
		"every line ending":       {"data: a\r\rdata: b\r\n\r\ndata: c\n\r", []string{`1 message # "a"`, `3 message # "b"`, `5 message # "c"`}},
		"only the first BOM":      {"\uFEFFdata: a\n\n\uFEFFdata: b\n\n", []string{`1 message # "a"`}},
		"several data lines":      {"event: e\ndata:a\n: c\ndata\ndata:  b:\n\n", []string{`2 e # "a\n\n b:"`}},
		"comments, other fields":  {": tick\n\nData: a\nfoo\ndata : b\n\n: " + long + "\n\n: bye", nil},
		"a type does not last":    {"event: e\n\ndata: a\n\n", []string{`3 message # "a"`}},
		"an id lasts":             {"id: 1\ndata:\n\ndata: a\n\nid\n\n", []string{`2 message #1 ""`, `4 message #1 "a"`, `6 message # ""`}},
		"an id with NUL":          {"id: 1\n\nid: 2\x00\ndata: a\n\n", []string{`1 message #1 ""`, `4 message #1 "a"`}},
		"retry takes digits only": {"retry: 1500\n\nretry: -1\nretry: 1x1\nretry:\n\nretry: 0\n\n", []string{`1 message # "" 1.5s`, `7 message # "" 0s`}},
		"retry does not overflow": {"retry: 99999999999999999999999\n\n", []string{`1 message # "" 2562047h47m16.854s`}},
		"ends inside a line":      {"data: a\n\ndata: b", []string{`1 message # "a"`, "unexpected EOF"}},
		"ends inside an event":    {"id: 1\ndata: a\n", []string{"unexpected EOF"}},
		"data at the limit":       {"data: 1234\ndata: 678\n\n", []string{`1 message # "1234\n678"`}},
		"data past the limit":     {"data: 1234\ndata: 6789\nid: 7\n\ndata: a\n\n", []string{`1 message #7 "" too large`, `5 message #7 "a"`}},
		"lines past the limit":    {"data: " + long + "\n\nid: " + long + "\n\ndata: a\n\n", []string{`1 message # "" too large`, `3 message # "" too large`, `5 message # "a"`}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			for _, in := range []io.Reader{strings.NewReader(test.stream), iotest.OneByteReader(strings.NewReader(test.stream))} {
				if diff := cmp.Diff(test.want, readAll(in, 8)); diff != "" {
					t.Errorf("%T (-want +got):\n%s", in, diff)
				}
			}
		})
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestReaderDoesNotWaitAfterCarriageReturn(t *testing.T) {
	silence := readerFunc(func([]byte) (int, error) {
		t.Error("read past the end of the event")
		return 0, io.EOF
	})
	event, err := sse.NewReader(io.MultiReader(strings.NewReader("data: a\r\r"), silence), 8).Next()
	if err != nil || string(event.Data) != "a" {
		t.Errorf("got %q, %v", event.Data, err)
	}
}

func TestReaderPassesOnReadErrors(t *testing.T) {
	in := io.MultiReader(strings.NewReader("data: a\n"), iotest.ErrReader(errors.New("reset")))
	if diff := cmp.Diff([]string{"reset"}, readAll(in, 8)); diff != "" {
		t.Error(diff)
	}
}

func TestWrittenEventsReadBack(t *testing.T) {
	var stream bytes.Buffer
	err := errors.Join(
		sse.Write(&stream, sse.Event{ID: "1", Retry: time.Second, HasRetry: true}),
		sse.WriteComment(&stream, "tick\ndata: no"),
		sse.Write(&stream, sse.Event{Type: "e", Data: []byte(" a\r\n\rid: 2\n")}),
	)
	if err != nil {
		t.Fatal(err)
	}
	want := []string{`3 message #1 "" 1s`, `9 e #1 " a\n\nid: 2\n"`}
	if diff := cmp.Diff(want, readAll(&stream, 100)); diff != "" {
		t.Error(diff)
	}
}

func TestWriteRefusesFieldsThatWouldBreakOut(t *testing.T) {
	for _, event := range []sse.Event{{Type: "a\ndata: b"}, {ID: "a\rb"}, {ID: "\x00"}} {
		var stream bytes.Buffer
		if err := sse.Write(&stream, event); err == nil || stream.Len() > 0 {
			t.Errorf("%+v: wrote %q, error %v", event, &stream, err)
		}
	}
}

func TestAnEventThatIsTooLargeKeepsItsEnds(t *testing.T) {
	long := "start" + strings.Repeat("0123456", 2000) + "end"
	for _, data := range []string{"123456789", "1234\n6789", long, "{\n" + long + "\n}", strings.Repeat("line\n", 900) + "end"} {
		stream := "data: before\n\ndata: " + strings.ReplaceAll(data, "\n", "\ndata: ") + "\n\n"
		for _, in := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			r := sse.NewReader(in, 8)
			_, before := r.Next()
			event, err := r.Next()
			kept := min(len(data), 1024)
			if before != nil || !errors.Is(err, sse.ErrTooLarge) || string(event.Head) != data[:kept] || string(event.Tail) != data[len(data)-kept:] {
				t.Errorf("%.20q: got %q and %q, %v, %v", data, event.Head, event.Tail, before, err)
			}
		}
	}
}
