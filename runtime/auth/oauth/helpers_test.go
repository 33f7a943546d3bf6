package oauth_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmill/mcpmill/runtime/auth/oauth"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
)

const (
	endpoint     = "https://mcp.example/mcp"
	issuer       = "https://auth.example"
	callback     = "https://app.example/callback"
	resourcePage = "mcp.example/.well-known/oauth-protected-resource/mcp"
	issuerPage   = "auth.example/.well-known/oauth-authorization-server"
	tokenPage    = "auth.example/token"
	// mark is in every secret.
	mark = "hush"
)

type object = map[string]any

// A world is a protected server and its authorization server, on a network in memory.
// Every host leads there, and no socket is opened.
type world struct {
	*testing.T
	network *wiretest.Network
	log     strings.Builder // read it when all is quiet
	logger  *slog.Logger

	mu        sync.Mutex
	pages     map[string]http.HandlerFunc // by host and path
	addresses map[string]string           // that hosts seem to have, if not a public one
	visits    []*http.Request
	scopes    map[string]string // of each code and token that is good
	serial    int
	prompts   []url.Values
	thinking  time.Duration // how long the user takes
	denial    string        // the error that the user causes
}

func inWorld(t *testing.T, test func(w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(newWorld(t)) })
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, network: wiretest.NewNetwork(t), scopes: map[string]string{}, addresses: map[string]string{}}
	w.logger = slog.New(slog.NewTextHandler(&w.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	w.pages = map[string]http.HandlerFunc{
		"mcp.example/mcp":       w.protect(http.HandlerFunc(echoing)),
		resourcePage:            resourceOf(issuer),
		issuerPage:              metadata(issuer, nil),
		tokenPage:               w.issue,
		"auth.example/register": answer(http.StatusCreated, object{"client_id": "registered", "client_secret": mark + "-client"}),
	}
	w.network.Serve(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm() // a bad form fails the test later
		w.mu.Lock()
		w.visits = append(w.visits, r)
		page := w.pages[r.Host+r.URL.Path]
		w.mu.Unlock()
		if page == nil {
			page = http.NotFound
		}
		page(rw, r)
	}))
	return w
}

func answer(status int, body object) http.HandlerFunc {
	return func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("Content-Type", "application/json")
		rw.WriteHeader(status)
		_ = json.NewEncoder(rw).Encode(body) // the client may have left
	}
}

func echoing(rw http.ResponseWriter, r *http.Request) { _, _ = io.Copy(rw, r.Body) }

func challenging(status int, challenge string) http.HandlerFunc {
	return func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("WWW-Authenticate", challenge)
		rw.WriteHeader(status)
	}
}

func redirecting(to string) http.HandlerFunc {
	return http.RedirectHandler(to, http.StatusTemporaryRedirect).ServeHTTP
}

func resourceOf(issuers ...string) http.HandlerFunc {
	return answer(http.StatusOK, object{"resource": endpoint, "authorization_servers": issuers, "scopes_supported": []string{"read"}})
}

func metadata(issuer string, changes object) http.HandlerFunc {
	document := object{
		"issuer": issuer, "authorization_endpoint": issuer + "/authorize", "token_endpoint": issuer + "/token",
		"registration_endpoint": issuer + "/register", "code_challenge_methods_supported": []string{"S256"},
	}
	for name, value := range changes {
		document[name] = value
	}
	return answer(http.StatusOK, document)
}

// protect demands a good token, with the scope that the URL's query names.
func (w *world) protect(next http.Handler) http.HandlerFunc {
	return func(rw http.ResponseWriter, r *http.Request) {
		_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		w.mu.Lock()
		scopes, good := w.scopes[token]
		w.mu.Unlock()
		switch need := r.URL.Query().Get("need"); {
		case !good:
			challenging(http.StatusUnauthorized, "Bearer")(rw, r)
		case need != "" && !slices.Contains(strings.Fields(scopes), need):
			challenging(http.StatusForbidden, `Bearer error="insufficient_scope", scope=`+need)(rw, r)
		default:
			next.ServeHTTP(rw, r)
		}
	}
}

// issue takes each code and refresh token once.
func (w *world) issue(rw http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	scopes, spent := r.Form.Get("scope"), r.Form.Get("code")+r.Form.Get("refresh_token")
	reply := object{"expires_in": 3600, "token_type": "Bearer"}
	if spent != "" {
		var good bool
		if scopes, good = w.scopes[spent]; !good {
			answer(http.StatusBadRequest, object{"error": "invalid_grant"})(rw, r)
			return
		}
		delete(w.scopes, spent)
		reply["refresh_token"] = w.mint("refresh", scopes)
	}
	if r.Header.Get("DPoP") != "" {
		reply["token_type"] = "DPoP"
	}
	reply["access_token"] = w.mint("access", scopes)
	answer(http.StatusOK, reply)(rw, r)
}

func (w *world) mint(kind, scopes string) string {
	w.serial++
	secret := fmt.Sprint(mark, "/", kind, w.serial)
	w.scopes[secret] = scopes
	return secret
}

func (w *world) revoke(kind string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for secret := range w.scopes {
		if strings.Contains(secret, kind) {
			delete(w.scopes, secret)
		}
	}
}

func (w *world) set(page string, handler http.HandlerFunc) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pages[page] = handler
}

// seen returns the requests whose host and path start with a prefix.
func (w *world) seen(prefix string) []*http.Request {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.visits), func(r *http.Request) bool { return !strings.HasPrefix(r.Host+r.URL.Path, prefix) })
}

// granted checks the grant types of the token requests so far.
func (w *world) granted(want string) {
	w.Helper()
	var kinds []string
	for _, r := range w.seen(tokenPage) {
		kinds = append(kinds, r.Form.Get("grant_type"))
		equal(w, r.Form.Get("resource"), endpoint)
	}
	equal(w, strings.Join(kinds, " "), want)
}

func (w *world) authorize(ctx context.Context, authorizationURL string) (url.Values, error) {
	u, err := url.Parse(authorizationURL)
	if err != nil {
		return nil, err
	}
	asked := u.Query()
	w.mu.Lock()
	w.prompts = append(w.prompts, asked)
	back := url.Values{"state": asked["state"], "code": {w.mint("code", asked.Get("scope"))}}
	if w.denial != "" {
		back.Set("error", w.denial)
	}
	thinking := w.thinking
	w.mu.Unlock()
	select {
	case <-time.After(thinking):
		return back, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (w *world) user() oauth.Grant { return oauth.AuthorizationCode(callback, w.authorize) }

type placedConn struct {
	net.Conn
	address netip.Addr
}

func (c placedConn) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(c.address, 443))
}

func (w *world) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	conn, err := w.network.Dial(ctx, network, address)
	return placedConn{conn, netip.MustParseAddr(cmp.Or(w.addresses[host], "203.0.113.1"))}, err
}

func (w *world) transportTo(serverURL string, grant oauth.Grant, options ...oauth.Option) *oauth.Transport {
	w.Helper()
	base := &http.Transport{DialContext: w.dial, DialTLSContext: w.dial}
	auth, err := oauth.NewTransport(serverURL, grant, append([]oauth.Option{oauth.WithBaseTransport(base), oauth.WithLogger(w.logger)}, options...)...)
	ok(w, err)
	w.Cleanup(func() { auth.Close() })
	return auth
}

func (w *world) transport(options ...oauth.Option) *oauth.Transport {
	return w.transportTo(endpoint, w.user(), options...)
}

// post sends a body that cannot be read twice, and expects it back.
func post(ctx context.Context, auth *oauth.Transport, target string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target, io.MultiReader(strings.NewReader("ping")))
	if err != nil {
		return err
	}
	resp, err := auth.Client().Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if body, err := io.ReadAll(resp.Body); err != nil || string(body) != "ping" {
		return errors.Join(fmt.Errorf("status %d with %q", resp.StatusCode, body), err)
	}
	return nil
}

func (w *world) call(auth *oauth.Transport) error { return post(w.Context(), auth, endpoint) }

func (w *world) callNeeding(auth *oauth.Transport, scope string) error {
	return post(w.Context(), auth, endpoint+"?need="+scope)
}

func together(n int, do func(i int) error) error {
	errs := make([]error, n)
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { errs[i] = do(i) })
	}
	all.Wait()
	return errors.Join(errs...)
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func fails(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

func codeOf(err error) string {
	if failure, ok := errors.AsType[*oauth.Error](err); ok {
		return failure.Code
	}
	return fmt.Sprint("no *oauth.Error: ", err)
}
