package gen_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/mcpmill/mcpmill/gen"
)

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func schemaFile(t *testing.T, content string) string {
	t.Helper()
	return writeFile(t, filepath.Join(t.TempDir(), "schema.json"), content)
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error = %v\nwant it to contain %s", err, part)
		}
	}
}

// defineA returns a schema whose one definition is A.
func defineA(definition string) string { return `{"$defs": {"A": ` + definition + `}}` }

func TestFaultySchemasAreRefusedWithFileAndPointer(t *testing.T) {
	for _, test := range []struct{ schema, want string }{
		{" \n", "the file is empty"},
		{`[]`, "not an MCP schema"},
		{defineA("{\n\"type\": }"), "/$defs/A/type: broken JSON on line 2"},
		{defineA(`{}`) + "{}", "broken JSON on line 1"},
		{defineA(`{"type": "string", "type": "null"}`), "/$defs/A/type: broken JSON on line 1: duplicate"},
		{defineA(`{"type": "number", "maximum": 1e9999999}`), "/$defs/A/maximum: broken JSON"},
		{defineA(`{"type": "text"}`), "/$defs/A/type: not a valid JSON Schema"},
		{defineA(`{"type": "object", "properties": {"a/b c": 7}}`), "/$defs/A/properties/a~1b c: not a valid JSON Schema"},
		{defineA(`{"type": "array", "maxItems": 1e30}`), "/$defs/A/maxItems: unsupported count"},
		{defineA(`null`), "/$defs/A: not a valid JSON Schema"},
		{defineA(`{"anyOf": []}`), "/$defs/A/anyOf: not a valid JSON Schema"},
		{`{"$schema": "file:///meta.json", "$defs": {"A": {}}}`, "/$schema: unsupported draft"},
		{`{"type": "object", "$defs": {"A": {}}}`, "/type: unsupported keyword"},
		{`{"$defs": {"A": {}}, "definitions": {"B": {}}}`, "/definitions: unsupported keyword"},
		{`{"$schema": "http://json-schema.org/draft-07/schema#", "$defs": {"A": {"type": 7}}}`, "/$defs/A/type: not a valid JSON Schema"},
		{`{"$defs": {"A-B": {}}}`, `/$defs/A-B: the name "A-B" is not an identifier`},
		{`{"$defs": {"A\u001b": {}}}`, `"/$defs/A\x1b": the name`},
		{defineA(`{"oneOf": [{}]}`), `/$defs/A/oneOf: unsupported keyword "oneOf"`},
		{defineA(`{"Type": "string"}`), "/$defs/A/Type: unsupported keyword"},
		{defineA(`{"type": "array", "items": {"anyOf": [{}, {"if": {}}]}}`), "/$defs/A/items/anyOf/1/if: unsupported keyword"},
		{defineA(`{"type": "object", "additionalProperties": {"x-go": 1}}`), "/$defs/A/additionalProperties/x-go: unsupported keyword"},
		{defineA(`{"type": "object", "additionalProperties": false}`), "/$defs/A/additionalProperties: unsupported schema false"},
		{defineA(`{"type": "array", "items": [{}]}`), "/$defs/A/items: unsupported list"},
		{defineA(`{"$ref": "#/$defs/A", "minimum": 1}`), `/$defs/A/minimum: unsupported keyword "minimum" beside "$ref"`},
		{defineA(`{"properties": {"a": {}}}`), `/$defs/A/properties: unsupported keyword "properties" without a "type"`},
		{defineA(`{"enum": ["a", 1]}`), "/$defs/A/enum/1: unsupported enum value"},
		{defineA(`{"const": null}`), "/$defs/A/const: unsupported const"},
		{defineA(`{"const": 9007199254740993}`), "/$defs/A/const: unsupported const"},
		{defineA(`{"type": "string", "const": 1}`), "/$defs/A/const: no value can match"},
		{defineA(`{"$ref": "#/$defs/B"}`), `/$defs/A/$ref: dangling $ref "#/$defs/B"`},
		{defineA(`{"$ref": "other.json#/$defs/A"}`), "/$defs/A/$ref: unsupported $ref"},
		{`{"$defs": {"A": {"anyOf": [{"$ref": "#/$defs/B"}]}, "B": {"allOf": [{"$ref": "#/$defs/A"}]}}}`, "/$defs/A: references form a cycle"},
		{`{"$defs": {"A": {}, "ClientRequest": {"$ref": "#/$defs/A"}}}`, "/$defs/A: listed in ClientRequest, but has no constant method"},
		{defineA(strings.Repeat(`{"anyOf": [`, 70) + "{}" + strings.Repeat("]}", 70)), "/$defs/A" + strings.Repeat("/anyOf/0", 65) + ": schemas nest deeper"},
	} {
		file := schemaFile(t, test.schema)
		_, err := gen.Diff(file, file)
		wantError(t, err, file+": "+test.want)
	}
}

func TestSchemaFilesAreReadInAnyUnicodeEncoding(t *testing.T) {
	text := defineA("{\r\n\"const\": \"é\"}")
	plain := schemaFile(t, text)
	variants := []string{"\ufeff" + text}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		for _, mark := range []unicode.BOMPolicy{unicode.UseBOM, unicode.IgnoreBOM} {
			wide, err := unicode.UTF16(order, mark).NewEncoder().String(text)
			if err != nil {
				t.Fatal(err)
			}
			variants = append(variants, wide)
		}
	}
	for _, variant := range variants {
		if changes, err := gen.Diff(plain, schemaFile(t, variant)); err != nil || len(changes) > 0 {
			t.Errorf("Diff with %q = %v, %v, want no change", variant, changes, err)
		}
	}
}
