package bearer_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/mcpmill/mcpmill/runtime/auth/bearer"
)

const wellKnown = "/.well-known/oauth-protected-resource"

func TestAnyPageReadsTheMetadata(t *testing.T) {
	s := newSite(t, newServer(), append(toolScopes(), bearer.WithOtherIssuers("https://other.example"))...)
	for _, path := range []string{wellKnown + "/mcp", wellKnown} {
		s.open("GET", path, "", "").has("Access-Control-Allow-Origin", "*").has("Content-Type", "application/json").is(200,
			`{"resource":"`+resourceURL+`","authorization_servers":["`+issuerURL+`","https://other.example"],`+
				`"scopes_supported":["read"],"bearer_methods_supported":["header"]}`)
		s.open("OPTIONS", path, "", "").is(204, "").has("Access-Control-Allow-Origin", "*").has("Access-Control-Allow-Headers", "*")
		s.open("POST", path, "", "").is(405, "")
	}
	s.open("GET", wellKnown+"/other", "", "").is(404, "")
}

func TestResourcesShareAMux(t *testing.T) {
	for _, paths := range [][]string{{"/a", "/b/", "/c%20d"}, {"/a", ""}, {"/", "/a"}} {
		mux := http.NewServeMux()
		mux.Handle("/", http.NotFoundHandler())
		for _, path := range paths {
			must(bearer.New("https://mcp.example"+path, issuerURL)).RegisterMetadata(mux)
		}
		for _, path := range paths {
			got, at := httptest.NewRecorder(), wellKnown
			if path != "/" {
				at += path
			}
			if mux.ServeHTTP(got, httptest.NewRequest(http.MethodGet, at, nil)); !strings.Contains(got.Body.String(), `"https://mcp.example`+path+`"`) {
				t.Errorf("among %q, %s is %d %s", paths, at, got.Code, got.Body)
			}
		}
	}
}

func TestBadSettingsAreRefusedWithTheirCause(t *testing.T) {
	failure := func(_ any, err error) error { return err }
	for cause, err := range map[string]error{
		"resource must be a URL":     failure(bearer.New("/mcp", issuerURL)),
		"no query or fragment":       failure(bearer.New(resourceURL+"#x", issuerURL)),
		`"http://id.example" must`:   failure(bearer.New(resourceURL, "http://id.example")),
		`"a b" is not a scope`:       failure(bearer.New(resourceURL, issuerURL, bearer.WithToolScopes("t", "a b"))),
		"offline_access":             failure(bearer.New(resourceURL, issuerURL, bearer.WithScopes("offline_access"))),
		"several issuers":            failure(bearer.New(resourceURL, issuerURL, bearer.WithOtherIssuers("https://id.example"))),
		"needs the audience":         failure(bearer.NewJWTVerifier(issuerURL, "")),
		`"HS256" is not one of`:      failure(bearer.NewJWTVerifier(issuerURL, resourceURL, bearer.WithAlgorithms("HS256"))),
		"at least one algorithm":     failure(bearer.NewJWTVerifier(issuerURL, resourceURL, bearer.WithAlgorithms())),
		`"http://keys.example" must`: failure(bearer.NewJWTVerifier(issuerURL, resourceURL, bearer.WithEndpoint("http://keys.example"))),
		"client id and a secret":     failure(bearer.NewIntrospectionVerifier(issuerURL, resourceURL, "id", "")),
		"takes no algorithms":        failure(bearer.NewIntrospectionVerifier(issuerURL, resourceURL, "id", "s", bearer.WithAlgorithms("ES256"))),
	} {
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %q", err, cause)
		}
	}
}
