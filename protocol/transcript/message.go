package transcript

import (
	"fmt"
	"strconv"

	"github.com/mcpmill/mcpmill/internal/rawjson"
	"github.com/mcpmill/mcpmill/protocol"
)

// message is an envelope taken apart. An absent member is nil.
type message struct {
	place
	from     Sender
	captured bool

	raw                                        []byte
	version, id, method, params, result, fault []byte
	name                                       string // of the method
	hasOtherKeys                               bool
}

func parseMessage(in input, raw []byte, at place) *message {
	m := &message{place: at, from: in.from, captured: in.Captured, raw: raw}
	for key, value := range rawjson.Members(raw) {
		if member := m.member(key); member != nil {
			*member = value
		} else {
			m.hasOtherKeys = true
		}
	}
	m.name, _ = rawjson.String(m.method)
	return m
}

func (m *message) member(key []byte) *[]byte {
	switch string(key) {
	case "jsonrpc":
		return &m.version
	case "id":
		return &m.id
	case "method":
		return &m.method
	case "params":
		return &m.params
	case "result":
		return &m.result
	case "error":
		return &m.fault
	}
	return nil
}

func (m *message) isCall() bool     { return m.method != nil }
func (m *message) isResponse() bool { return !m.isCall() && (m.result != nil || m.fault != nil) }

func (c *Checker) message(m *message) {
	switch {
	case m.isCall():
		c.envelope(m)
		c.call(m)
	case m.isResponse():
		c.envelope(m)
		c.response(m)
	case rawjson.IsObject(m.raw):
		c.fail(m.place, RuleEnvelope, "", `not a JSON-RPC message: expected a "method", a "result" or an "error"`)
		c.calls.salvage(m.raw, m.line)
	default:
		c.fail(m.place, RuleEnvelope, "", mismatch(m.raw, "a JSON-RPC message"))
	}
}

// envelope checks what is the same at every revision.
func (c *Checker) envelope(m *message) {
	if m.version == nil {
		c.fail(m.place, RuleEnvelope, "/jsonrpc", `missing "jsonrpc", expected "2.0"`)
	} else if version, _ := rawjson.String(m.version); version != "2.0" {
		c.fail(m.place, RuleEnvelope, "/jsonrpc", mismatch(m.version, `"2.0"`))
	}
	// Whether an error's id may be null depends on the revision.
	if m.id != nil && !isID(m.id) && (!isNull(m.id) || !m.isResponse() || m.fault == nil) {
		c.fail(m.place, RuleEnvelope, "/id", mismatch(m.id, "a string or an integer"))
	}
	switch {
	case m.isCall() && (m.result != nil || m.fault != nil):
		c.fail(m.place, RuleEnvelope, "", `a message with a "method" cannot have a "result" or an "error"`)
	case m.result != nil && m.fault != nil:
		c.fail(m.place, RuleEnvelope, "", `a response has a "result" or an "error", never both`)
	}
	if m.hasOtherKeys || m.isResponse() && m.params != nil {
		c.otherKeys(m)
	}
}

func (c *Checker) otherKeys(m *message) {
	for key := range rawjson.Members(m.raw) {
		if member := m.member(key); member == nil || member == &m.params && m.isResponse() {
			c.add(m.place, Warning, protocol.RuleUndefinedKey, rawjson.PointerToken(string(key)),
				"no revision defines the key "+quote(string(key))+" in this envelope")
		}
	}
}

func (c *Checker) batch(in input) {
	var size, calls, responses int
	for element := range rawjson.Elements(in.Data) {
		m := parseMessage(in, element, place{in.Line, "/" + strconv.Itoa(size)})
		size++
		switch {
		case m.isCall():
			calls++
		case m.isResponse():
			responses++
		}
		if m.name == protocol.Initialize.Name() {
			c.fail(m.place, RuleBatch, "", "initialize must not be part of a batch")
		}
		c.message(m)
	}
	// The elements come first because they may name the revision.
	at := place{line: in.Line}
	switch {
	case size == 0:
		c.fail(at, RuleBatch, "", "got an empty array, expected a message")
	case calls+responses == 0:
	case !c.latest.Traits().Batches:
		c.fail(at, RuleBatch, "", fmt.Sprintf("a batch is not allowed at %s; %s", c.latest,
			whoHas(func(r protocol.Revision) bool { return r.Traits().Batches })))
	case calls > 0 && responses > 0:
		c.fail(at, RuleBatch, "", "a batch holds requests and notifications, or responses, never both")
	}
}

func isString(value []byte) bool { return len(value) > 0 && value[0] == '"' }
func isNull(value []byte) bool   { return string(value) == "null" }
func isID(value []byte) bool     { return isString(value) || rawjson.IsInteger(value) }
