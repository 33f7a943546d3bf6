package oracle

import (
	"encoding/json"
	"slices"
	"strings"
)

// Damage makes one random change to a value, in place where it can, and returns
// the result. The result may still be valid: that is for a validator to say.
func (g *Generator) Damage(value any) any {
	target := pick(g, places(&value))
	if g.oneIn(3) {
		target.set(g.free(1))
		return value
	}
	switch old := target.value.(type) {
	case map[string]any:
		g.damageObject(old)
	case []any:
		target.set(g.damageArray(old))
	case string:
		target.set(pick(g, []any{old + "x", strings.ToUpper(old), []any{old}, pick(g, tags), pick(g, tags)}))
	case json.Number:
		target.set(pick(g, []any{string(old), pick(g, smallIntegers), pick(g, fractions), pick(g, hugeNumbers)}))
	default:
		target.set(pick(g, []any{"true", json.Number("0"), nil, map[string]any{}}))
	}
	return value
}

func (g *Generator) damageObject(object map[string]any) {
	if len(object) == 0 || g.oneIn(4) {
		object[pick(g, slices.Concat(vendorKeys, protocolKeys, unionKeys))] = g.free(1)
		return
	}
	key := pick(g, Keys(object))
	value := object[key]
	delete(object, key)
	switch g.random.IntN(4) {
	case 0:
		object[strings.ToUpper(key)] = value
	case 1:
		object[key] = nil
	}
}

func (g *Generator) damageArray(items []any) any {
	switch {
	case len(items) == 0 || g.oneIn(3):
		return append(items, g.free(1))
	case g.oneIn(2):
		return items[0]
	}
	if text, ok := items[0].(string); ok {
		return slices.Repeat([]any{text}, longList)
	}
	return items[1:]
}

var (
	// tags turn one member of a union into a poor copy of another.
	tags = []string{
		"text", "image", "audio", "resource", "resource_link", "tool_use", "tool_result", "ref/prompt", "ref/resource",
		"string", "number", "boolean", "array", "object", "form", "url", "input_required", "ping", "tools/call", "roots/list",
	}
	// unionKeys tell members apart where no tag does.
	unionKeys = []string{"text", "blob", "enum", "enumNames", "oneOf", "mode", "id", "error", "method", "roots", "action"}
)
