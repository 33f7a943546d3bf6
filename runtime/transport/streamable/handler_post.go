package streamable

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/mcpmill/mcpmill/internal/rawjson"
	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/internal/host"
	"github.com/mcpmill/mcpmill/runtime/internal/httpserve"
	"github.com/mcpmill/mcpmill/runtime/internal/jsonrpc"
	"github.com/mcpmill/mcpmill/runtime/internal/mirror"
	"github.com/mcpmill/mcpmill/runtime/internal/payload"
	"github.com/mcpmill/mcpmill/runtime/server"
)

// A post is a request with its parsed body.
type post struct {
	host.Input
	w http.ResponseWriter
	r *http.Request
	// inHeader and inBody are the revisions that it names.
	inHeader, inBody protocol.Revision
}

func (h *Handler) post(w http.ResponseWriter, r *http.Request) {
	if !httpserve.Accepts(r, httpserve.JSON) {
		httpserve.Refuse(w, http.StatusNotAcceptable, "Accept must list "+httpserve.JSON+" and "+httpserve.EventStream)
		return
	}
	body, ok := httpserve.ReadBody(w, r, h.maxBody, h.stallTimeout)
	if !ok {
		return
	}
	p := &post{w: w, r: r, inHeader: namedRevision(r)}
	p.Single, p.Batch = jsonrpc.Parse(body)
	p.Context, p.Hint = httpserve.WithHeader(r.Context(), r), cmp.Or(p.inHeader, h.unnamed)
	if h.usesSession(r) {
		h.postInSession(p)
		return
	}
	named, _ := rawjson.String(rawjson.Get(p.Single.Params, "_meta", protocol.MetaProtocolVersion))
	p.inBody = protocol.Revision(named)
	opens := p.opensSession()
	if failure := h.checkHeaders(p); failure != nil && !opens {
		h.refuse(p, failure)
		return
	}
	switch {
	case h.stateless || !opens && !p.revision().Traits().Handshake:
		h.exchange(p, host.Stateless)
	case opens:
		h.openSession(p)
	case p.hasRequest():
		h.exchange(p, host.Stray)
	default:
		httpserve.Refuse(w, http.StatusBadRequest, mirror.SessionHeader+" is missing; a session starts with initialize")
	}
}

func namedRevision(r *http.Request) protocol.Revision {
	return protocol.Revision(r.Header.Get(mirror.VersionHeader))
}

// usesSession reports whether a request names a session, in a revision that has any.
func (h *Handler) usesSession(r *http.Request) bool {
	return !h.stateless && len(r.Header[mirror.SessionHeader]) > 0 && !namedRevision(r).Traits().MirroredHeaders
}

func (p *post) revision() protocol.Revision { return cmp.Or(p.inBody, p.Hint) }

// opensSession reports whether this is a handshake, which its params alone decide.
// A client that sends initialize and has _meta name a revision without one is
// asking whether that revision has the method.
func (p *post) opensSession() bool {
	return p.Single.Kind == jsonrpc.Request && p.Single.Fault == nil && p.Single.Method == protocol.Initialize.Name() &&
		(!p.inBody.Traits().MirroredHeaders || rawjson.Get(p.Single.Params, "protocolVersion") != nil)
}

// hasRequest reports whether anything in the body is owed a reply.
func (p *post) hasRequest() bool {
	owed := func(m jsonrpc.Message) bool { return m.Kind == jsonrpc.Request }
	return p.Batch == nil && owed(p.Single) || slices.ContainsFunc(p.Batch, owed)
}

func headerMismatch(reason error) *protocol.Error {
	return &protocol.Error{Code: protocol.CodeHeaderMismatch, Message: "Header mismatch: " + reason.Error()}
}

// checkHeaders holds the headers of a request outside a session to its body.
func (h *Handler) checkHeaders(p *post) *protocol.Error {
	m, revision := p.Single, p.revision()
	if m.Fault != nil {
		return m.Fault
	}
	if p.inBody != "" && p.inBody != p.inHeader && (p.inHeader != "" || !p.inBody.Traits().Handshake) {
		version := mirror.Field{Header: mirror.VersionHeader, Value: rawjson.Quote(string(p.inBody))}
		return headerMismatch(cmp.Or(version.Check(p.r.Header[version.Header]), fmt.Errorf("%s must not be encoded", version.Header)))
	}
	if !h.server.Serves(revision) {
		return h.server.Unsupported(revision)
	}
	if !revision.Traits().MirroredHeaders || p.Batch != nil || m.Kind != jsonrpc.Request {
		return nil
	}
	var params []mirror.Param
	if m.Method == protocol.ToolsCall.Name() {
		tool, _ := rawjson.String(rawjson.Get(m.Params, "name"))
		params = h.server.MirroredParams(tool)
	}
	method := mirror.Field{Header: mirror.MethodHeader, Value: rawjson.Quote(m.Method)}
	if err := method.Check(p.r.Header[method.Header]); err != nil {
		return headerMismatch(err)
	}
	for _, field := range mirror.Fields(payload.Row(revision, m.Method), m.Params, params) {
		if err := field.Check(p.r.Header.Values(field.Header)); err != nil {
			return headerMismatch(err)
		}
	}
	if m.Method == protocol.Initialize.Name() {
		return jsonrpc.MethodNotFound(m.Method)
	}
	return nil
}

func (h *Handler) refuse(p *post, failure *protocol.Error) {
	response := httpserve.NewResponse(p.w, h.stallTimeout)
	response.JSON(statusOf(failure, p.revision()), jsonrpc.AppendError(nil, p.inHeader, p.Single.ID, failure))
}

// statusOf returns the HTTP status of a reply. Clients from before the headers were
// mirrored take any other than 200 for a failure of the transport, and 404 for
// the end of their session.
func statusOf(failure *protocol.Error, revision protocol.Revision) int {
	if failure == nil {
		return http.StatusOK
	}
	switch code := failure.Code; {
	case code == protocol.CodeParseError, code == protocol.CodeInvalidRequest && jsonrpc.IsRefusal(failure),
		code == protocol.CodeHeaderMismatch, code == protocol.CodeUnsupportedProtocolVersion:
		return http.StatusBadRequest
	case !revision.Traits().MirroredHeaders:
		return http.StatusOK
	case code == protocol.CodeMethodNotFound:
		return http.StatusNotFound
	case code == protocol.CodeMissingCapability, code == protocol.CodeInvalidParams && jsonrpc.IsRefusal(failure):
		return http.StatusBadRequest
	case code == server.CodeOverloaded:
		return http.StatusServiceUnavailable
	}
	return http.StatusOK
}
