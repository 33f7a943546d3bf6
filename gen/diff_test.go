package gen_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/mcpmill/mcpmill/gen"
	"github.com/mcpmill/mcpmill/internal/testenv"
)

// diffLines gives a line for each change; a breaking one starts with "!".
func diffLines(t *testing.T, from, to string) []string {
	t.Helper()
	changes, err := gen.Diff(from, to)
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, c := range changes {
		line := fmt.Sprintf("%s %s %s: %s > %s", c.Action, c.Kind, c.Path, c.Old, c.New)
		if c.Breaking {
			line = "!" + line
		}
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

func object(properties string, required ...string) string {
	list := ""
	if len(required) > 0 {
		list = `"` + strings.Join(required, `", "`) + `"`
	}
	return `{"type": "object", "properties": {` + properties + `}, "required": [` + list + `]}`
}

func ref(name string) string         { return `{"$ref": "#/$defs/` + name + `"}` }
func anyOf(members ...string) string { return `{"anyOf": [` + strings.Join(members, ", ") + `]}` }
func allOf(members ...string) string { return `{"allOf": [` + strings.Join(members, ", ") + `]}` }

func TestDiffReportsAndJudgesEachKindOfChange(t *testing.T) {
	const text = `{"type": "string"}`
	cat, dog := object(`"is": {"const": "cat"}`, "is"), object(`"is": {"const": "dog"}`, "is")
	// A test's texts define A, and may go on with further definitions.
	for name, test := range map[string]struct {
		from, to string
		want     []string
	}{
		"fields": {
			object(`"a": {}, "b": {}, "c": {}`, "c"), object(`"b": {}, "c": {}, "d": {}, "e/f": {}`, "b", "e/f"),
			[]string{
				`!added field A."e/f": > required any`, "!removed field A.a: optional any >", "!changed field A.b: optional > required",
				"changed field A.c: required > optional", "added field A.d: > optional any",
			},
		},
		"field of an open object": {
			object(`"a": {}`), `{"type": "object", "additionalProperties": true}`, []string{"removed field A.a: optional any >"},
		},
		"type":     {object(`"a": ` + text), object(`"a": {"type": "null"}`), []string{"!changed field A.a: string > null"}},
		"wider":    {`{"type": "integer"}`, `{"type": "number"}`, []string{"changed definition A: integer > number"}},
		"narrower": {`{"type": "number"}`, `{"type": "integer"}`, []string{"!changed definition A: number > integer"}},
		"to any":   {text, `true`, []string{"changed definition A: string > any"}},
		"items":    {`{"type": "array"}`, `{"type": "array", "items": ` + text + `}`, []string{"!changed definition A[]: any > string"}},
		"values":   {object(""), `{"type": "object", "additionalProperties": ` + text + `}`, []string{"!changed definition A.*: any > string"}},
		"format":   {text, `{"type": "string", "format": "uri"}`, []string{"changed definition A: no format > format uri"}},
		"zero bound": {
			`{"type": "array"}`, `{"type": "array", "minItems": 0, "maxItems": 0}`, []string{"!changed definition A: no maxItems > maxItems 0"},
		},
		"bounds": {
			`{"type": "number", "minimum": 0, "maximum": 1}`, `{"type": "number", "minimum": 0.5, "maximum": 2}`,
			[]string{"!changed definition A: minimum 0 > minimum 0.5", "changed definition A: maximum 1 > maximum 2"},
		},
		"enum":        {`{"enum": ["a", "b"]}`, `{"enum": ["c", "b"]}`, []string{`!removed value A: "a" >`, `added value A: > "c"`}},
		"new enum":    {text, `{"enum": ["a"]}`, []string{`!changed definition A: string > string enum("a")`}},
		"false const": {`{"const": true}`, `{"const": false}`, []string{"!removed value A: true >", "added value A: > false"}},
		"members": {
			anyOf(cat, text), anyOf(text, dog), []string{`!removed member A: is="cat" >`, `added member A: > is="dog"`},
		},
		"field of a member": {
			anyOf(cat, dog), anyOf(object(`"is": {"const": "dog"}, "tail": {}`, "is"), cat),
			[]string{`added field A(is="dog").tail: > optional any`},
		},
		"shared definition": {
			object(`"a": `+ref("B")+`, "b": `+ref("B")) + `, "B": ` + object(""),
			object(`"a": `+ref("B")+`, "b": `+ref("B")) + `, "B": ` + object(`"c": {}`),
			[]string{"added field B.c: > optional any"},
		},
		"unused definitions": {text + `, "B": {}`, text + `, "C": {}`, []string{"removed definition B: any >", "added definition C: > any"}},

		"inline type gets a name": {from: object(`"a": ` + anyOf(cat, dog)), to: object(`"a": `+ref("B")) + `, "B": ` + anyOf(dog, ref("C")) + `, "C": ` + cat},
		"recursive type is renamed": {
			from: ref("B") + `, "B": ` + object(`"next": `+ref("B")), to: ref("C") + `, "C": ` + object(`"next": `+ref("C")),
		},
		"allOf is flattened": {
			from: allOf(object(`"a": {"type": "number", "maximum": 5}`), object(`"a": {"type": "integer", "maximum": 3}, "b": {}`, "a")),
			to:   object(`"a": {"type": "integer", "maximum": 3}, "b": {}`, "a"),
		},
		"type list becomes anyOf":  {from: `{"type": ["string", "null"]}`, to: anyOf(`{"type": "null"}`, text)},
		"constants become an enum": {from: anyOf(`{"const": "b"}`, `{"const": "a"}`), to: `{"enum": ["a", "b"]}`},
		"spelling of a count":      {from: `{"type": "array", "maxItems": 1e2}`, to: `{"type": "array", "maxItems": 100.0}`},
		"annotations":              {from: text, to: `{"type": "string", "title": "a", "default": "b", "deprecated": true, "examples": []}`},
	} {
		t.Run(name, func(t *testing.T) {
			got := diffLines(t, schemaFile(t, defineA(test.from)), schemaFile(t, defineA(test.to)))
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestDiffFollowsAMethodWhoseDefinitionsAreRenamed(t *testing.T) {
	schema := func(name, fields string) string {
		return schemaFile(t, fmt.Sprintf(`{"$defs": {"ClientRequest": %s, "%sRequest": %s, "%[2]sResult": %[4]s}}`,
			ref(name+"Request"), name, object(`"method": {"const": "m"}, "params": `+object(fields)), object(fields)))
	}
	want := []string{"added field NewRequest.params.a: > optional any", "added field NewResult.a: > optional any"}
	if diff := cmp.Diff(want, diffLines(t, schema("Old", ""), schema("New", `"a": {}`))); diff != "" {
		t.Error(diff)
	}
}

func TestDiffGivesUpOnSchemasThatMultiply(t *testing.T) {
	choice := anyOf(object(`"a": {}`), object(`"b": {}`))
	file := schemaFile(t, defineA(allOf(slices.Repeat([]string{choice}, 40)...)))
	_, err := gen.Diff(file, file)
	wantError(t, err, "too deeply entangled")
}

func TestDiffOfKnownRevisionsNeedsNoCheckout(t *testing.T) {
	t.Chdir(t.TempDir())
	for revisions, want := range map[[2]string][]string{
		{"2024-11-05", "2025-03-26"}: {"added member CallToolResult.content[]: > AudioContent"},
		{"2025-03-26", "2025-06-18"}: {
			"added method elicitation/create: > request, server to client",
			"added member CallToolResult.content[]: > ResourceLink",
			"!removed member JSONRPCMessage: array items(anyOf(JSONRPCRequest, JSONRPCNotification)) >",
		},
		{"2025-11-25", "2026-07-28"}: {
			"!removed method ping: request, both ways >",
			"!changed method notifications/progress: notification, both ways > notification, server to client",
			"!changed method roots/list: request, server to client > request inside a result, server to client",
			"!added field ListToolsResult.ttlMs: > required integer minimum(0)",
		},
		{"2026-07-28", "2025-11-25"}: {
			"changed method notifications/progress: notification, server to client > notification, both ways",
		},
	} {
		got := diffLines(t, revisions[0], revisions[1])
		for _, line := range want {
			if !slices.Contains(got, line) {
				t.Errorf("%v lacks %s", revisions, line)
			}
		}
	}
	// This revision moved all params into definitions and the envelope into the messages.
	for _, line := range diffLines(t, "2025-06-18", "2025-11-25") {
		if strings.HasPrefix(line, "!") && !strings.HasSuffix(line, ".id: null >") {
			t.Errorf("2025-11-25 breaks only an error's null id, but: %s", line)
		}
	}
	for _, line := range diffLines(t, "2025-11-25", "2026-07-28") {
		if strings.HasSuffix(line, "any > JSONValue") {
			t.Errorf("JSONValue means any JSON, but: %s", line)
		}
	}
	_, err := gen.Diff("2025-06-19", "2025-06-18")
	wantError(t, err, `"2025-06-19" is neither a file nor a known revision`, "2025-06-18")
}

func TestEachRevisionEqualsItsOfficialFile(t *testing.T) {
	dir := testenv.SchemaDir(t)
	for _, revision := range revisions(t) {
		if got := diffLines(t, revision, filepath.Join(dir, revision, "schema.json")); got != nil {
			t.Errorf("%s: %q", revision, got)
		}
	}
}

// revisions lists the module's revisions, oldest first.
func revisions(t *testing.T) []string {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(testenv.Root(t), "schema", "2*", "model"))
	if err != nil || names == nil {
		t.Fatalf("no models: %v", err)
	}
	for i, name := range names {
		names[i] = filepath.Base(filepath.Dir(name))
	}
	return names
}
