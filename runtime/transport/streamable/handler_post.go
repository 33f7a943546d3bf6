package streamable

import (
	"cmp"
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

func (h *Handler) post(w http.ResponseWriter, r *http.Request, shutdown <-chan struct{}) {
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
	p.inBody = revisionInMeta(p.Single)
	opens := p.opensSession()
	if failure := h.checkHeaders(p); failure != nil && !opens {
		h.refuse(p, failure)
		return
	}
	switch {
	case p.Single.Kind == jsonrpc.Response:
		httpserve.Refuse(w, http.StatusBadRequest, "outside a session, the server has asked nothing that this could answer")
	case h.stateless || !opens && !p.revision().Traits().Handshake:
		h.exchange(p, host.Stateless, shutdown)
	case opens:
		h.openSession(p)
	case p.hasRequest():
		h.exchange(p, host.Stray, shutdown)
	default:
		httpserve.Refuse(w, http.StatusBadRequest, mirror.SessionHeader+" is missing; a session starts with initialize")
	}
}

func namedRevision(r *http.Request) protocol.Revision {
	return protocol.Revision(r.Header.Get(mirror.VersionHeader))
}

func revisionInMeta(m jsonrpc.Message) protocol.Revision {
	named, _ := rawjson.String(rawjson.Get(m.Params, "_meta", protocol.MetaProtocolVersion))
	return protocol.Revision(named)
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
	if err := p.checkVersion(); err != nil {
		return headerMismatch(err)
	}
	if !h.server.Serves(revision) {
		return h.server.Unsupported(revision)
	}
	if !revision.Traits().MirroredHeaders || p.Batch != nil || m.Kind != jsonrpc.Request {
		return nil
	}
	if err := h.checkMirrored(p); err != nil {
		return headerMismatch(err)
	}
	if m.Method == protocol.Initialize.Name() {
		return jsonrpc.MethodNotFound(m.Method)
	}
	return nil
}

// checkVersion looks at a batch's members too, or they could choose a revision
// whose headers nobody has checked.
func (p *post) checkVersion() error {
	check := func(named protocol.Revision) error {
		if named == "" || p.inHeader == "" && named.Traits().Handshake {
			return nil
		}
		return mirror.CheckLiteral(mirror.VersionHeader, p.r.Header[mirror.VersionHeader], string(named))
	}
	err := check(p.inBody)
	for _, m := range p.Batch {
		err = cmp.Or(err, check(revisionInMeta(m)))
	}
	return err
}

func (h *Handler) checkMirrored(p *post) error {
	m := p.Single
	if err := mirror.CheckLiteral(mirror.MethodHeader, p.r.Header[mirror.MethodHeader], m.Method); err != nil {
		return err
	}
	var params []mirror.Param
	if m.Method == protocol.ToolsCall.Name() {
		tool, _ := rawjson.String(rawjson.Get(m.Params, "name"))
		params = h.server.MirroredParams(tool)
	}
	for _, field := range mirror.Fields(payload.Row(p.revision(), m.Method), m.Params, params) {
		if err := field.Check(p.r.Header.Values(field.Header)); err != nil {
			return err
		}
	}
	return nil
}

func (h *Handler) refuse(p *post, failure *protocol.Error) {
	response := httpserve.NewResponse(p.w, h.stallTimeout)
	response.JSON(statusOf(failure, p.revision()), jsonrpc.AppendError(nil, p.revision(), p.Single.ID, failure))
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
