package stdio_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/mcpmill/mcpmill/runtime/transport"
	"github.com/mcpmill/mcpmill/runtime/transport/stdio"
)

// readAll returns a connection's messages and the error that ends them.
func readAll(conn transport.Conn) (lines []string, err error) {
	var kept [][]byte
	for {
		message, err := conn.Read()
		if err != nil {
			for _, data := range kept {
				lines = append(lines, string(data))
			}
			return lines, err
		}
		kept = append(kept, message.Data)
	}
}

func TestLinesBecomeMessages(t *testing.T) {
	long := strings.Repeat("x", 70_000)
	for name, test := range map[string]struct {
		input string
		want  []string
	}{
		"nothing":          {"", nil},
		"LF":               {"1\n2\n", []string{"1", "2"}},
		"CRLF":             {"1\r\n2\r\n", []string{"1", "2"}},
		"blank lines":      {"\n\r\n \t\n1\n\n2\n ", []string{"1", "2"}},
		"byte order mark":  {"\ufeff1\n2\n", []string{"1", "2"}},
		"no last newline":  {"1\n2", []string{"1", "2"}},
		"70,000 long":      {"1\n" + long + "\n" + long, []string{"1", long, long}},
		"Unicode newlines": {"\"a\u2028b\u0085\"\n", []string{"\"a\u2028b\u0085\""}},
	} {
		t.Run(name, func(t *testing.T) {
			whole, pieces := strings.NewReader(test.input), iotest.DataErrReader(iotest.HalfReader(strings.NewReader(test.input)))
			for _, input := range []io.Reader{whole, pieces} {
				if got, err := readAll(stdio.NewConn(input, io.Discard)); !errors.Is(err, io.EOF) || !slices.Equal(got, test.want) {
					t.Errorf("got %.20q, %v; want %.20q, EOF", got, err, test.want)
				}
			}
		})
	}
}

func TestTheSizeLimitIsExactAndCostsOneMessage(t *testing.T) {
	// Reading goes by blocks, so the line's end is moved across their borders.
	const block = 1 << 16
	for _, base := range []int{7, block, 2 * block} {
		for size := base - 6; size <= base+2; size++ {
			for _, frame := range []string{"%s\n", "%s\r\n", "\ufeff%s\r\n"} {
				expectLine(t, frame, size, size)
				expectLine(t, frame, size+1, size)
				expectLine(t, frame, size+1, 1)
			}
		}
	}
}

func expectLine(t *testing.T, frame string, length, limit int) {
	t.Helper()
	line := strings.Repeat("0123456789a", length/11+1)[:length]
	conn := stdio.NewConn(strings.NewReader(fmt.Sprintf(frame, line)+"z\n"), io.Discard, stdio.WithMaxMessageSize(limit))
	message, err := conn.Read()
	right := string(message.Data) == line
	if length > limit {
		e, ok := errors.AsType[*transport.TooLargeError](err)
		right = ok && e.Limit == limit && min(len(e.Head), len(e.Tail)) >= min(length, 1000) &&
			strings.HasPrefix(line, string(e.Head)) && strings.HasSuffix(line, string(e.Tail))
	}
	if rest, _ := readAll(conn); !right || !slices.Equal(rest, []string{"z"}) {
		t.Errorf("%d bytes in %q at a limit of %d: got %d bytes, %v, and then %.20q", length, frame, limit, len(message.Data), err, rest)
	}
}

// endless yields its text again and again.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

func TestALineIsSkippedInConstantMemory(t *testing.T) {
	input := io.LimitReader(&endless{text: strings.Repeat("x", 1<<16)}, 200e6)
	conn := stdio.NewConn(input, io.Discard, stdio.WithMaxMessageSize(1<<20))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := conn.Read()
	runtime.ReadMemStats(&after)
	if _, ok := errors.AsType[*transport.TooLargeError](err); !ok {
		t.Fatalf("got %v, want a TooLargeError", err)
	}
	if used := after.TotalAlloc - before.TotalAlloc; used > 4<<20 {
		t.Errorf("skipping allocated %d bytes", used)
	}
}

func TestAFailedReadVoidsTheUnfinishedLine(t *testing.T) {
	failure := errors.New("cable cut")
	conn := stdio.NewConn(io.MultiReader(strings.NewReader("1\n12"), iotest.ErrReader(failure)), io.Discard)
	if got, err := readAll(conn); !slices.Equal(got, []string{"1"}) || !errors.Is(err, failure) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestCloseEndsAReadThatTheStreamCannotInterrupt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		defer w.Close()
		conn := stdio.NewConn(struct{ io.Reader }{r}, io.Discard)
		go func() {
			synctest.Wait()
			conn.Close()
		}()
		if _, err := conn.Read(); !errors.Is(err, net.ErrClosed) {
			t.Errorf("got %v, want net.ErrClosed", err)
		}
	})
}

func TestCloseEndsAReadOnAPipe(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	conn := stdio.NewConn(r, io.Discard)
	go conn.Close()
	if _, err := conn.Read(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("got %v, want net.ErrClosed", err)
	}
}

func BenchmarkRead(b *testing.B) {
	for name, size := range map[string]int{"200B": 200, "1MiB": 1 << 20, "10MiB": 10 << 20} {
		b.Run(name, func(b *testing.B) {
			r, w := io.Pipe()
			conn := stdio.NewConn(r, io.Discard)
			defer conn.Close()
			go io.Copy(w, &endless{text: strings.Repeat(strings.Repeat("x", size)+"\n", 1+1<<16/size)}) //nolint:errcheck // ends with the pipe
			b.SetBytes(int64(size))
			for b.Loop() {
				if _, err := conn.Read(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
