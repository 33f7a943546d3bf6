package interop

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/mcpmill/mcpmill/internal/testenv"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/internal/selfexec"
	"github.com/mcpmill/mcpmill/runtime/transport/stdio"
)

func TestMain(m *testing.M) { selfexec.Main(m, serve) }

// script returns the path of a file under tools/peers, once Node can run it.
func script(t *testing.T, name string) string {
	t.Helper()
	dir := filepath.Join(testenv.Root(t), "tools", "peers")
	if _, err := os.Stat(filepath.Join(dir, "node_modules")); err != nil {
		testenv.Missing(t, `the npm peers are absent: run "make peers"`)
	}
	if exec.Command("node", "-e", "process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)").Run() != nil {
		testenv.Missing(t, "the npm peers need Node 22 or newer on the PATH")
	}
	// The test cache notices only the files that the test itself looks at.
	must(os.Stat(filepath.Join(dir, "package-lock.json")))(t)
	must(os.Stat(filepath.Join(dir, name)))(t)
	return filepath.Join(dir, name)
}

func connect(t *testing.T, script string, options ...client.Option) *client.Client {
	t.Helper()
	cmd := stdio.Command("node", script)
	cmd.Stderr = t.Output()
	c := must(client.Connect(t.Context(), cmd, options...))(t)
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	return c
}

// must takes a call's results, and then the test to end if the call failed.
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
