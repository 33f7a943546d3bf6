package oauth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"golang.org/x/oauth2"

	"github.com/mcpmill/mcpmill/runtime/auth/internal/netguard"
)

const (
	codeGrant     = "authorization_code"
	pkceMethod    = "S256"
	offlineAccess = "offline_access"
)

// An AuthorizeFunc sends the user to a URL, and returns the query with which the
// authorization server redirected back, be it a success or an error. It need check
// nothing. The context ends when the sign-in is given up, and has no request's values.
type AuthorizeFunc func(ctx context.Context, authorizationURL string) (url.Values, error)

// AuthorizationCode signs a user in, with PKCE, for a program that receives the
// redirect to redirectURL itself. A command line tool wants [Loopback].
//
// The client is that of [WithClient], else that of [WithClientMetadataURL], else it
// registers dynamically.
func AuthorizationCode(redirectURL string, authorize AuthorizeFunc) Grant {
	return Grant{
		kind: codeGrant, needsUser: true,
		configure: func(*config) error {
			if u, err := url.Parse(redirectURL); err != nil || u.Fragment != "" || netguard.CheckSecure(u) != nil {
				return fmt.Errorf("the redirect URL %q must have no fragment, and use HTTPS unless it is on loopback", redirectURL)
			}
			return require(authorize != nil, "a function that sends the user to the authorization server")
		},
		request: func(ctx context.Context, in *signIn) (form, error) { return in.askUser(ctx, redirectURL, authorize) },
	}
}

func (in *signIn) askUser(ctx context.Context, redirectURL string, authorize AuthorizeFunc) (form, error) {
	if !slices.Contains(in.server.ChallengeMethods, pkceMethod) {
		return nil, fmt.Errorf("the issuer %q does not support PKCE with %s", in.server.Issuer, pkceMethod)
	}
	if err := in.checkEndpoint("authorization endpoint", in.server.AuthorizationEndpoint); err != nil {
		return nil, err
	}
	if err := in.identify(ctx, redirectURL); err != nil {
		return nil, err
	}
	state, verifier := rand.Text(), oauth2.GenerateVerifier()
	query, err := authorize.await(ctx, in.authorizationURL(redirectURL, state, verifier))
	if err != nil {
		return nil, fmt.Errorf("waiting for the user to sign in: %w", err)
	}
	if err := in.server.checkRedirect(query, state); err != nil {
		return nil, err
	}
	return form{"grant_type": codeGrant, "code": query.Get("code"), "code_verifier": verifier, "redirect_uri": redirectURL}, nil
}

func (in *signIn) authorizationURL(redirectURL, state, verifier string) string {
	config := oauth2.Config{
		ClientID: in.identity.ClientID, RedirectURL: redirectURL, Scopes: in.scopes,
		Endpoint: oauth2.Endpoint{AuthURL: in.server.AuthorizationEndpoint},
	}
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam("resource", in.server.resource)}
	// Alone, it would take the place of the server's default scopes.
	if len(in.scopes) > 0 && slices.Contains(in.server.Scopes, offlineAccess) {
		config.Scopes = union(in.scopes, []string{offlineAccess})
	}
	if slices.Contains(config.Scopes, offlineAccess) {
		options = append(options, oauth2.SetAuthURLParam("prompt", "consent")) // or OpenID Connect ignores it
	}
	if in.dpop != nil {
		options = append(options, oauth2.SetAuthURLParam("dpop_jkt", in.dpop.thumbprint))
	}
	return config.AuthCodeURL(state, options...)
}

// await does not wait for a function that is stuck, as on a terminal, once ctx ends.
func (f AuthorizeFunc) await(ctx context.Context, authorizationURL string) (url.Values, error) {
	var query url.Values
	done := make(chan error, 1)
	go func() {
		var err error
		query, err = f(ctx, authorizationURL)
		done <- err
	}()
	select {
	case err := <-done:
		return query, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// checkRedirect believes an error, too, only from the right issuer (RFC 9207).
func (a *authority) checkRedirect(query url.Values, state string) error {
	switch {
	case !slices.Equal(query["state"], []string{state}):
		return errors.New("the redirect has the state of another sign-in")
	case !query.Has("iss") && a.SendsIssuer:
		return fmt.Errorf("the redirect names no issuer, though those of %q do", a.Issuer)
	case query.Has("iss") && !slices.Equal(query["iss"], []string{a.Issuer}):
		return fmt.Errorf("the redirect names the issuer %q, not %q", query.Get("iss"), a.Issuer)
	case query.Has("error"):
		return fmt.Errorf("the sign-in was refused: %w", newRefusal(0, query.Get("error"), query.Get("error_description"), query["code"]))
	case query.Get("code") == "":
		return errors.New("the redirect has no code")
	}
	return nil
}
