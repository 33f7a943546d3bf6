package oracle

import "strings"

// correctErrata changes a schema's definitions where they contradict the
// specification's text.
func correctErrata(definitions map[string]any) {
	// The TypeScript source says "number", and JSON has null.
	allowFractions(definitions["JSONValue"])
	if value := Object(definitions, "JSONValue"); value != nil {
		members, _ := value["anyOf"].([]any)
		value["anyOf"] = append(members, map[string]any{"type": "null"})
	}
	allowFractions(At(definitions, "ElicitResult", "properties", "content"))

	// JSON-RPC answers an unreadable request with a null id.
	if properties := Object(definitions, "JSONRPCError", "properties"); properties != nil {
		properties["id"] = map[string]any{"anyOf": []any{properties["id"], map[string]any{"type": "null"}}}
	}
}

// declareMeta adds _meta to params that are written inline. The schemas lose it
// there, although it is legal on every message.
func declareMeta(definitions map[string]any) {
	for name, definition := range definitions {
		for _, base := range []string{"Request", "Notification"} {
			if strings.HasSuffix(name, base) {
				inheritMeta(definitions, definition, base)
			}
		}
	}
}

func allowFractions(schema any) {
	for _, place := range places(&schema) {
		if place.value == "integer" {
			place.set("number")
		}
	}
}

func inheritMeta(definitions map[string]any, message any, base string) {
	properties := Object(message, "properties", "params", "properties")
	if properties == nil || properties["_meta"] != nil {
		return
	}
	meta := At(definitions, base, "properties", "params", "properties", "_meta")
	if meta == nil {
		meta = At(definitions, base+"Params", "properties", "_meta")
	}
	properties["_meta"] = meta
}
