package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/internal/selfexec"
)

func TestMain(m *testing.M) { selfexec.Main(m, main) }

func TestItListsAndCallsTheToolsOfARealServer(t *testing.T) {
	hello := filepath.Join(t.TempDir(), "hello.exe")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", hello, "../hello").CombinedOutput(); err != nil {
		t.Fatalf("build hello: %v\n%s", err, output)
	}
	for _, test := range []struct {
		args  []string
		want  string
		fails bool
	}{
		{[]string{hello}, `"hello" at revision ` + string(protocol.Latest()) + "\n" + `"greet": "Say hello"`, false},
		{[]string{"-call", "greet", "-args", `{"name":"Ada"}`, hello}, `"text":"Hello, Ada!"`, false},
		{[]string{"-call", "greet", hello}, "the tool failed", true},
		{[]string{"no-such-server"}, "no-such-server", true},
		{nil, "usage:", true},
	} {
		output, err := exec.Command(os.Args[0], test.args...).CombinedOutput()
		if (err != nil) != test.fails || !strings.Contains(string(output), test.want) {
			t.Errorf("%q gave %q, %v; want %q", test.args, output, err, test.want)
		}
	}
}

func TestAClientLinksNoServer(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil || strings.Contains(string(output), "/runtime/server\n") {
		t.Errorf("go list: %v\n%s", err, output)
	}
}
