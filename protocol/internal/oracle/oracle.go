// Package oracle is the second opinion that the protocol packages are tested
// against: a general JSON Schema validator on the official files, with a generator
// of instances. It shares no code and no table with what it judges.
package oracle

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/mcpmill/mcpmill/internal/testenv"
)

// Schema is one revision's official schema, with the known errata corrected and
// "format" not asserted.
type Schema struct {
	Revision    string
	definitions map[string]*jsonschema.Schema
}

// Load compiles the official schema of a revision, with _meta declared on all
// params. It skips the test if the file is absent.
func Load(t testing.TB, revision string) *Schema {
	t.Helper()
	return load(t, revision, correctErrata, declareMeta)
}

// LoadLiteral is Load without the added declarations of _meta.
func LoadLiteral(t testing.TB, revision string) *Schema {
	t.Helper()
	return load(t, revision, correctErrata)
}

type edit func(definitions map[string]any)

func load(t testing.TB, revision string, edits ...edit) *Schema {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(testenv.SchemaDir(t), revision, "schema.json"))
	if err != nil {
		testenv.Missing(t, `%v: run "make schemas", or update MCP_SCHEMA_DIR`, err)
	}
	definitions, err := compile(data, edits)
	if err != nil {
		t.Fatalf("schema %s: %v", revision, err)
	}
	return &Schema{Revision: revision, definitions: definitions}
}

func compile(data []byte, edits []edit) (map[string]*jsonschema.Schema, error) {
	document, err := Decode(data)
	if err != nil {
		return nil, err
	}
	section := "$defs"
	if At(document, section) == nil {
		section = "definitions"
	}
	sources := Object(document, section)
	for _, apply := range edits {
		apply(sources)
	}
	if data, err = json.Marshal(document); err != nil {
		return nil, err
	}

	const url = "mem:///schema.json"
	compiler := jsonschema.NewCompiler()
	for format := range jsonschema.Formats {
		compiler.Formats[format] = func(any) bool { return true }
	}
	if err := compiler.AddResource(url, bytes.NewReader(data)); err != nil {
		return nil, err
	}
	definitions := make(map[string]*jsonschema.Schema, len(sources))
	for name := range sources {
		if definitions[name], err = compiler.Compile(url + "#/" + section + "/" + name); err != nil {
			return nil, err
		}
	}
	return definitions, nil
}

// Definitions returns the names of all definitions, sorted.
func (s *Schema) Definitions() []string {
	return slices.Sorted(maps.Keys(s.definitions))
}

// Shape returns a definition, or the schema of a property below it. The result is
// the zero Shape if there is none.
func (s *Schema) Shape(definition string, properties ...string) Shape {
	shape := Shape{s.definitions[definition]}
	for _, property := range properties {
		shape = shape.Property(property)
	}
	return shape
}

// Example is one of the instances published beside a schema.
type Example struct {
	Name       string // such as "Tool/with-output-schema.json"
	Definition string
	JSON       []byte
}

// Examples returns the official examples of a revision, which may have none.
func Examples(t testing.TB, revision string) []Example {
	t.Helper()
	dir := os.DirFS(filepath.Join(testenv.SchemaDir(t), revision, "examples"))
	names, err := fs.Glob(dir, "*/*.json")
	if err != nil {
		t.Fatal(err)
	}
	examples := make([]Example, len(names))
	for i, name := range names {
		data, err := fs.ReadFile(dir, name)
		if err != nil {
			t.Fatal(err)
		}
		examples[i] = Example{Name: name, Definition: path.Dir(name), JSON: data}
	}
	return examples
}
