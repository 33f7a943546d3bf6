package oauth

import (
	"bytes"
	"cmp"
	"context"
	"crypto"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/mcpmill/mcpmill/runtime/auth/internal/netguard"
)

// The ways in which a client authenticates at a token endpoint.
const (
	authNone  = "none"
	authBasic = "client_secret_basic"
	authPost  = "client_secret_post"
)

// A Client is an OAuth client that was registered beforehand. It has a secret, a key,
// or neither if it is a public client. Printing or logging it shows only its ID.
type Client struct {
	ID     string
	Secret string
	// Key signs the JWTs by which the client authenticates (private_key_jwt). It is
	// ECDSA, RSA or Ed25519. KeyID names it to a server that knows several.
	Key   crypto.Signer
	KeyID string
}

// Format prints the ID.
func (c Client) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "oauth.Client(%q)", c.ID) }

// LogValue implements [slog.LogValuer].
func (c Client) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(c)) }

func (c Client) check() error {
	if c.Key == nil {
		return nil
	}
	if c.Secret != "" {
		return errors.New("the client has both a secret and a key")
	}
	_, err := signingKey(c.Key, nil)
	return err
}

// fixedClient returns who the client is, unless it has to register to be anyone.
func (t *Transport) fixedClient(server *authority) (Client, bool) {
	switch {
	case t.client != nil:
		return *t.client, true
	case t.documentURL != "" && server.ReadsClientDocuments:
		return Client{ID: t.documentURL}, true
	}
	return Client{}, t.grant.anonymous
}

// secretMethod returns how to present a secret. RFC 8414 makes Basic the default.
func (a *authority) secretMethod() string {
	if slices.Contains(a.AuthMethods, authPost) && !slices.Contains(a.AuthMethods, authBasic) {
		return authPost
	}
	return authBasic
}

// A signIn is one run of a grant.
type signIn struct {
	*Transport
	server   *authority
	scopes   []string
	identity Credentials // without tokens
}

// identify settles the client's identity, by registering if it has none that fits.
func (in *signIn) identify(ctx context.Context, redirectURL string) (err error) {
	known := in.identity
	if client, ok := in.fixedClient(in.server); ok {
		in.identity = Credentials{ClientID: client.ID}
	} else if !known.isRegistration() || known.RedirectURL != redirectURL || hasPassed(known.ClientExpiry) {
		if in.identity, err = in.register(ctx, redirectURL); err != nil {
			return fmt.Errorf("registering the client with %q: %w", in.server.Issuer, err)
		}
	}
	return nil
}

// clientMetadata is the request of RFC 7591.
type clientMetadata struct {
	Name            string   `json:"client_name"`
	ApplicationType string   `json:"application_type"`
	RedirectURLs    []string `json:"redirect_uris,omitempty"`
	GrantTypes      []string `json:"grant_types"`
	ResponseTypes   []string `json:"response_types"`
	AuthMethod      string   `json:"token_endpoint_auth_method"`
}

func (in *signIn) metadata(redirectURL string) clientMetadata {
	m := clientMetadata{Name: in.clientName, ApplicationType: "native", GrantTypes: []string{in.grant.kind}, ResponseTypes: []string{}, AuthMethod: authNone}
	if methods := in.server.AuthMethods; len(methods) > 0 && !slices.Contains(methods, authNone) {
		m.AuthMethod = in.server.secretMethod()
	}
	if redirectURL == "" {
		return m
	}
	m.RedirectURLs, m.ResponseTypes = []string{redirectURL}, []string{"code"}
	if types := in.server.GrantTypes; len(types) == 0 || slices.Contains(types, "refresh_token") {
		m.GrantTypes = append(m.GrantTypes, "refresh_token")
	}
	if u, err := url.Parse(redirectURL); err == nil && u.Scheme == "https" && !netguard.IsLoopback(u) {
		m.ApplicationType = "web"
	}
	return m
}

func (in *signIn) register(ctx context.Context, redirectURL string) (Credentials, error) {
	if in.server.RegistrationEndpoint == "" {
		return Credentials{}, errors.New("it has no dynamic registration; register a client there, and configure its ID")
	}
	metadata := in.metadata(redirectURL)
	body, err := json.Marshal(metadata)
	if err != nil {
		return Credentials{}, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, in.server.RegistrationEndpoint, bytes.NewReader(body))
	if err != nil {
		return Credentials{}, err
	}
	req.Header.Set("Content-Type", "application/json")
	r, err := in.fetch(req)
	if err != nil {
		return Credentials{}, err
	}
	c, err := readRegistration(r)
	if c.RedirectURL = redirectURL; c.ClientSecret == "" {
		c.AuthMethod = authNone
	} else if len(in.server.AuthMethods) == 0 {
		c.AuthMethod = cmp.Or(c.AuthMethod, authBasic)
	}
	c.AuthMethod = cmp.Or(c.AuthMethod, metadata.AuthMethod)
	return c, err
}

func readRegistration(r reply) (Credentials, error) {
	var got struct {
		ID          string `json:"client_id"`
		Secret      string `json:"client_secret"`
		Expiry      int64  `json:"client_secret_expires_at"`
		AuthMethod  string `json:"token_endpoint_auth_method"`
		Error       string `json:"error"`
		Description string `json:"error_description"`
	}
	switch err := r.decode(&got); {
	case r.status != http.StatusCreated && r.status != http.StatusOK:
		return Credentials{}, newRefusal(r.status, got.Error, got.Description, secrets{got.Secret})
	case err != nil:
		return Credentials{}, err
	case got.ID == "":
		return Credentials{}, errors.New("the reply has no client_id")
	}
	c := Credentials{ClientID: got.ID, ClientSecret: got.Secret, AuthMethod: got.AuthMethod}
	// JSON has no way to write a later year.
	if expiry := time.Unix(got.Expiry, 0); got.Expiry > 0 && expiry.Year() < 9999 {
		c.ClientExpiry = expiry
	}
	return c, nil
}
