// Package selfexec lets tests run a program for real without building it first.
package selfexec

import (
	"os"
	"testing"

	"go.uber.org/goleak"
)

// programVariable tells a test binary to be its package's program.
const programVariable = "MCPMILL_TEST_PROGRAM"

// Main is a TestMain that checks for leaked goroutines, and lets the tests start
// the test binary, os.Args[0], as a subprocess that runs main instead.
func Main(m *testing.M, main func()) {
	if os.Getenv(programVariable) != "" {
		main()
		return
	}
	os.Setenv(programVariable, "1")
	// The race detector would hold up each subprocess's exit for a second.
	os.Setenv("GORACE", os.Getenv("GORACE")+" atexit_sleep_ms=0")
	goleak.VerifyTestMain(m)
}
