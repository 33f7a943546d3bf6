package protocol_test

import (
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmill/mcpmill/internal/testenv"
	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/protocol/internal/oracle"
)

func TestVerdictsEqualTheOracles(t *testing.T) {
	eachRevision(t, func(t *testing.T, revision protocol.Revision, schema *oracle.Schema) {
		if got, want := revision.Definitions(), schema.Definitions(); !slices.Equal(got, want) {
			t.Fatalf("Definitions() = %v, want %v", got, want)
		}
		literal, verdicts := oracle.LoadLiteral(t, schema.Revision), map[bool]int{}
		for _, definition := range schema.Definitions() {
			generator := oracle.NewGenerator(t.Name() + definition)
			generator.Wild = true
			for range *instances {
				value := generator.Instance(schema.Shape(definition))
				for range 4 { // intact, then more and more damaged
					data := generator.Encode(value)
					want, got := literal.Shape(definition).Validate(value), revision.Validate(definition, data)
					if (want == nil) != (got == nil) {
						t.Fatalf("%s: %s\nours: %v\noracle: %v", definition, data, got, want)
					}
					if failed := len(pointers(revision.Check(definition, data), protocol.RuleSchema)) > 0; failed != (want != nil) {
						t.Fatalf("%s: %s\nCheck disagrees with the oracle's %v", definition, data, want)
					}
					verdicts[want == nil]++
					value = generator.Damage(value)
				}
			}
		}
		t.Logf("%d valid, %d invalid", verdicts[true], verdicts[false])
		if verdicts[true] > 3*verdicts[false] || verdicts[false] > 3*verdicts[true] {
			t.Error("the instances are too one-sided to show much")
		}
	})
}

func TestVerdictsOnParamsEqualTheOracles(t *testing.T) {
	eachRevision(t, func(t *testing.T, revision protocol.Revision, schema *oracle.Schema) {
		for name, method := range officialMethods(schema) {
			generator := oracle.NewGenerator(t.Name() + name)
			for range *instances {
				value := generator.Damage(generator.Instance(method.params))
				data := generator.Encode(value)
				if want, got := method.params.Validate(value), revision.ValidateParams(name, data); (want == nil) != (got == nil) {
					t.Fatalf("%s: %s\nours: %v\noracle: %v", name, data, got, want)
				}
			}
		}
	})
}

func TestUndefinedKeysEqualTheOracles(t *testing.T) {
	eachRevision(t, func(t *testing.T, revision protocol.Revision, schema *oracle.Schema) {
		found := 0
		for sample := range samples(t, schema) {
			if !sample.target.Exists() || sample.target.Validate(sample.value) != nil {
				continue
			}
			check := revision.CheckResult
			if sample.isParams {
				check = revision.CheckParams
			}
			want := sample.target.UndefinedKeys(sample.value)
			got := pointers(check(sample.method, sample.json), protocol.RuleUndefinedKey)
			slices.Sort(want)
			if !slices.Equal(got, want) {
				t.Fatalf("%s\ngot undefined keys %q, want %q", sample, got, want)
			}
			found += len(got)
		}
		if found == 0 {
			t.Error("no sample had an undefined key")
		}
	})
}

func pointers(violations iter.Seq[protocol.Violation], rule protocol.Rule) []string {
	var found []string
	for violation := range violations {
		if violation.Rule == rule {
			found = append(found, violation.Pointer)
		}
	}
	slices.Sort(found)
	return found
}

func officialExamples(t *testing.T) []oracle.Example {
	t.Helper()
	examples := oracle.Examples(t, string(protocol.V20260728))
	if len(examples) == 0 {
		testenv.Missing(t, "the official examples are absent: set MCP_SCHEMA_DIR to the schema "+
			"directory of github.com/modelcontextprotocol/modelcontextprotocol")
	}
	if len(examples) != 129 {
		t.Fatalf("found %d official examples, want the 129 of the pinned commit", len(examples))
	}
	return examples
}

func TestOfficialExamplesAreValid(t *testing.T) {
	for _, example := range officialExamples(t) {
		if err := protocol.V20260728.Validate(example.Definition, example.JSON); err != nil {
			t.Errorf("%s: %v", example.Name, err)
		}
	}
}

func TestOfficialResultsAreValidForTheirMethod(t *testing.T) {
	// The value is where the example goes wrong.
	exceptions := map[string]string{
		// It lacks the required cache hints, and is a ReadResourceResultResponse only
		// because the other member of the union, InputRequiredResult, accepts any result.
		"ReadResourceResultResponse/read-resource-result-response.json": "ttlMs",
	}
	generator := oracle.NewGenerator(t.Name())
	for _, example := range officialExamples(t) {
		definition, isResponse := strings.CutSuffix(example.Definition, "Response")
		result := example.JSON
		if isResponse {
			result = generator.Encode(oracle.At(oracle.MustDecode(t, example.JSON), "result"))
		}
		for _, method := range protocol.V20260728.Methods() {
			if method.Result != definition {
				continue
			}
			var messages string
			for violation := range protocol.V20260728.CheckResult(method.Name, result) {
				messages += violation.Error() + "\n"
			}
			if want := exceptions[example.Name]; (want == "") != (messages == "") || !strings.Contains(messages, want) {
				t.Errorf("%s: got %q, want a mention of %q", example.Name, messages, want)
			}
			delete(exceptions, example.Name)
		}
	}
	for name := range exceptions {
		t.Errorf("the exception for %s names no example", name)
	}
}
