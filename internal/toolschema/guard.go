package toolschema

import (
	"cmp"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/mcpmill/mcpmill/internal/rawjson"
)

const guardName = "mcpmill"

// stepCost is a step of the library in steps of the walker.
const stepCost = 16

// A guard is the library's extension on every subschema. It charges the budget
// and applies the keywords that [tame] renamed.
type guard struct {
	run       *run
	weight    int
	emptyEnum bool // the library takes it for no enum
	pattern   *pattern

	keyed      map[*pattern]*jsonschema.Schema
	declared   map[string]any
	additional *jsonschema.Schema
}

// Compile implements [jsonschema.ExtCompiler].
func (r *run) Compile(ctx jsonschema.CompilerContext, keywords map[string]any) (_ jsonschema.ExtSchema, err error) {
	g := &guard{run: r, weight: 1}
	// A subschema that fails on its type never reaches its own guard.
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		list, _ := keywords[keyword].([]any)
		g.weight += len(list)
	}
	if enum, ok := keywords["enum"].([]any); ok {
		g.weight, g.emptyEnum = g.weight+len(enum)/stepCost, len(enum) == 0
	}
	if source, ok := keywords[guardPrefix+"pattern"].(string); ok {
		if g.pattern, err = compilePattern(source); err != nil {
			return nil, err
		}
	}
	return g, g.compileKeyed(ctx, keywords)
}

func (g *guard) compileKeyed(ctx jsonschema.CompilerContext, keywords map[string]any) (err error) {
	keyed, _ := keywords[guardPrefix+"patternProperties"].(map[string]any)
	if keyed == nil {
		return nil
	}
	g.keyed = map[*pattern]*jsonschema.Schema{}
	g.declared, _ = keywords["properties"].(map[string]any)
	for source := range keyed {
		key, err := compilePattern(source)
		if err != nil {
			return err
		}
		if g.keyed[key], err = ctx.Compile(guardPrefix+"patternProperties"+address(source), false); err != nil {
			return err
		}
	}
	if _, ok := keywords[guardPrefix+"additionalProperties"]; ok {
		g.additional, err = ctx.Compile(guardPrefix+"additionalProperties", false)
	}
	return err
}

// Validate implements [jsonschema.ExtSchema].
func (g *guard) Validate(ctx jsonschema.ValidationContext, value any) (err error) {
	size := 0
	switch value := value.(type) {
	case string:
		size = len(value) / 64
		if g.pattern != nil && !g.run.matches(g.pattern, []byte(value)) {
			err = ctx.Error("pattern", "%s, expected a string matching %s", got(rawjson.Quote(value)), g.pattern)
		}
	case []any:
		size = len(value)
	case map[string]any:
		size = len(value)
		err = g.members(ctx, value)
	}
	if !g.run.spend(g.weight*stepCost+size) || time.Now().After(g.run.deadline) {
		panic(ErrTooCostly) // an error would only count as a failed alternative
	}
	if g.emptyEnum {
		return ctx.Error("enum", "no value is allowed here")
	}
	return err
}

func (g *guard) members(ctx jsonschema.ValidationContext, object map[string]any) error {
	if g.keyed == nil {
		return nil
	}
	var causes []error
	apply := func(schema *jsonschema.Schema, name string) {
		ctx.EvaluatedProp(name)
		// The library takes an empty path for the object itself.
		err := ctx.Validate(schema, "patternProperties", object[name], cmp.Or(address(name)[1:], `""`))
		if err != nil {
			causes = append(causes, err)
		}
	}
	for name := range object {
		_, known := g.declared[name]
		for key, schema := range g.keyed {
			if g.run.matches(key, []byte(name)) {
				known = true
				apply(schema, name)
			}
		}
		if !known && g.additional != nil {
			apply(g.additional, name)
		}
	}
	if causes == nil {
		return nil
	}
	return jsonschema.ValidationError{}.Group(ctx.Error("patternProperties", "properties do not fit"), causes...)
}
