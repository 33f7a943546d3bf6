package oracle_test

import (
	"slices"
	"testing"

	"github.com/mcpmill/mcpmill/protocol/internal/oracle"
)

func TestGeneratedInstancesAreExactAndSurviveEncoding(t *testing.T) {
	set := oracle.Set{oracle.Load(t, "2025-03-26"), oracle.Load(t, "2026-07-28")}
	for _, schema := range set {
		generator := oracle.NewGenerator(schema.Revision)
		generator.Wild = true
		for _, name := range schema.Definitions() {
			for range 3 {
				value := generator.Instance(schema.Shape(name))
				data := generator.Encode(value)
				if differences := oracle.Diff(value, oracle.MustDecode(t, data)); len(differences) > 0 {
					t.Fatalf("%s: encoding changed %v", name, differences)
				}
				if err := schema.Shape(name).Validate(value); err != nil {
					t.Fatalf("%s: %v\n%s", name, err, data)
				}
				if keys := set.Place(schema, schema.Shape(name)).UndefinedKeys(value); len(keys) > 0 {
					t.Fatalf("%s: undefined keys %q in %s", name, keys, data)
				}
			}
		}
	}
}

func TestUndefinedKeysSpareOpenObjects(t *testing.T) {
	old, recent := oracle.Load(t, "2024-11-05"), oracle.Load(t, "2026-07-28")
	tests := []struct {
		schema           *oracle.Schema
		definition, json string
		want             []string
	}{
		{old, "Tool", `{"name":"a","title":"A","inputSchema":{"type":"object","title":"A"}}`, []string{"/title"}},
		{old, "Prompt", `{"name":"a","arguments":[{"name":"b","a/b":1}]}`, []string{"/arguments/0/a~1b"}},
		{old, "ServerCapabilities", `{"completions":{},"extensions":{},"acme":1}`, []string{"/completions"}},
		{old, "EmptyResult", `{"resultType":"complete","acme":1}`, []string{"/resultType"}},
		{recent, "ContentBlock", `{"type":"text","text":"","data":"","_meta":{"a":1}}`, []string{"/data"}},
		{
			recent, "ResultMetaObject", `{"io.modelcontextprotocol/serverInfo":{"name":"","version":"","x":1}}`,
			[]string{"/io.modelcontextprotocol~1serverInfo/x"},
		},
	}
	for _, test := range tests {
		place := oracle.Set{old, recent}.Place(test.schema, test.schema.Shape(test.definition))
		if got := place.UndefinedKeys(oracle.MustDecode(t, []byte(test.json))); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", test.json, got, test.want)
		}
	}
}

func TestDiffComparesMeaning(t *testing.T) {
	tests := []struct {
		a, b string
		want int
	}{
		{`{"a":1e2,"b":"\u0041"}`, `{"b":"A","a":100.0}`, 0},
		{`9007199254740993`, `9007199254740992`, 1},
		{`{"a":null}`, `{"b":null}`, 2},
		{`[[],{},null]`, `[{},[],[]]`, 3},
	}
	for _, test := range tests {
		got := oracle.Diff(oracle.MustDecode(t, []byte(test.a)), oracle.MustDecode(t, []byte(test.b)))
		if len(got) != test.want {
			t.Errorf("Diff(%s, %s) = %v, want %d differences", test.a, test.b, got, test.want)
		}
	}
}
