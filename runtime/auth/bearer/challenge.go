package bearer

import (
	"net/http"
	"strings"

	"github.com/mcpmill/mcpmill/runtime/internal/httpserve"
)

// A refusal is the answer to a request that does not get through.
type refusal struct {
	status int
	// code is RFC 6750's. A request that has not tried a token gets none.
	code   string
	reason string
	// scopes are those to ask for, if not the ones that every request needs.
	scopes []string
}

func malformed(reason string) *refusal {
	return &refusal{status: http.StatusBadRequest, code: "invalid_request", reason: reason}
}

func (r *Resource) refuse(w http.ResponseWriter, req *http.Request, why *refusal) {
	httpserve.BoundBody(w, req, r.stallTimeout)
	w.Header().Set("Cache-Control", "no-store")
	if why.status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "2")
	} else {
		w.Header().Set("WWW-Authenticate", r.challenge(why))
	}
	httpserve.Refuse(anyPageMayRead{w}, why.status, why.reason)
}

func (r *Resource) challenge(why *refusal) string {
	params := []string{param("resource_metadata", r.metadataURL)}
	scopes := why.scopes
	if scopes == nil {
		scopes = r.scopes.always
	}
	if len(scopes) > 0 {
		params = append(params, param("scope", strings.Join(scopes, " ")))
	}
	if why.code != "" {
		const maxReason = 256
		params = append(params, param("error", why.code), param("error_description", why.reason[:min(len(why.reason), maxReason)]))
	}
	return "Bearer " + strings.Join(params, ", ")
}

// param replaces what RFC 6750 does not allow in a value, which has no escapes.
func param(name, value string) string {
	return name + `="` + strings.Map(func(c rune) rune {
		if isQuotable(c) {
			return c
		}
		return '?'
	}, value) + `"`
}

func isQuotable(c rune) bool { return c >= ' ' && c <= '~' && c != '"' && c != '\\' }

// anyPageMayRead opens a refusal to browsers, so that the allowed origins need not
// be listed twice. That gives nothing away: without a token, a page learns what the
// metadata says, and to send one it must pass the transport's preflight.
type anyPageMayRead struct{ http.ResponseWriter }

func (w anyPageMayRead) WriteHeader(status int) {
	header := w.Header()
	if header.Get("Access-Control-Allow-Origin") == "" {
		header.Set("Access-Control-Allow-Origin", "*")
	}
	header.Add("Access-Control-Expose-Headers", "WWW-Authenticate, Retry-After")
	w.ResponseWriter.WriteHeader(status)
}

func (w anyPageMayRead) Unwrap() http.ResponseWriter { return w.ResponseWriter }
