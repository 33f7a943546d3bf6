package sse_test

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/mcpmill/mcpmill/internal/sse"
)

type outcome struct {
	event sse.Event
	data  string
	err   error
}

// outcomes returns all that a reader gives, up to the error that ends it.
func outcomes(r io.Reader, limit int) (all []outcome) {
	for reader := sse.NewReader(r, limit); ; {
		event, err := reader.Next()
		data := string(event.Data)
		event.Data, event.Line = nil, 0
		if all = append(all, outcome{event, data, err}); err != nil && !errors.Is(err, sse.ErrTooLarge) {
			return all
		}
	}
}

func FuzzEventsSurviveChunkingLineEndingsAndRewriting(f *testing.F) {
	for _, seed := range []string{
		"\ufeffdata: a\r\ndata:b\rdata\n\n: comment\n\n",
		"event: e\nid: 1\nretry: 10\ndata:  {}\n\nid\n\nid: a\x00\nretry: 99999999999999999999\r\r",
		"data: too long for the limit\nid: \xff\n\nother: x\ndata: cut",
	} {
		f.Add(seed, uint8(8))
	}
	f.Fuzz(func(t *testing.T, stream string, size uint8) {
		limit := int(size)
		want := outcomes(strings.NewReader(stream), limit)
		same := func(how string, r io.Reader) {
			if got := outcomes(r, limit); !reflect.DeepEqual(got, want) {
				t.Fatalf("%q %s:\n got %+v\nwant %+v", stream, how, got, want)
			}
		}
		same("byte by byte", iotest.OneByteReader(strings.NewReader(stream)))
		same("with LF alone", strings.NewReader(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(stream)))
		for _, o := range want {
			if len(o.data) > limit {
				t.Fatalf("%q gave %d bytes of data", stream, len(o.data))
			}
			var written bytes.Buffer
			event := o.event
			event.Data = []byte(o.data)
			if err := sse.Write(&written, event); err != nil {
				t.Fatal(err)
			}
			if got := outcomes(&written, written.Len())[0]; o.err == nil && !reflect.DeepEqual(got, o) {
				t.Fatalf("%+v was read back as %+v", o, got)
			}
		}
	})
}
