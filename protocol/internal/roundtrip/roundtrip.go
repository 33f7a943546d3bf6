// Package roundtrip tests that a package of generated types holds everything that
// its revision's schema allows.
package roundtrip

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/mcpmill/mcpmill/protocol/internal/oracle"
)

const instancesPerDefinition = 12

// Test decodes and encodes generated instances of every definition, and the
// official examples if the revision has any, and expects the same JSON back.
// Definitions maps the schema's names to Go types. Unmarshal is the package's own
// function, needed for the unions that encoding/json cannot start on.
func Test(t *testing.T, revision string, definitions map[string]reflect.Type, unmarshal func([]byte, any) error) {
	t.Helper()
	schema := oracle.Load(t, revision)
	if got, want := slices.Sorted(maps.Keys(definitions)), schema.Definitions(); !slices.Equal(got, want) {
		t.Fatalf("the types cover\n%v\nbut the schema defines\n%v", got, want)
	}
	for _, name := range schema.Definitions() {
		t.Run(name, func(t *testing.T) {
			generator := oracle.NewGenerator(revision + name)
			for range instancesPerDefinition {
				data := generator.Encode(generator.Instance(schema.Shape(name)))
				if differences := Through(t, definitions[name], unmarshal, data); len(differences) > 0 {
					t.Fatalf("%s\ncame back changed: %v", data, differences)
				}
			}
		})
	}
	for _, example := range oracle.Examples(t, revision) {
		t.Run("examples/"+example.Name, func(t *testing.T) {
			var got []string
			differences := Through(t, definitions[example.Definition], unmarshal, example.JSON)
			for _, difference := range differences {
				got = append(got, difference.Pointer)
			}
			if want := exceptions[revision+"/"+example.Name]; !slices.Equal(got, want.pointers) {
				t.Errorf("got differences %v, want them at %q %s", differences, want.pointers, want.reason)
			}
		})
	}
}

// exceptions lists the official examples that do not come back the same, and
// exactly where they differ.
var exceptions = map[string]struct {
	pointers []string
	reason   string
}{
	"2026-07-28/ListRootsRequest/list-roots-request.json": {
		[]string{"/id"}, "because a request that travels inside a result defines no id",
	},
	"2026-07-28/ReadResourceResultResponse/read-resource-result-response.json": {
		[]string{"/result/cacheScope", "/result/ttlMs"}, "because it lacks the required cache hints, and gains their defaults",
	},
}

// Through decodes data into a Go type, encodes it with encoding/json, and returns
// what changed.
func Through(t *testing.T, goType reflect.Type, unmarshal func([]byte, any) error, data []byte) []oracle.Difference {
	t.Helper()
	if goType.Kind() != reflect.Interface {
		unmarshal = json.Unmarshal
	}
	value := reflect.New(goType)
	if err := unmarshal(data, value.Interface()); err != nil {
		t.Fatalf("decode %s: %v\n%s", goType, err, data)
	}
	encoded, err := json.Marshal(value.Elem().Interface())
	if err != nil {
		t.Fatalf("encode %s: %v\n%s", goType, err, data)
	}
	return oracle.Diff(oracle.MustDecode(t, data), oracle.MustDecode(t, encoded))
}
