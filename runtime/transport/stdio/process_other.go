//go:build !unix

package stdio

import (
	"io"
	"os"
	"os/exec"
	"strconv"
	"time"
)

func leadGroup(*exec.Cmd) {}

// terminateGroup has no gentle signal to send.
func terminateGroup(leader *os.Process) { killGroup(leader) }

func killGroup(leader *os.Process) {
	// Wrappers such as npx.cmd leave the real server running if they are killed alone.
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(leader.Pid)).Run()
	_ = leader.Kill()
}

// sweepGroup cannot find the children of a process that has exited.
func sweepGroup(*os.Process, bool, time.Duration) {}

func newOutput(pipe *os.File) io.Reader { return pipe }

// endOutput leaves the reader some time, since these pipes have no deadlines.
func endOutput(pipe *os.File) { time.AfterFunc(linger, func() { pipe.Close() }) }
