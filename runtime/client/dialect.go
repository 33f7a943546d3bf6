package client

import (
	"errors"
	"fmt"
	"slices"

	"github.com/mcpmill/mcpmill/internal/rawjson"
	"github.com/mcpmill/mcpmill/internal/shape"
	"github.com/mcpmill/mcpmill/internal/sieve"
	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/internal/payload"
)

const (
	metaKey     = "_meta"
	emptyObject = "{}"
)

// A dialect writes params as one revision wants them.
type dialect struct {
	revision protocol.Revision
	// stamp is the _meta that stands in for a handshake, and metaShape what such a
	// _meta must fit. Both are nil where there is a handshake.
	stamp     []byte
	metaShape *shape.Shape
}

func (c *Client) newDialect(revision protocol.Revision) (*dialect, error) {
	d := &dialect{revision: revision}
	if hasHandshake(revision) {
		return d, nil
	}
	info, infoErr := payload.Append(nil, &c.info)
	capabilities, capabilitiesErr := payload.Append(nil, &c.capabilities)
	if err := errors.Join(infoErr, capabilitiesErr); err != nil {
		return nil, err
	}
	d.stamp = rawjson.Set(nil, protocol.MetaProtocolVersion, rawjson.Quote(string(revision)))
	d.stamp = rawjson.Set(rawjson.Set(d.stamp, protocol.MetaClientInfo, info), protocol.MetaClientCapabilities, capabilities)
	d.metaShape = payload.Row(revision, protocol.ServerDiscover.Name()).Params.Field(metaKey).Shape
	return d, nil
}

// stamped returns params with the _meta that the revision needs. The caller's
// keys win, so that a proxy can speak for its own client; but the revision is
// always this one, and after a handshake none of these keys has a place.
func (d *dialect) stamped(params []byte, level *protocol.LoggingLevel) []byte {
	given, meta := rawjson.Get(params, metaKey), d.stamp
	if level != nil && meta != nil {
		meta = rawjson.Set(meta, protocol.MetaLogLevel, rawjson.Quote(string(*level)))
	}
	if given == nil && meta == nil {
		return params
	}
	for key, value := range rawjson.Members(given) {
		switch string(key) {
		case protocol.MetaProtocolVersion:
			continue
		case protocol.MetaClientInfo, protocol.MetaClientCapabilities, protocol.MetaLogLevel:
			if d.stamp == nil {
				continue
			}
		}
		meta = rawjson.Set(meta, string(key), value)
	}
	return rawjson.Set(params, metaKey, meta)
}

// row returns the revision's row for a method that clients send. It is nil for a
// custom method, and for one that only servers send, which a proxy may pass on.
func (d *dialect) row(method string) (*shape.Method, error) {
	if row := payload.Row(d.revision, method); row != nil && row.FromClient {
		return row, nil
	}
	if definedAnywhere(method, func(row *shape.Method) bool { return row.FromClient }) {
		return nil, fmt.Errorf("%w: a client cannot send %s at %s", errors.ErrUnsupported, method, d.revision)
	}
	return nil, nil
}

func definedAnywhere(method string, fits func(*shape.Method) bool) bool {
	return slices.ContainsFunc(protocol.Revisions(), func(revision protocol.Revision) bool {
		row := payload.Row(revision, method)
		return row != nil && fits(row)
	})
}

// exact sieves checked params, with scratch as room for the outcome. It returns
// nil for params that are empty and may be left out.
func (d *dialect) exact(scratch []byte, method string, params []byte) ([]byte, error) {
	row, err := d.row(method)
	if err != nil {
		return nil, err
	}
	var refusal *sieve.Refusal
	exact := params
	switch meta := rawjson.Get(params, metaKey); {
	case row != nil:
		exact, refusal = sieve.Value(scratch, row.Params, params)
	case d.metaShape != nil && meta != nil:
		if meta, refusal = sieve.Value(scratch, d.metaShape, meta); refusal != nil {
			return nil, fmt.Errorf("_meta of %s: %w", method, &protocol.Violation{Rule: protocol.RuleSchema, Pointer: refusal.Pointer, Message: refusal.Message})
		}
		exact = rawjson.Set(params, metaKey, meta)
	}
	if refusal != nil {
		_, err := d.revision.SieveParams(nil, method, params) // refuses likewise, in its public terms
		return nil, fmt.Errorf("params of %s: %w", method, err)
	}
	if string(exact) == emptyObject && (row == nil || !row.ParamsRequired) {
		return nil, nil
	}
	return exact, nil
}

// withMeta returns params with one key of their _meta set.
func withMeta(params []byte, key string, value []byte) []byte {
	return rawjson.Set(params, metaKey, rawjson.Set(rawjson.Get(params, metaKey), key, value))
}
