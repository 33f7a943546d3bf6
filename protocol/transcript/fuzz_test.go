package transcript_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/mcpmill/mcpmill/protocol/transcript"
)

func FuzzFindingsHaveALineAndIgnoreChunking(f *testing.F) {
	session := lines{offer("2025-03-26", "{}"), accept("2025-03-26"), request(1, "tools/list", ""), batch(cancelOne, result(1, tools)), refusal}
	current := lines{request(0, "server/discover", modern), failure(0, 1), request(1, "tools/list", modern), result(1, newTools)}
	for _, seed := range []string{
		strings.Join(session, "\n"),
		"[\n" + strings.Join(current, ",\r\n") + "\n]",
		"HTTP/1.1 200 OK\r\nA: b\r\n\r\nid: 1\ndata: " + strings.Join(current, "\n\n: x\ndata: ") + "\n\n",
		"\ufeff{\n \"a\": [\n{oops\ntext\n" + current[2],
		"\xff\xfe{\x00}\x00\n\x00",
	} {
		f.Add(seed, uint16(1000))
		f.Add(seed, uint16(100))
	}
	f.Fuzz(func(t *testing.T, input string, limit uint16) {
		check := func(r io.Reader) ([]transcript.Finding, error) {
			return transcript.Check(r, transcript.WithMaxMessageSize(int(limit)+1))
		}
		findings, err := check(strings.NewReader(input))
		if err != nil && !errors.Is(err, transcript.ErrUnknownRevision) {
			t.Fatalf("%q: %v", input, err)
		}
		last := 1 + strings.Count(input, "\n") + strings.Count(input, "\r")
		for _, finding := range findings {
			if finding.Line < 1 || finding.Line > last || finding.Rule == "" || finding.Message == "" {
				t.Fatalf("%q has at most %d lines, and gave %#v", input, last, finding)
			}
		}
		byBytes, byBytesErr := check(iotest.OneByteReader(strings.NewReader(input)))
		if !slices.Equal(findings, byBytes) || fmt.Sprint(err) != fmt.Sprint(byBytesErr) {
			t.Fatalf("%q\nwhole: %q, %v\nbyte by byte: %q, %v", input, findings, err, byBytes, byBytesErr)
		}
	})
}
