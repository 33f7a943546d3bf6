package oracle

import (
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

// Shape is a schema or a part of one. The zero Shape says nothing about a value.
type Shape struct{ schema *jsonschema.Schema }

// Exists reports whether s is not the zero Shape.
func (s Shape) Exists() bool { return s.schema != nil }

// Validate returns the validator's verdict on a value from Decode.
func (s Shape) Validate(value any) error { return s.schema.Validate(value) }

// Name returns the name of the definition that s is or refers to, or "".
func (s Shape) Name() string {
	if !s.Exists() {
		return ""
	}
	_, pointer, _ := strings.Cut(s.resolved().Location, "#/")
	if steps := strings.Split(pointer, "/"); len(steps) == 2 {
		return steps[1]
	}
	return ""
}

// Property returns the shape that s declares for a key.
func (s Shape) Property(key string) Shape {
	var found Shape
	for _, part := range s.parts() { // in these schemas, later parts narrow earlier ones
		if property := part.Properties[key]; property != nil {
			found = Shape{property}
		}
	}
	return found
}

// Keys returns the keys that s declares, sorted.
func (s Shape) Keys() []string {
	var keys []string
	for _, part := range s.parts() {
		keys = slices.AppendSeq(keys, maps.Keys(part.Properties))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Requires reports whether s requires a key.
func (s Shape) Requires(key string) bool {
	return slices.ContainsFunc(s.parts(), func(part *jsonschema.Schema) bool {
		return slices.Contains(part.Required, key)
	})
}

// Rest returns the shape of undeclared keys, if s states one.
func (s Shape) Rest() Shape {
	if !s.Exists() {
		return Shape{}
	}
	switch rest := s.resolved().AdditionalProperties.(type) {
	case *jsonschema.Schema:
		return Shape{rest}
	case bool:
		if rest {
			return Shape{&jsonschema.Schema{MinProperties: -1, MaxProperties: -1, MinItems: -1, MaxItems: -1,
				MinContains: 1, MaxContains: -1, MinLength: -1, MaxLength: -1}}
		}
	}
	return Shape{}
}

// Item returns the shape of an array's items.
func (s Shape) Item() Shape {
	if !s.Exists() {
		return Shape{}
	}
	if item, ok := s.resolved().Items.(*jsonschema.Schema); ok {
		return Shape{item}
	}
	return Shape{s.resolved().Items2020}
}

// Members returns the alternatives of a union, nested unions flattened, or s alone.
func (s Shape) Members() []Shape {
	if !s.Exists() || len(s.resolved().AnyOf) == 0 {
		return []Shape{s}
	}
	var members []Shape
	for _, member := range s.resolved().AnyOf {
		members = append(members, Shape{member}.Members()...)
	}
	return members
}

// Const returns the one value that s allows, or nil.
func (s Shape) Const() any {
	if !s.Exists() || len(s.resolved().Constant) == 0 {
		return nil
	}
	return s.resolved().Constant[0]
}

// Is reports whether s names a JSON Schema type, such as "object".
func (s Shape) Is(typeName string) bool {
	return slices.ContainsFunc(s.parts(), func(part *jsonschema.Schema) bool {
		return slices.Contains(part.Types, typeName)
	})
}

func (s Shape) resolved() *jsonschema.Schema {
	schema := s.schema
	for schema.Ref != nil {
		schema = schema.Ref
	}
	return schema
}

// parts returns s and everything that it joins with allOf.
func (s Shape) parts() []*jsonschema.Schema {
	if !s.Exists() {
		return nil
	}
	parts := []*jsonschema.Schema{s.resolved()}
	for _, part := range s.resolved().AllOf {
		parts = append(parts, Shape{part}.parts()...)
	}
	return parts
}
