package protocol_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"iter"
	"maps"
	"slices"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/protocol/internal/oracle"
)

var instances = flag.Int("instances", 8, "generated `count` of instances for each definition or method")

// sample is a payload that is exact at one revision, on its way to another.
type sample struct {
	method   string
	isParams bool
	from     string
	value    any
	json     []byte
	target   oracle.Place // does not exist if the target has no such kind of result
}

func (s sample) String() string {
	return fmt.Sprintf("%s (params: %t) from %s: %s", s.method, s.isParams, s.from, s.json)
}

// samples generates params and results, in every revision's words, of every method
// that the target has.
func samples(t *testing.T, target *oracle.Schema) iter.Seq[sample] {
	set, targets := officials(t), officialMethods(target)
	return func(yield func(sample) bool) {
		for _, source := range set {
			sources := officialMethods(source)
			for _, name := range slices.Sorted(maps.Keys(sources)) {
				if _, ok := targets[name]; !ok {
					continue
				}
				generator := oracle.NewGenerator(target.Revision + source.Revision + name)
				generator.Wild = true
				from := append([]oracle.Shape{sources[name].params}, sources[name].results(source)...)
				to := []oracle.Shape{targets[name].params, targets[name].result}
				for _, shape := range from[min(2, len(from)):] {
					to = append(to, target.Shape(shape.Name()))
				}
				for i := range len(from) * *instances {
					i %= len(from)
					value := generator.Instance(from[i])
					if !yield(sample{name, i == 0, source.Revision, value, generator.Encode(value), set.Place(target, to[i])}) {
						return
					}
				}
			}
		}
	}
}

func TestSievedPayloadsAreExactCompleteAndStable(t *testing.T) {
	eachRevision(t, func(t *testing.T, revision protocol.Revision, schema *oracle.Schema) {
		outcomes := map[string]int{}
		for sample := range samples(t, schema) {
			outcomes[checkSieve(t, revision, sample)]++
		}
		t.Log(outcomes)
		if len(outcomes) != 3 {
			t.Errorf("the samples reached only %v", outcomes)
		}
	})
}

// checkSieve returns what became of the sample.
func checkSieve(t *testing.T, revision protocol.Revision, sample sample) string {
	t.Helper()
	sieve := revision.SieveResult
	if sample.isParams {
		sieve = revision.SieveParams
	}
	out, err := sieve(nil, sample.method, sample.json)
	if sample.method == "notifications/cancelled" && oracle.At(sample.value, "requestId") == nil && sample.target.Requires("requestId") {
		// One schema makes the id optional, but no revision lets a request be cancelled without it.
		if violation := asViolation(t, err); violation.Rule != protocol.RuleSchema {
			t.Fatalf("%s\ngot %v", sample, err)
		}
		return "refused"
	}
	want, faithful := expectSieved(sample)
	if !faithful {
		if !errors.Is(err, protocol.ErrNoFaithfulForm) {
			t.Fatalf("%s\ngot %s, %v; want ErrNoFaithfulForm", sample, out, err)
		}
		return "refused"
	}
	if err != nil {
		t.Fatalf("%s\n%v", sample, err)
	}

	got := oracle.MustDecode(t, out)
	if err := sample.target.Validate(got); err != nil {
		t.Fatalf("%s\nbecame invalid: %s\n%v", sample, out, err)
	}
	if keys := sample.target.UndefinedKeys(got); len(keys) > 0 {
		t.Fatalf("%s\nkept the undefined keys %q", sample, keys)
	}
	if differences := slices.DeleteFunc(oracle.Diff(want, got), isMatched); len(differences) > 0 {
		t.Fatalf("%s\nbecame %s\ndifferences: %v", sample, out, differences)
	}
	if again, err := sieve(nil, sample.method, out); err != nil || !bytes.Equal(again, out) {
		t.Fatalf("%s\nfirst pass: %s\nsecond pass: %s, %v", sample, out, again, err)
	}
	if len(oracle.Diff(sample.value, got)) == 0 {
		return "unchanged"
	}
	return "changed"
}
