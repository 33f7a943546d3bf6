package jsonrpc

import (
	"sync/atomic"

	"github.com/mcpmill/mcpmill/internal/rawjson"
	"github.com/mcpmill/mcpmill/protocol"
)

const maxBatchedBytes = 16 << 20

// A BatchRoom bounds the replies that wait for the rest of their batches on one
// connection.
type BatchRoom struct{ bytes atomic.Int64 }

// Hold takes room for a reply, or for the shorter error that must stand in for
// it, and returns which. A reply that is alone always fits.
func (r *BatchRoom) Hold(reply []byte) []byte {
	size := int64(len(reply))
	if total := r.bytes.Add(size); total <= maxBatchedBytes || total == size {
		return reply
	}
	var id protocol.RequestID
	if id.UnmarshalJSON(rawjson.Get(reply, "id")) != nil || id.IsZero() {
		return reply
	}
	// Not CodeOverloaded, which promises that the request did not run.
	short := AppendError(nil, "", id, &protocol.Error{Code: protocol.CodeInternalError, Message: "The request ran, but its reply does not fit in the batch"})
	if len(short) >= len(reply) {
		return reply
	}
	r.Release(len(reply) - len(short))
	return short
}

// Release gives back the room of replies that [BatchRoom.Hold] returned.
func (r *BatchRoom) Release(size int) { r.bytes.Add(-int64(size)) }

// Full reports whether no further batch may be left waiting. Even the errors
// that stand in for replies can fill the room, as each repeats an id.
func (r *BatchRoom) Full() bool { return r.bytes.Load() > maxBatchedBytes }
