//go:build unix

package stdio_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mcpmill/mcpmill/runtime/transport"
	"github.com/mcpmill/mcpmill/runtime/transport/stdio"
)

func shell(script string) *stdio.Cmd {
	cmd := stdio.Command("sh", "-c", script)
	cmd.Stderr, cmd.StopTimeout = io.Discard, 200*time.Millisecond
	return cmd
}

func connect(t *testing.T, cmd *stdio.Cmd) transport.Conn {
	t.Helper()
	conn, err := cmd.Connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func read(t *testing.T, conn transport.Conn) string {
	t.Helper()
	message, err := conn.Read()
	if err != nil {
		t.Fatal(err)
	}
	return string(message.Data)
}

func expectExit(t *testing.T, err error, status string) {
	t.Helper()
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.String() != status {
		t.Errorf("got %v, want an ExitError with %q", err, status)
	}
}

func TestACommandGetsItsSettings(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	var stderr bytes.Buffer
	cmd := shell(`printf '%2000s\n' x; echo "$WORD"; pwd; echo a warning >&2`)
	cmd.Env, cmd.Dir, cmd.Stderr = []string{"WORD=hello"}, dir, &stderr
	cmd.Options = []stdio.Option{stdio.WithMaxMessageSize(1000)}
	conn := connect(t, cmd)
	if _, err := conn.Read(); !errors.As(err, new(*transport.TooLargeError)) {
		t.Errorf("got %v, want a TooLargeError", err)
	}
	if got, err := readAll(conn); !slices.Equal(got, []string{"hello", dir}) || !errors.Is(err, io.EOF) {
		t.Errorf("got %q, %v", got, err)
	}
	if err := conn.Close(); err != nil || stderr.String() != "a warning\n" {
		t.Errorf("closed with %v and the standard error %q", err, &stderr)
	}
}

func TestEachConnectionHasItsOwnProcess(t *testing.T) {
	cmd := shell(`echo $$; cat`)
	if first, second := read(t, connect(t, cmd)), read(t, connect(t, cmd)); first == second {
		t.Errorf("both are process %s", first)
	}
}

func TestAMissingProgramIsNamed(t *testing.T) {
	_, err := stdio.Command("no-such-server").Connect(t.Context())
	if !errors.Is(err, exec.ErrNotFound) || !strings.Contains(err.Error(), "no-such-server") {
		t.Errorf("got %v", err)
	}
}

func TestADeadServerLeavesItsOutputAndItsStatus(t *testing.T) {
	conn := connect(t, shell(`seq 3000; seq 5000 >&2; printf '\033[31mno licence\n' >&2; exit 3`))
	// Writing until it fails makes sure that the server is dead before the first read.
	var writeErr error
	for writeErr == nil {
		writeErr = conn.Write(t.Context(), text("{}"))
	}
	lines, readErr := readAll(conn)
	if len(lines) != 3000 {
		t.Errorf("got %d lines, want 3000", len(lines))
	}
	for _, err := range []error{readErr, writeErr, conn.Close()} {
		expectExit(t, err, "exit status 3")
		if got := err.Error(); !strings.HasSuffix(got, `4999\n5000\n\x1b[31mno licence"`) || len(got) > 300 {
			t.Errorf("the error does not quote just the last lines: %s", got)
		}
	}
}

func TestADeathIsSeenThoughAGrandchildHoldsThePipes(t *testing.T) {
	cmd := shell(`trap '' TERM; sleep 600 & echo $!; echo last; echo failing >&2; exit 4`)
	cmd.StopTimeout = time.Hour
	conn := connect(t, cmd)
	grandchild, err := strconv.Atoi(read(t, conn))
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Kill(grandchild, syscall.SIGKILL) //nolint:errcheck // Close would hang if it failed
	lines, err := readAll(conn)
	expectExit(t, err, "exit status 4")
	if !slices.Equal(lines, []string{"last"}) || !strings.Contains(err.Error(), "failing") {
		t.Errorf("got %q, %v", lines, err)
	}
}

func TestAServerThatClosesAStreamIsStopped(t *testing.T) {
	for _, redirect := range []string{"<&-", ">&-"} {
		conn := connect(t, shell(`echo ready; exec sleep 600 `+redirect))
		read(t, conn)
		for strings.HasPrefix(redirect, "<") && conn.Write(t.Context(), text("{}")) == nil {
			continue
		}
		_, err := conn.Read()
		expectExit(t, err, "signal: terminated")
	}
}

func TestCloseDeliversWhatIsQueuedAndThenEndsTheInput(t *testing.T) {
	cmd := shell(`cat >received`)
	cmd.Dir, cmd.StopTimeout = t.TempDir(), time.Hour
	conn := connect(t, cmd)
	write(t, conn, "1", "2")
	if err := conn.Close(); err != nil {
		t.Error(err)
	}
	if got, err := os.ReadFile(filepath.Join(cmd.Dir, "received")); string(got) != "1\n2\n" {
		t.Errorf("the server received %q, %v", got, err)
	}
}

func TestCloseEscalatesUntilTheWholeGroupIsGone(t *testing.T) {
	for name, test := range map[string]struct{ script, status string }{
		"ignores its input":          {`echo ready; exec sleep 600`, "signal: terminated"},
		"ignores SIGTERM too":        {`trap '' TERM; echo ready; exec sleep 600`, "signal: killed"},
		"wraps a stubborn server":    {`(trap '' TERM; echo ready; exec sleep 600); exit 1`, "signal: terminated"},
		"exits and leaves something": {`sleep 600 & echo ready; cat`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// Each process inherits this pipe, so its end shows that all are gone.
			alive := filepath.Join(t.TempDir(), "alive")
			if err := syscall.Mkfifo(alive, 0o600); err != nil {
				t.Fatal(err)
			}
			cmd := shell(`exec 3>alive; ` + test.script)
			cmd.Dir = filepath.Dir(alive)
			conn := connect(t, cmd)
			fifo, err := os.Open(alive)
			if err != nil {
				t.Fatal(err)
			}
			defer fifo.Close()
			read(t, conn)
			if err := conn.Close(); err != nil {
				t.Error(err)
			}
			if _, err := io.ReadAll(fifo); err != nil {
				t.Error(err)
			}
			if _, err := conn.Read(); test.status != "" {
				expectExit(t, err, test.status)
			}
		})
	}
}
