package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/mcpmill/mcpmill/internal/testenv"
)

func diffCommand(args string) (output string, status int) {
	var out strings.Builder
	cmd := newDiffCommand()
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetArgs(strings.Fields(args))
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	status = run(cmd)
	return out.String(), status
}

func TestDiffExitsWithOneOnlyForBreakingChanges(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{
		"old.json":    `{"$defs": {"A": {"type": "string"}}}`,
		"new.json":    `{"$defs": {"A": {"type": "string", "format": "\u001b[2J", "maxLength": 5}}}`,
		"broken.json": `{"$defs": {"A": {"if": {}}}}`,
	} {
		if err := os.WriteFile(name, []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	for _, test := range []struct {
		args, output string
		status       int
	}{
		{"2025-06-18 2025-06-18", "no changes\n", exitClean},
		{"--format json old.json old.json", "", exitClean},
		{"old.json new.json", `changed definition A: no format -> format \x1b[2J
changed definition A: no maxLength -> maxLength 5 [breaking]
2 changes, 1 breaking
`, exitFindings},
		{"--format json new.json old.json",
			`{"action":"changed","kind":"definition","path":"A","old":"format \u001b[2J","new":"no format","breaking":false}
{"action":"changed","kind":"definition","path":"A","old":"maxLength 5","new":"no maxLength","breaking":false}
`, exitClean},
		{"old.json broken.json", "mcpmill: broken.json: /$defs/A/if: unsupported keyword \"if\"\n", exitTrouble},
		{"--format xml old.json new.json", "mcpmill: unknown format \"xml\": expected text or json\n", exitTrouble},
		{"old.json", "mcpmill: diff takes two revisions or schema files, not 1 (see 'mcpmill diff --help')\n", exitTrouble},
	} {
		if output, status := diffCommand(test.args); output != test.output || status != test.status {
			t.Errorf("diff %s: status %d, want %d; output:\n%swant:\n%s", test.args, status, test.status, output, test.output)
		}
	}
}

func TestTheGeneratorsManualShowsWhatHappens(t *testing.T) {
	root := testenv.Root(t)
	manual := readFile(t, filepath.Join(root, "docs/generator.md"))
	block := func(start string) string {
		match := regexp.MustCompile("(?s)```" + start + "(.*?)```").FindStringSubmatch(manual)
		if match == nil {
			t.Fatalf("no block starts with %s", start)
		}
		return match[1]
	}
	args, want, _ := strings.Cut(block(`console\n\$ mcpmill diff `), "\n")
	if got, _ := diffCommand(args); got != want {
		t.Errorf("mcpmill diff %s (-manual +got):\n%s", args, cmp.Diff(want, got))
	}
	for language, file := range map[string]string{"model": "schema/2026-07-28/model", "yaml": "schema/overlay/repairs.yaml"} {
		source := readFile(t, filepath.Join(root, file))
		for line := range strings.Lines(block(language)) {
			if !strings.Contains(source, line) {
				t.Errorf("%s lacks %q", file, line)
			}
		}
	}
}
