package transcript_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/mcpmill/mcpmill/internal/testenv"
	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/protocol/transcript"
)

// The reference server echoes an old revision, and sends 2025-11-25 shapes anyway.
func TestTheReferenceServersSlipsAreFound(t *testing.T) {
	dir := testenv.TranscriptDir(t)
	since202511 := []string{"/result/capabilities/tasks", "/result/tools/*/execution"}
	since202506 := append([]string{
		"/result/prompts/*/title", "/result/serverInfo/title", "/result/structuredContent",
		"/result/tools/*/outputSchema", "/result/tools/*/title",
	}, since202511...)
	since202503 := append([]string{"/result/capabilities/completions", "/result/tools/*/annotations"}, since202506...)
	// The form on line 50, which is invalid for its array fields, has newer keys too.
	withForm := slices.Clone(since202511)
	for _, key := range []string{
		"firstLine/default", "integer/default", "legacyTitledEnum/default", "number/default",
		"titledSingleSelectEnum/default", "titledSingleSelectEnum/oneOf", "untitledSingleSelectEnum/default",
	} {
		withForm = append(withForm, "/params/requestedSchema/properties/"+key)
	}

	for revision, want := range map[protocol.Revision]struct {
		InvalidLines  []int
		UndefinedKeys []string
	}{
		protocol.V20241105: {[]int{33}, since202503},
		protocol.V20250326: {[]int{33}, since202506},
		protocol.V20250618: {[]int{50}, withForm},
		protocol.V20251125: {},
	} {
		t.Run(string(revision), func(t *testing.T) {
			file, err := os.Open(filepath.Join(dir, "everything-"+string(revision)+".jsonl"))
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			findings, err := transcript.Check(file)
			if err != nil {
				t.Fatal(err)
			}
			var invalid []int
			var undefined []string
			index := regexp.MustCompile(`/\d+/`)
			for _, f := range findings {
				switch {
				case f.Rule == protocol.RuleSchema && f.Severity == transcript.Error:
					invalid = append(invalid, f.Line)
				case f.Rule == protocol.RuleUndefinedKey && f.Severity == transcript.Warning:
					undefined = append(undefined, index.ReplaceAllString(f.Pointer, "/*/"))
				default:
					t.Errorf("unexpected: %s", f)
				}
			}
			if diff := cmp.Diff(want.InvalidLines, slices.Compact(invalid)); diff != "" {
				t.Errorf("invalid lines (-want +got):\n%s", diff)
			}
			if diff := cmp.Diff(set(want.UndefinedKeys), set(undefined)); diff != "" {
				t.Errorf("undefined keys (-want +got):\n%s", diff)
			}
		})
	}
}

func set(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }
