package oauth_test

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/mcpmill/mcpmill/runtime/auth/oauth"
)

func TestBadConfigurationIsNamed(t *testing.T) {
	user := oauth.Loopback("", func(string) error { return nil })
	refused := func(want, serverURL string, grant oauth.Grant, options ...oauth.Option) {
		t.Helper()
		_, err := oauth.NewTransport(serverURL, grant, options...)
		fails(t, err, want)
	}
	refused("server's URL", "mcp.example", user)
	refused("no grant", endpoint, oauth.Grant{})
	refused("redirect URL", endpoint, oauth.AuthorizationCode("http://app.example/", nil))
	refused("a function", endpoint, oauth.AuthorizationCode(callback, nil))
	refused("redirect URL", endpoint, oauth.Loopback("http://0.0.0.0:1/", nil))
	refused("a secret or a key", endpoint, oauth.ClientCredentials(oauth.Client{ID: "app"}))
	refused("identity provider", endpoint, oauth.EnterpriseManaged(oauth.IdentityProvider{}))
	refused("a function", endpoint, oauth.WorkloadIdentity(nil))
	app := oauth.Client{ID: "app", Secret: mark}
	refused("needs WithIssuer", endpoint, oauth.ClientCredentials(app))
	refused("needs WithIssuer", endpoint, user, oauth.WithClient(app))
	refused("needs WithIssuer", endpoint, oauth.WorkloadIdentity(func(context.Context, string) (string, error) { return mark, nil }))
	refused("no query", endpoint, user, oauth.WithIssuer(issuer+"?tenant=1"))
	refused("redirect URL", endpoint, oauth.AuthorizationCode("app://callback", nil))
	refused("no ID", endpoint, user, oauth.WithClient(oauth.Client{}))
	refused("have a path", endpoint, user, oauth.WithClientMetadataURL("https://app.example/"))
	refused("HTTPS", endpoint, user, oauth.WithIssuer("http://auth.example"))
}

func TestChallengesAreReadInAnySpelling(t *testing.T) {
	for _, header := range []string{
		`Bearer scope="a b", resource_metadata="https://mcp.example/doc"`,
		`bearer Scope = "a b",RESOURCE_METADATA=https://mcp.example/doc`,
		`Negotiate abc==, Basic realm="x, Bearer scope=\"c\"", Bearer realm="", scope="a \b", scope="d", resource_metadata="https://mcp.example/doc"`,
		`DPoP algs="ES256", resource_metadata="https://mcp.example/doc", Bearer scope="a b"`,
	} {
		inWorld(t, func(w *world) {
			w.set("mcp.example/doc", resourceOf(issuer))
			w.set(resourcePage, nil)
			w.set("mcp.example/mcp", challenging(http.StatusUnauthorized, header))
			fails(w, w.call(w.transport()), "refuses a new token too")
			equal(w, w.prompts[0].Get("scope"), "a b")
		})
	}
}

func TestKeysOfEachKindSignAssertionsAndProofs(t *testing.T) {
	_, edKey, edErr := ed25519.GenerateKey(rand.Reader)
	ecKey, ecErr := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	rsaKey, rsaErr := rsa.GenerateKey(rand.Reader, 2048)
	ok(t, errors.Join(edErr, ecErr, rsaErr))
	for algorithm, signer := range map[jose.SignatureAlgorithm]crypto.Signer{jose.EdDSA: edKey, jose.ES384: ecKey, jose.PS256: rsaKey} {
		inWorld(t, func(w *world) {
			accepted := []jose.SignatureAlgorithm{algorithm}
			w.set(issuerPage, metadata(issuer, object{"token_endpoint_auth_signing_alg_values_supported": accepted, "dpop_signing_alg_values_supported": accepted}))
			w.set(tokenPage, func(rw http.ResponseWriter, r *http.Request) {
				w.set(tokenPage, w.issue)
				rw.Header().Set("DPoP-Nonce", "n1")
				answer(http.StatusBadRequest, object{"error": "use_dpop_nonce"})(rw, r)
			})
			ok(w, w.call(w.transportTo(endpoint, oauth.ClientCredentials(oauth.Client{ID: "app", Key: signer, KeyID: "k1"}), oauth.WithDPoP(signer))))
			verify := func(text string) (claims object, keyID string) {
				token, err := jwt.ParseSigned(text, accepted)
				ok(w, err)
				ok(w, token.Claims(signer.Public(), &claims))
				return claims, token.Headers[0].KeyID
			}
			requests := w.seen(tokenPage)
			first, _ := verify(requests[0].Form.Get("client_assertion"))
			second, keyID := verify(requests[1].Form.Get("client_assertion"))
			equal(w, first["jti"] == second["jti"], false)
			equal(w, fmt.Sprint([]any{keyID, second["sub"], second["aud"]}), "[k1 app "+issuer+"]")
			proof, _ := verify(requests[1].Header.Get("DPoP"))
			equal(w, proof["nonce"], "n1")
		})
	}
}

func TestEndlessDemandsForANonceAreGivenUp(t *testing.T) {
	inWorld(t, func(w *world) {
		w.set("mcp.example/mcp", w.protect(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			rw.Header().Set("DPoP-Nonce", rand.Text())
			challenging(http.StatusUnauthorized, `Bearer error="invalid_token", DPoP error="use_dpop_nonce"`)(rw, r)
		})))
		equal(w, codeOf(w.call(w.transport(oauth.WithDPoP(nil)))), "use_dpop_nonce")
		w.granted("authorization_code")
		equal(w, len(w.seen("mcp.example/mcp")), 5)
	})
}

func TestOnlyAnIDJAGIsPassedOnFromTheIdentityProvider(t *testing.T) {
	inWorld(t, func(w *world) {
		w.set("idp.example/.well-known/openid-configuration", metadata("https://idp.example", nil))
		w.set("idp.example/token", answer(http.StatusOK, object{"access_token": mark}))
		fails(w, w.call(w.transportTo(endpoint, oauth.EnterpriseManaged(oauth.IdentityProvider{
			Issuer: "https://idp.example", Assertion: func(context.Context) (string, error) { return mark, nil },
		}))), "did not issue an ID-JAG")
		w.granted("")
	})
}

func visit(target string) (status int, err error) {
	resp, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get(target)
	if err != nil {
		return 0, err
	}
	return resp.StatusCode, resp.Body.Close()
}

func TestLoopbackWaitsForItsOwnRedirect(t *testing.T) {
	w := newWorld(t)
	visited := make(chan string, 2)
	auth := w.transportTo(endpoint, oauth.Loopback("", func(authorizationURL string) error {
		sent, _ := url.Parse(authorizationURL) // authorize reports a bad one
		back, err := w.authorize(t.Context(), authorizationURL)
		if err != nil {
			return err
		}
		redirectURL := sent.Query().Get("redirect_uri")
		stray, strayErr := visit(redirectURL + "?state=other&error=access_denied")
		own, ownErr := visit(redirectURL + "?" + back.Encode())
		visited <- fmt.Sprint(stray, strayErr, own, ownErr)
		return nil
	}))
	ok(t, w.callNeeding(auth, "write"))
	for range 2 {
		equal(t, <-visited, "400 <nil> 200 <nil>")
	}
	equal(t, w.prompts[0].Get("redirect_uri"), w.prompts[1].Get("redirect_uri"))
	equal(t, len(w.seen("auth.example/register")), 1)
}

func TestLoopbackReportsABrowserThatDoesNotOpen(t *testing.T) {
	w := newWorld(t)
	fault := errors.New("no browser")
	equal(t, errors.Is(w.call(w.transportTo(endpoint, oauth.Loopback("", func(string) error { return fault }))), fault), true)
}
