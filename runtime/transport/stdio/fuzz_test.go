package stdio_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/mcpmill/mcpmill/runtime/transport"
	"github.com/mcpmill/mcpmill/runtime/transport/stdio"
)

// The first @ stands for padding, so that short inputs reach the ends of the reader's blocks.
func FuzzEachLineIsAMessageOrIsSkipped(f *testing.F) {
	f.Add("\ufeff1\r\n \t\n\n22\r\r\n@", uint32(3), uint32(2))
	f.Add("\ufeff@\r\n1\n", uint32(65532), uint32(65531))
	f.Add("1\n<@>\r\n2", uint32(131070), uint32(65535))
	f.Fuzz(func(t *testing.T, text string, padding, size uint32) {
		const most = 200_000
		text, limit := strings.Replace(text, "@", strings.Repeat("x", int(padding%most)), 1), int(size%most)+1
		conn := stdio.NewConn(iotest.HalfReader(strings.NewReader(text)), io.Discard, stdio.WithMaxMessageSize(limit))
		defer conn.Close()
		for line := range strings.SplitSeq(text, "\n") {
			line = strings.TrimSuffix(strings.TrimPrefix(line, "\ufeff"), "\r")
			if len(line) <= limit && strings.Trim(line, " \t\r") == "" {
				continue
			}
			message, err := conn.Read()
			if skipped, ok := errors.AsType[*transport.TooLargeError](err); ok && len(line) > limit {
				if len(skipped.Tail) == 0 || !strings.HasPrefix(line, string(skipped.Head)) || !strings.HasSuffix(line, string(skipped.Tail)) {
					t.Fatalf("%.40q has not the ends %q and %q", line, skipped.Head, skipped.Tail)
				}
			} else if err != nil || len(line) > limit || string(message.Data) != line {
				t.Fatalf("got %.40q, %v; want the %d bytes of %.40q", message.Data, err, len(line), line)
			}
		}
		if message, err := conn.Read(); !errors.Is(err, io.EOF) {
			t.Fatalf("got %.40q, %v after the last line", message.Data, err)
		}
	})
}
