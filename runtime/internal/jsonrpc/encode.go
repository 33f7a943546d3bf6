package jsonrpc

import (
	"strconv"
	"sync"

	"github.com/mcpmill/mcpmill/internal/rawjson"
	"github.com/mcpmill/mcpmill/protocol"
)

const opening = `{"jsonrpc":"2.0"`

func appendID(dst []byte, id protocol.RequestID) []byte {
	text, _ := id.MarshalJSON() // cannot fail
	return append(append(dst, `,"id":`...), text...)
}

// AppendRequest appends a request, or without an id a notification. Params must
// be compact JSON, or empty.
func AppendRequest(dst []byte, id protocol.RequestID, method string, params []byte) []byte {
	dst = append(dst, opening...)
	if !id.IsZero() {
		dst = appendID(dst, id)
	}
	dst = rawjson.AppendString(append(dst, `,"method":`...), method)
	if len(params) > 0 {
		dst = append(append(dst, `,"params":`...), params...)
	}
	return append(dst, '}')
}

// AppendResult appends a response. The result must be compact JSON.
func AppendResult(dst []byte, id protocol.RequestID, result []byte) []byte {
	dst = append(appendID(append(dst, opening...), id), `,"result":`...)
	return append(append(dst, result...), '}')
}

// AppendResponse appends a response as it was parsed.
func AppendResponse(dst []byte, m Message) []byte {
	if m.Error == nil {
		return AppendResult(dst, m.ID, m.Result)
	}
	dst = append(appendID(append(dst, opening...), m.ID), `,"error":`...)
	return append(append(dst, m.Error...), '}')
}

// AppendError appends an error response. Without an id it takes the form that
// the revision prescribes. Data that is not JSON is left out.
func AppendError(dst []byte, revision protocol.Revision, id protocol.RequestID, failure *protocol.Error) []byte {
	dst = append(dst, opening...)
	if !id.IsZero() || revision.Traits().NullErrorID {
		dst = appendID(dst, id)
	}
	dst = strconv.AppendInt(append(dst, `,"error":{"code":`...), int64(failure.Code), 10)
	dst = rawjson.AppendString(append(dst, `,"message":`...), failure.Message)
	if len(failure.Data) > 0 {
		if data, err := rawjson.Repair(failure.Data); err == nil {
			dst = rawjson.AppendCompact(append(dst, `,"data":`...), data)
		}
	}
	return append(dst, "}}"...)
}

// A Buffer is scratch space for a message on its way out.
type Buffer struct{ Bytes []byte }

// Large buffers have a pool of their own, or each call that waits could hold one.
var smallBuffers, largeBuffers = sync.Pool{New: newBuffer}, sync.Pool{New: newBuffer}

func newBuffer() any { return &Buffer{make([]byte, 0, 1024)} }

func poolFor(size int) *sync.Pool {
	if size > 16<<10 {
		return &largeBuffers
	}
	return &smallBuffers
}

// NewBuffer returns an empty buffer, for a message that is small or of unknown size.
func NewBuffer() *Buffer { return NewBufferFor(0) }

// NewBufferFor is [NewBuffer] for a message of about this size.
func NewBufferFor(size int) *Buffer { return poolFor(size).Get().(*Buffer) }

// Free gives the buffer back. Nothing may refer to its bytes any more.
func (b *Buffer) Free() {
	if cap(b.Bytes) <= 4<<20 {
		b.Bytes = b.Bytes[:0]
		poolFor(cap(b.Bytes)).Put(b)
	}
}
