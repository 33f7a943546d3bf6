package main

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/mcpmill/mcpmill/internal/testenv"
)

func TestBridgeInFrontOfServerEverything(t *testing.T) {
	t.Parallel()
	everything := filepath.Join(testenv.Root(t), "tools/peers/node_modules/@modelcontextprotocol/server-everything/dist/index.js")
	if _, err := os.Stat(everything); err != nil {
		testenv.Missing(t, `the npm peers are absent: run "make peers"`)
	}
	if exec.Command("node", "-e", "process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)").Run() != nil {
		testenv.Missing(t, "the npm peers need Node 22 or newer on the PATH")
	}
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", "bridge"),
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Setenv("EVERYTHING", everything)
			env.Values[httpBridge{}] = new(httpBridge)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "startbridge": startBridge, "stopbridge": stopBridge},
	})
}

type httpBridge struct{ *exec.Cmd }

// startBridge runs "mcpmill bridge" with its arguments, and sets URL once that serves.
func startBridge(ts *testscript.TestScript, _ bool, args []string) {
	cmd := exec.Command("mcpmill", append([]string{"bridge"}, args...)...)
	cmd.Dir = ts.MkAbs(".")
	out, err := cmd.StdoutPipe()
	ts.Check(err)
	ts.Check(cmd.Start())
	ts.Value(httpBridge{}).(*httpBridge).Cmd = cmd
	ts.Defer(func() { _ = cmd.Process.Signal(os.Interrupt) })
	line, err := bufio.NewReader(out).ReadString('\n')
	ts.Check(err)
	ts.Setenv("URL", strings.TrimSpace(strings.TrimPrefix(line, "Serving at ")))
}

// stopBridge interrupts the bridge, which must exit cleanly.
func stopBridge(ts *testscript.TestScript, _ bool, _ []string) {
	bridge := ts.Value(httpBridge{}).(*httpBridge)
	ts.Check(bridge.Process.Signal(os.Interrupt))
	ts.Check(bridge.Wait())
}
