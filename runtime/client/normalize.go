package client

import (
	"cmp"

	"github.com/mcpmill/mcpmill/internal/rawjson"
	"github.com/mcpmill/mcpmill/internal/sieve"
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
	if takeWrappedMark(&tool.Meta) {
		if inner := sieve.UnwrapSchema(tool.OutputSchema); inner != nil {
			tool.OutputSchema = inner
		}
	}
}
