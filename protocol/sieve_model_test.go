package protocol_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/protocol/internal/oracle"
)

// This file says what the sieve must return, slowly and on decoded values, from the
// official schemas and the documented rules alone. Whatever no rule touches must
// come through, so comparing with it finds both loss and invention.

// matcher stands for a string whose exact wording the rules leave open.
type matcher func(string) bool

func (matcher) MarshalJSON() ([]byte, error) { return []byte(`"…"`), nil }

func isMatched(difference oracle.Difference) bool {
	matches, isMatcher := difference.Want.(matcher)
	text, isText := difference.Got.(string)
	return isMatcher && isText && matches(text)
}

func notEmpty(text string) bool { return text != "" }

func expectSieved(sample sample) (want any, faithful bool) {
	if !sample.target.Exists() {
		return nil, false
	}
	return expect(sample.target, sample.value)
}

func expect(place oracle.Place, value any) (any, bool) {
	if !place.Exists() || place.Validate(value) == nil && len(place.UndefinedKeys(value)) == 0 {
		return value, true
	}
	if len(place.Members()) > 1 {
		return expectMember(place, value)
	}
	switch value := value.(type) {
	case matcher:
		return value, true
	case map[string]any:
		if place.Is("object") {
			return expectObject(place, maps.Clone(value))
		}
	case []any:
		if place.Is("array") {
			return expectItems(place, value)
		}
	}
	return nil, false
}

func expectItems(place oracle.Place, items []any) (any, bool) {
	want := make([]any, len(items))
	for i, item := range items {
		var faithful bool
		if want[i], faithful = expect(place.Element(), item); !faithful {
			return nil, false
		}
	}
	return want, true
}

// expectMember takes the member that needs the fewest changes.
func expectMember(place oracle.Place, value any) (best any, faithful bool) {
	value = downgrade(place, value)
	fewest := 0
	for _, member := range place.Alternatives() {
		want, ok := expect(member, value)
		if changes := len(oracle.Diff(value, want)); ok && (!faithful || changes < fewest) {
			best, fewest, faithful = want, changes, true
		}
	}
	return best, faithful
}

// downgrade rewrites a value whose kind is missing from a union.
func downgrade(union oracle.Place, value any) any {
	has := func(name string) bool {
		return slices.ContainsFunc(union.Members(), func(member oracle.Shape) bool { return member.Name() == name })
	}
	if list, ok := value.([]any); ok && len(list) == 1 && has("TextContent") && !has("ToolUseContent") {
		value = list[0]
	}
	block := maps.Clone(oracle.Object(value))
	switch {
	case block["type"] == "resource_link" && !has("ResourceLink"):
		name, uri := block["name"].(string), block["uri"].(string)
		block["type"] = "text"
		block["text"] = matcher(func(text string) bool { return strings.Contains(text, name) && strings.Contains(text, uri) })
	case block["type"] == "audio" && !has("AudioContent") && has("EmbeddedResource"):
		block["type"] = "resource"
		block["resource"] = map[string]any{"uri": matcher(notEmpty), "mimeType": block["mimeType"], "blob": block["data"]}
	case block["oneOf"] != nil && has("EnumSchema"):
		values, titles := []any{}, []any{}
		for _, option := range oracle.List(block, "oneOf") {
			values, titles = append(values, oracle.At(option, "const")), append(titles, oracle.At(option, "title"))
		}
		block["enum"], block["enumNames"] = values, titles
	default:
		return value
	}
	return block
}

// meaningfulKeys change what a request asks for, so they cannot just be left out.
var meaningfulKeys = []string{"inputResponses", "requestState", "tools", "toolChoice"}

func expectObject(place oracle.Place, object map[string]any) (any, bool) {
	rewriteOutput(place, object)
	rewriteTool(place, object)
	if values := oracle.List(object, "values"); len(values) > 100 && place.Property("values").Exists() &&
		place.Property("values").Validate(values) != nil {
		object["values"], object["hasMore"] = values[:100], true
	}
	for key, value := range object {
		below, defined := place.Key(key)
		if !defined {
			if slices.Contains(meaningfulKeys, key) && !isEmptyContainer(value) {
				return nil, false
			}
			delete(object, key)
			continue
		}
		var faithful bool
		if object[key], faithful = expect(below, value); !faithful {
			return nil, false
		}
	}
	return object, fillRequired(place, object)
}

func isEmptyContainer(value any) bool {
	return len(oracle.Diff([]any{}, value)) == 0 || len(oracle.Diff(map[string]any{}, value)) == 0
}

func fillRequired(place oracle.Place, object map[string]any) bool {
	defaults := map[string]any{
		"resultType": "complete", "ttlMs": json.Number("0"), "cacheScope": "private", "elicitationId": matcher(notEmpty),
		"_meta": map[string]any{}, protocol.MetaClientCapabilities: map[string]any{}, protocol.MetaProtocolVersion: place.Revision,
	}
	for _, key := range place.Keys() {
		if _, present := object[key]; present || !place.Requires(key) {
			continue
		}
		below, _ := place.Key(key)
		var faithful bool
		if object[key], faithful = expect(below, defaults[key]); !faithful {
			return false
		}
	}
	return true
}

// rewriteOutput applies the rules for a tool's structured output.
func rewriteOutput(place oracle.Place, result map[string]any) {
	output, present := result["structuredContent"]
	if !present || !place.Requires("content") {
		return
	}
	shape := place.Property("structuredContent")
	switch {
	case shape.Exists() && shape.Validate(output) == nil:
	case output == nil:
		delete(result, "structuredContent")
	case shape.Exists():
		result["structuredContent"] = map[string]any{"result": output}
		markWrapped(result)
	case len(oracle.List(result, "content")) == 0:
		result["content"] = []any{map[string]any{"type": "text", "text": matcher(func(text string) bool {
			value, err := oracle.Decode([]byte(text))
			return err == nil && len(oracle.Diff(output, value)) == 0
		})}}
	}
}

// rewriteTool applies the rules for a tool's schemas.
func rewriteTool(place oracle.Place, tool map[string]any) {
	if place.Name() != "Tool" || !place.Property("inputSchema").Property("properties").Exists() {
		return
	}
	tool["inputSchema"] = withoutBooleanSchemas(oracle.Object(tool, "inputSchema"))
	switch schema := oracle.Object(tool, "outputSchema"); {
	case schema == nil:
	case schema["type"] == "object":
		tool["outputSchema"] = withoutBooleanSchemas(schema)
	default:
		inner := maps.Clone(schema)
		wrapper := map[string]any{"type": "object", "properties": map[string]any{"result": inner}, "required": []any{"result"}}
		if dialect, ok := inner["$schema"]; ok { // legal only at a schema's root
			wrapper["$schema"] = dialect
			delete(inner, "$schema")
		}
		tool["outputSchema"] = wrapper
		markWrapped(tool)
	}
}

func withoutBooleanSchemas(schema map[string]any) map[string]any {
	properties := maps.Clone(oracle.Object(schema, "properties"))
	if properties == nil {
		return schema
	}
	for name, property := range properties {
		switch property {
		case true:
			properties[name] = map[string]any{}
		case false:
			properties[name] = map[string]any{"not": map[string]any{}}
		}
	}
	schema = maps.Clone(schema)
	schema["properties"] = properties
	return schema
}

func markWrapped(object map[string]any) {
	meta := map[string]any{protocol.MetaWrappedOutput: true}
	maps.Copy(meta, oracle.Object(object, "_meta"))
	object["_meta"] = meta
}
