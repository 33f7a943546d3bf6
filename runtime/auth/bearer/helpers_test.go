package bearer_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/auth/bearer"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport/httpsse"
	"github.com/mcpmill/mcpmill/runtime/transport/streamable"
)

const (
	issuerURL   = "http://localhost:9000/tenant"
	resourceURL = "http://localhost/mcp"
	metadataURL = "http://localhost/.well-known/oauth-protected-resource/mcp"
	appOrigin   = "https://app.example"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// inBubble runs a subtest on a fake clock.
func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// claims are a token's. A nil value removes a default.
type claims map[string]any

func (c claims) withDefaults() claims {
	all := claims{"iss": issuerURL, "aud": resourceURL, "sub": "ada", "exp": time.Now().Add(time.Hour).Unix(), "jti": rand.Text()}
	maps.Copy(all, c)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	return all
}

func newKey() jose.JSONWebKey {
	_, private, _ := ed25519.GenerateKey(nil)
	return jose.JSONWebKey{Key: private, KeyID: rand.Text(), Algorithm: "EdDSA"}
}

func sign(key jose.JSONWebKey, kind jose.ContentType, c claims) string {
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(key.Algorithm), Key: key}, new(jose.SignerOptions).WithType(kind)))
	return must(must(signer.Sign(must(json.Marshal(c.withDefaults())))).CompactSerialize())
}

// An issuer is an authorization server in memory, which a test can break.
type issuer struct {
	client *http.Client
	key    jose.JSONWebKey

	mu     sync.Mutex
	routes map[string]http.HandlerFunc
	hits   map[string]int
}

const discoveryPath = "/.well-known/oauth-authorization-server/tenant"

func newIssuer(t *testing.T) *issuer {
	network := wiretest.NewNetwork(t)
	i := &issuer{client: network.Client(), routes: map[string]http.HandlerFunc{}, hits: map[string]int{}}
	network.Serve(i)
	i.route(discoveryPath, answer(metadata()))
	i.rotate()
	return i
}

func metadata() claims {
	return claims{"issuer": issuerURL, "jwks_uri": "http://localhost:9000/keys", "introspection_endpoint": "http://localhost:9000/introspect"}
}

func answer(body any) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(body) }
}

func failing(w http.ResponseWriter, r *http.Request) {
	http.Error(w, "cannot look up "+r.FormValue("token"), http.StatusInternalServerError)
}

func (i *issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	i.mu.Lock()
	i.hits[r.URL.Path]++
	route := i.routes[r.URL.Path]
	i.mu.Unlock()
	if route == nil {
		route = http.NotFound
	}
	route(w, r)
}

func (i *issuer) route(path string, handler http.HandlerFunc) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.routes[path] = handler
}

func (i *issuer) count(path string) int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.hits[path]
}

// rotate withdraws the key for a new one.
func (i *issuer) rotate() {
	i.key = newKey()
	i.route("/keys", answer(claims{"keys": []any{claims{"kty": "of-the-future"}, i.key.Public()}}))
}

func (i *issuer) token(c claims) string { return sign(i.key, "at+jwt", c) }

func (i *issuer) verifier(options ...bearer.VerifierOption) bearer.Verifier {
	return must(bearer.NewJWTVerifier(issuerURL, resourceURL, append(options, bearer.WithHTTPClient(i.client))...))
}

// newServer has tools that tell who calls, ask the user, and answer after a hang-up.
func newServer(options ...server.Option) *server.Server {
	srv := server.New("protected", "1.0.0", options...)
	tool := func(name string, run func(context.Context, *server.Request) error) {
		must(0, server.AddTool(srv, protocol.Tool{Name: name}, func(ctx context.Context, req *server.Request, _ struct{}) (string, error) {
			return name + " ran for " + req.Principal().Subject, run(ctx, req)
		}))
	}
	for _, name := range []string{"read", "write", "wipe"} {
		tool(name, func(context.Context, *server.Request) error { return nil })
	}
	tool("ask", func(ctx context.Context, req *server.Request) error {
		_, err := server.Elicit[struct{ Sure bool }](req, "sure", "Sure?").Answer(ctx)
		return err
	})
	tool("slow", func(ctx context.Context, _ *server.Request) error {
		streamable.Disconnect(ctx, time.Second)
		time.Sleep(time.Minute)
		return ctx.Err()
	})
	return srv
}

// A site is a protected server on both transports, with its issuer.
type site struct {
	*issuer
	t    *testing.T
	http *http.Client
}

func newSite(t *testing.T, srv *server.Server, options ...bearer.Option) *site {
	i, network := newIssuer(t), wiretest.NewNetwork(t)
	defaults := []bearer.Option{bearer.WithVerifier(i.verifier()), bearer.WithLogger(slog.New(slog.NewTextHandler(t.Output(), nil)))}
	resource := must(bearer.New(resourceURL, issuerURL, append(defaults, options...)...))
	handler := streamable.NewHandler(srv, streamable.WithAllowedOrigins(appOrigin))
	t.Cleanup(func() { must(0, handler.Shutdown(context.Background())) })
	mux := http.NewServeMux()
	mux.Handle("/mcp", resource.Protect(handler))
	mux.Handle("/sse", resource.Protect(httpsse.NewHandler(srv)))
	resource.RegisterMetadata(mux)
	network.Serve(mux)
	return &site{i, t, network.Client()}
}

// open sends a request with headers given as names and values, and leaves the body unread.
func (s *site) open(method, path, token, body string, headers ...string) reply {
	req := must(http.NewRequest(method, "http://localhost"+path, strings.NewReader(body)))
	req.Header.Set("Content-Type", "application/json")
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Add(headers[i], headers[i+1])
	}
	resp := must(s.http.Do(req)) //nolint:bodyclose // the cleanup does
	s.t.Cleanup(func() { resp.Body.Close() })
	return reply{resp, s.t}
}

func (s *site) post(token, body string, headers ...string) reply {
	return s.open(http.MethodPost, "/mcp", token, body, headers...)
}

// modern sends a request without a session. Params end with a comma.
func (s *site) modern(token, method, name, params string) reply {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s"_meta":{%q:%q,%q:{"elicitation":{}}}}}`,
		method, params, protocol.MetaProtocolVersion, protocol.V20260728, protocol.MetaClientCapabilities)
	return s.post(token, body, "MCP-Protocol-Version", string(protocol.V20260728), "Mcp-Method", method, "Mcp-Name", name)
}

func (s *site) call(token, tool string) reply {
	return s.modern(token, "tools/call", tool, fmt.Sprintf(`"name":%q,`, tool))
}

func initialize(revision protocol.Revision) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":%q,"capabilities":{},"clientInfo":{"name":"c","version":"1"}}}`, revision)
}

func toolCall(tool string) string {
	return `{"jsonrpc":"2.0","id":"` + tool + `","method":"tools/call","params":{"name":"` + tool + `"}}`
}

// session returns the header that names a new session.
func (s *site) session(token string, revision protocol.Revision) []string {
	return []string{"Mcp-Session-Id", s.post(token, initialize(revision)).is(http.StatusOK, "serverInfo").Header.Get("Mcp-Session-Id")}
}

type reply struct {
	*http.Response
	t *testing.T
}

func (r reply) text() string { return string(must(io.ReadAll(r.Body))) }

// is reads the whole body, which must hold a text.
func (r reply) is(status int, text string) reply {
	r.t.Helper()
	if body := r.text(); r.StatusCode != status || !strings.Contains(body, text) {
		r.t.Errorf("got %d %s\nwant %d with %q", r.StatusCode, body, status, text)
	}
	return r
}

func (r reply) has(header, value string) reply {
	r.t.Helper()
	if got := strings.Join(r.Header.Values(header), " | "); got != value {
		r.t.Errorf("%s is %s\nwant %s", header, got, value)
	}
	return r
}
