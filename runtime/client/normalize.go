package client

import (
	"bytes"
	"cmp"

	"github.com/mcpmill/mcpmill/internal/rawjson"
	"github.com/mcpmill/mcpmill/protocol"
)

// normalize makes a decoded result the same whichever revision carried it.
func normalize(result any) {
	switch r := result.(type) {
	case *protocol.CallToolResult:
		if inner := rawjson.Get(r.StructuredContent, "result"); inner != nil && takeWrappedMark(&r.Meta) {
			r.StructuredContent = inner
		}
	case *protocol.ListToolsResult:
		for i := range r.Tools {
			unwrapSchema(&r.Tools[i])
		}
		privateByDefault(&r.CacheScope)
	case *protocol.ListPromptsResult:
		privateByDefault(&r.CacheScope)
	case *protocol.ListResourcesResult:
		privateByDefault(&r.CacheScope)
	case *protocol.ListResourceTemplatesResult:
		privateByDefault(&r.CacheScope)
	case *protocol.ReadResourceResult:
		privateByDefault(&r.CacheScope)
	case *protocol.DiscoverResult:
		privateByDefault(&r.CacheScope)
	}
}

func privateByDefault(scope *protocol.CacheScope) {
	*scope = cmp.Or(*scope, protocol.CacheScopePrivate)
}

// takeWrappedMark removes the sieve's mark, and reports whether it was there.
func takeWrappedMark(meta *protocol.Meta) bool {
	if string((*meta)[protocol.MetaWrappedOutput]) != "true" {
		return false
	}
	if delete(*meta, protocol.MetaWrappedOutput); len(*meta) == 0 {
		*meta = nil
	}
	return true
}

// unwrapSchema undoes what the sieve does to a schema for anything but an object.
func unwrapSchema(tool *protocol.Tool) {
	inner := rawjson.Get(tool.OutputSchema, "properties", "result")
	if !rawjson.IsObject(inner) || !takeWrappedMark(&tool.Meta) {
		return
	}
	inner = rawjson.AppendCompact(nil, inner)
	if id, _ := rawjson.String(rawjson.Get(inner, "$id")); id == "" || id[0] == '#' {
		for _, keyword := range []string{`"$ref":"#`, `"$dynamicRef":"#`} {
			inner = bytes.ReplaceAll(inner, []byte(keyword+"/properties/result"), []byte(keyword))
		}
	}
	tool.OutputSchema = rawjson.Set(inner, "$schema", rawjson.Get(tool.OutputSchema, "$schema"))
}
