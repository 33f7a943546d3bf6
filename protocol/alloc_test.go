//go:build !race

// The race detector makes sync.Pool drop items at random, which allocates.

package protocol_test

import "testing"

func TestValidInputAllocatesNothing(t *testing.T) {
	call, list := []byte(smallCall), toolList(100)
	buffer := make([]byte, 0, 2*len(list))
	operations := map[string]func() error{
		"Validate":       func() error { return jul2026.Validate("CallToolRequest", call) },
		"ValidateResult": func() error { return jul2026.ValidateResult("tools/list", list) },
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

func assertNoAllocation(t *testing.T, name string, operation func() error) {
	t.Helper()
	allocations := testing.AllocsPerRun(10, func() {
		if err := operation(); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > 0 {
		t.Errorf("%s: %v allocations", name, allocations)
	}
}
