package transcript

import (
	"fmt"

	"github.com/mcpmill/mcpmill/internal/rawjson"
	"github.com/mcpmill/mcpmill/protocol"
)

// call checks a request or a notification.
func (c *Checker) call(m *message) {
	r, foreign := c.revisionOfCall(m)
	pending := &call{line: m.line, from: m.from, revision: r, foreign: foreign}
	info, defined := r.Method(m.name)
	switch {
	case !isString(m.method):
		c.fail(m.place, RuleEnvelope, "/method", mismatch(m.method, "a string"))
	case foreign != "" && !m.isInitialize():
		// Nothing is known of that revision. The response shows whether it was refused.
	case !defined:
		c.use(r)
		c.undefinedMethod(m, r)
	default:
		c.kind(m, r, info)
		c.params(m, r, foreign)
		if c.taskCall(m, r, pending); !info.Notification {
			pending.method = info.Name
		}
	}
	if pending.from == UnknownSender {
		pending.from = senderOf(r, info)
	}
	if m.id != nil {
		pending.abandoned = info.Notification
		c.register(m, pending)
	} else if m.name == protocol.NotificationsCancelled.Name() {
		c.calls.abandon(keyOf(rawjson.Get(m.params, "requestId")))
	}
}

// senderOf tells who sent a request, where only one side can have.
func senderOf(r protocol.Revision, info protocol.MethodInfo) Sender {
	switch {
	case info.FromServer && !info.FromClient:
		return Server
	case info.FromClient && !info.FromServer, !r.Traits().Handshake:
		return Client
	}
	return UnknownSender
}

func (c *Checker) undefinedMethod(m *message, r protocol.Revision) {
	has := func(r protocol.Revision) bool {
		_, ok := r.Method(m.name)
		return ok
	}
	if listOf(has) != "" {
		c.fail(m.place, protocol.RuleUndefinedMethod, "/method", fmt.Sprintf("method %q is not defined at %s; %s", m.name, r, whoHas(has)))
		return
	}
	c.add(m.place, Warning, RuleCustomMethod, "/method",
		"no revision defines the method "+quote(m.name)+", so only what all methods share is checked")
	switch {
	case m.params != nil && !rawjson.IsObject(m.params):
		c.fail(m.place, protocol.RuleSchema, "/params", mismatch(m.params, "an object"))
	case m.id != nil && !r.Traits().Handshake:
		c.errorsOnly(m.place, "/params", r.Check(baseParams, orEmpty(m.params)))
	}
}

// kind checks that the method travels as this kind of message, from this side.
func (c *Checker) kind(m *message, r protocol.Revision, info protocol.MethodInfo) {
	switch {
	case info.Embedded:
		c.fail(m.place, protocol.RuleUndefinedMethod, "/method",
			fmt.Sprintf("at %s, %q travels in the inputRequests of a result, never as a message", r, m.name))
	case info.Notification && m.id != nil:
		c.fail(m.place, RuleEnvelope, "/id", fmt.Sprintf("%q is a notification, and must not have an id", m.name))
	case !info.Notification && m.id == nil:
		c.fail(m.place, RuleEnvelope, "/id", fmt.Sprintf("%q is a request, and needs an id", m.name))
	case m.from == Client && !info.FromClient:
		c.fail(m.place, RuleDirection, "/method", fmt.Sprintf("at %s, only a server sends %q", r, m.name))
	case m.from == Server && !info.FromServer:
		c.fail(m.place, RuleDirection, "/method", fmt.Sprintf("at %s, only a client sends %q", r, m.name))
	}
}

func (c *Checker) params(m *message, r protocol.Revision, foreign string) {
	// An offer is not the session's revision until the result says so.
	if !m.isInitialize() {
		c.use(r)
	}
	switch {
	case isNull(m.params):
		c.fail(m.place, protocol.RuleSchema, "/params", "got null, expected an object or no params")
	case foreign != "":
		c.errorsOnly(m.place, "/params", r.CheckParams(m.name, m.params))
	default:
		c.violations(m.place, "/params", r.CheckParams(m.name, m.params))
	}
}

// register checks a request's id and waits for its response. An id is taken for
// the whole session, or without a handshake while its request is in flight.
func (c *Checker) register(m *message, pending *call) {
	key := keyOf(m.id)
	c.sawClient = c.sawClient || pending.from == Client
	switch {
	case !isID(m.id) || pending.abandoned:
	case pending.revision.Traits().Handshake:
		if c.used.use(key, pending.from) {
			c.fail(m.place, RuleReusedID, "/id", "the sender has already used the id "+describe(m.id)+" in this session")
		}
	default:
		if other := c.calls.inFlight(key, pending.from); other != nil {
			c.fail(m.place, RuleReusedID, "/id",
				fmt.Sprintf("the id %s is in use: the request at line %d has no response yet", describe(m.id), other.line))
		}
	}
	c.calls.add(key, pending)
}

func orEmpty(params []byte) []byte {
	if params == nil {
		return []byte("{}")
	}
	return params
}
