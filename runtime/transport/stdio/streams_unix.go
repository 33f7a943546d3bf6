//go:build unix

package stdio

import (
	"io"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// standardStreams returns copies of standard input and output, for the caller to
// close, and a function that undoes what it changed in the process.
func standardStreams() (in io.Reader, out io.Writer, restore func(), err error) {
	restoreInput := pollInput()
	input, err := duplicate(syscall.Stdin, "stdin")
	if err != nil {
		restoreInput()
		return nil, nil, nil, err
	}
	// This comes second, because one socket may be both streams and now be non-blocking.
	output, err := duplicate(syscall.Stdout, "stdout")
	if err != nil {
		input.Close()
		restoreInput()
		return nil, nil, nil, err
	}
	// Standard error usually breaks along with the output, and clean-ups may log.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	return input, output, func() {
		signal.Stop(brokenPipes)
		restoreInput()
	}, nil
}

// pollInput makes a pipe or socket on standard input non-blocking, so that a
// read ties up no thread and Close interrupts it. A terminal is shared with the
// shell and stays as it is. A failure costs only speed.
func pollInput() (restore func()) {
	info, err := os.Stdin.Stat()
	if err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 {
		return func() {}
	}
	flags, err := unix.FcntlInt(uintptr(syscall.Stdin), unix.F_GETFL, 0)
	if err != nil || flags&unix.O_NONBLOCK != 0 || syscall.SetNonblock(syscall.Stdin, true) != nil {
		return func() {}
	}
	return func() { _ = syscall.SetNonblock(syscall.Stdin, false) }
}

func duplicate(fd int, name string) (*os.File, error) {
	// The lock keeps a subprocess from inheriting the copy.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	copied, err := syscall.Dup(fd)
	if err != nil {
		return nil, &fs.PathError{Op: "dup", Path: name, Err: err}
	}
	syscall.CloseOnExec(copied)
	return os.NewFile(uintptr(copied), name), nil
}
