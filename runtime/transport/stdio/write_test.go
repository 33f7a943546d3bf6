package stdio_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmill/mcpmill/runtime/transport"
	"github.com/mcpmill/mcpmill/runtime/transport/stdio"
)

// queuedConn has the methods that a server looks for.
type queuedConn interface {
	transport.Conn
	WaitForRoom(context.Context) bool
	Flush(context.Context) error
}

// slowPeer returns a connection whose output moves only when the test reads it.
func slowPeer(t *testing.T, options ...stdio.Option) (queuedConn, *io.PipeReader) {
	input, _ := io.Pipe()
	peer, output := io.Pipe()
	conn := stdio.NewConn(input, output, options...)
	t.Cleanup(func() { conn.Close() })
	return conn.(queuedConn), peer
}

func text(line string) transport.Message { return transport.Message{Data: []byte(line)} }

func write(t *testing.T, conn transport.Conn, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if err := conn.Write(t.Context(), text(line)); err != nil {
			t.Errorf("write %.20q: %v", line, err)
		}
	}
}

// expectWrite takes what one call of the stream's Write offers.
func expectWrite(t *testing.T, peer *io.PipeReader, want string) {
	t.Helper()
	synctest.Wait()
	got := make([]byte, 1024)
	if n, err := peer.Read(got); string(got[:n]) != want {
		t.Fatalf("the peer got %q, %v; want %q", got[:n], err, want)
	}
}

func TestMessagesThatWaitShareOneWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, peer := slowPeer(t)
		write(t, conn, "1")
		synctest.Wait()
		write(t, conn, "2", "3", "4")
		expectWrite(t, peer, "1\n")
		expectWrite(t, peer, "2\n3\n4\n")
	})
}

func TestIndentedJSONGoesOutAsOneLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, peer := slowPeer(t)
		const indented = "{\r\n\"a\":\"\\n\"\n}"
		message := text(indented)
		if err := conn.Write(t.Context(), message); err != nil || string(message.Data) != indented {
			t.Fatalf("got %v, and the caller's data is now %q", err, message.Data)
		}
		clear(message.Data)
		expectWrite(t, peer, `{  "a":"\n" }`+"\n")
	})
}

func TestAFullQueueHoldsWritersBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, peer := slowPeer(t, stdio.WithMaxQueuedOutput(4))
		if conn.WaitForRoom(t.Context()) {
			t.Error("waited for an empty queue")
		}
		write(t, conn, "larger than the queue")

		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if !conn.WaitForRoom(ctx) || ctx.Err() == nil {
			t.Error("did not wait for a full queue")
		}
		for _, err := range []error{conn.Write(ctx, text("given up")), conn.Flush(ctx)} {
			if !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v, want the context's error", err)
			}
		}

		var waiting sync.WaitGroup
		waiting.Go(func() { conn.WaitForRoom(t.Context()) })
		waiting.Go(func() { write(t, conn, "2") })
		expectWrite(t, peer, "larger than the queue\n")
		waiting.Wait()
		expectWrite(t, peer, "2\n")
		if err := conn.Flush(t.Context()); err != nil {
			t.Error(err)
		}
	})
}

func TestAFailedWriteEndsTheConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, peer := slowPeer(t)
		failure := errors.New("cable cut")
		peer.CloseWithError(failure)
		write(t, conn, "1")
		_, err := conn.Read()
		for _, err := range []error{err, conn.Write(t.Context(), text("2")), conn.Flush(t.Context())} {
			if !errors.Is(err, failure) {
				t.Errorf("got %v, want the stream's error", err)
			}
		}
	})
}

func TestCloseReleasesWritersThatAPeerIgnores(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, _ := slowPeer(t, stdio.WithMaxQueuedOutput(1))
		write(t, conn, "1")
		var closing sync.WaitGroup
		closing.Go(func() {
			synctest.Wait()
			conn.Close()
		})
		if err := conn.Write(t.Context(), text("2")); !errors.Is(err, net.ErrClosed) {
			t.Errorf("got %v, want net.ErrClosed", err)
		}
		closing.Wait()
	})
}

func TestConcurrentMessagesArriveWholeAndInOrderBeforeTheEnd(t *testing.T) {
	const writers, each = 8, 200
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		sender, receiver := stdio.NewConn(near, near, stdio.WithMaxQueuedOutput(100)), stdio.NewConn(far, far)
		want := make([][]string, writers)
		var writing sync.WaitGroup
		for w := range want {
			for i := range each {
				want[w] = append(want[w], fmt.Sprint(w, ":", i, strings.Repeat("x", i)))
			}
			writing.Go(func() { write(t, sender, want[w]...) })
		}
		go func() {
			writing.Wait()
			if err := sender.Close(); err != nil {
				t.Error(err)
			}
		}()
		lines, err := readAll(receiver)
		slices.SortStableFunc(lines, func(a, b string) int { return int(a[0]) - int(b[0]) })
		if !errors.Is(err, io.EOF) || !slices.Equal(lines, slices.Concat(want...)) {
			t.Errorf("got %d lines that differ from the %d sent, and then %v", len(lines), writers*each, err)
		}
	})
}

func BenchmarkWrite(b *testing.B) {
	conn := stdio.NewConn(strings.NewReader(""), io.Discard)
	defer conn.Close()
	message := transport.Message{Data: bytes.Repeat([]byte("x"), 200)}
	for b.Loop() {
		if err := conn.Write(b.Context(), message); err != nil {
			b.Fatal(err)
		}
	}
}
