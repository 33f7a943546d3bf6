//go:build unix

package stdio_test

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func mirrorProcess(t *testing.T) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), mirrorVariable+"=1", "GORACE=atexit_sleep_ms=0")
	return cmd
}

// openPipe returns a pipe that holds some text and never ends.
func openPipe(t *testing.T, text string) (r, w *os.File) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close(); w.Close() })
	if _, err := io.WriteString(w, text); err != nil {
		t.Fatal(err)
	}
	return r, w
}

func expectServeToReturn(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != mirrorStatus {
		t.Fatalf("the server ended with %v, before Serve returned", err)
	}
}

func TestServeWritesEverythingBeforeItReturns(t *testing.T) {
	input := strings.Repeat("a line\n", 50_000)
	var output strings.Builder
	cmd := mirrorProcess(t)
	cmd.Stdin, cmd.Stdout = strings.NewReader(input), &output
	expectServeToReturn(t, cmd)
	if output.String() != input {
		t.Errorf("got %d bytes back, want %d", output.Len(), len(input))
	}
}

func TestServeReturnsWhileTheInputIsOpenAndLeavesItBlocking(t *testing.T) {
	input, _ := openPipe(t, "close\n")
	fd := input.Fd()
	cmd := mirrorProcess(t)
	cmd.Stdin = input
	expectServeToReturn(t, cmd)
	if flags, err := unix.FcntlInt(fd, unix.F_GETFL, 0); err != nil || flags&unix.O_NONBLOCK != 0 {
		t.Errorf("the input's flags are %#x, %v", flags, err)
	}
}

func TestServeSurvivesAClientThatHasGone(t *testing.T) {
	gone, broken := openPipe(t, "")
	gone.Close()
	cmd := mirrorProcess(t)
	cmd.Stdin, _ = openPipe(t, "a line\n")
	cmd.Stdout, cmd.Stderr = broken, broken
	expectServeToReturn(t, cmd)
}
