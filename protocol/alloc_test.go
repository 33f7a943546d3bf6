package protocol_test

import (
	"bytes"
	"testing"
)

func TestValidInputAllocatesNothing(t *testing.T) {
	call, list := []byte(smallCall), toolList(100)
	buffer := make([]byte, 0, 2*len(list))
	escapedCall := bytes.ReplaceAll(call, []byte("/"), []byte(`\/`))
	escapedResult := []byte(`{"result\u0054ype":"c\u006fmplete","cacheScope":"publi\u0063","ttlMs":0,"tools":[],"_meta":{"a\/\ud83d\ude00":1}}`)
	operations := map[string]func() error{
		"Validate":                     func() error { return jul2026.Validate("CallToolRequest", call) },
		"ValidateResult":               func() error { return jul2026.ValidateResult("tools/list", list) },
		"escaped slashes":              func() error { return jul2026.Validate("ClientRequest", escapedCall) },
		"escaped keys, tags and enums": func() error { return jul2026.ValidateResult("tools/list", escapedResult) },
		"SieveResult with escapes": func() error {
			_, err := jul2026.SieveResult(buffer, "tools/list", escapedResult)
			return err
		},
		"SieveResult": func() error {
			_, err := jul2026.SieveResult(buffer, "tools/list", list)
			return err
		},
		"SieveResult dropping keys": func() error {
			_, err := nov2024.SieveResult(buffer, "tools/list", list)
			return err
		},
	}
	for name, operation := range operations {
		assertNoAllocation(t, name, operation)
	}
}

func TestOfficialExamplesAreValidatedWithoutAllocating(t *testing.T) {
	for _, example := range officialExamples(t) {
		assertNoAllocation(t, example.Name, func() error { return jul2026.Validate(example.Definition, example.JSON) })
	}
}

// assertNoAllocation takes the best of several runs, because the race detector makes
// sync.Pool drop items at random. What the operation itself allocates shows in every run.
func assertNoAllocation(t *testing.T, name string, operation func() error) {
	t.Helper()
	var allocations float64
	for range 50 {
		allocations = testing.AllocsPerRun(1, func() {
			if err := operation(); err != nil {
				t.Fatal(err)
			}
		})
		if allocations == 0 {
			return
		}
	}
	t.Errorf("%s: %v allocations", name, allocations)
}
