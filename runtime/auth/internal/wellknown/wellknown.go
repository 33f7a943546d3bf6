// Package wellknown reads the URLs that name resources and issuers, and says where
// their metadata is.
package wellknown

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/mcpmill/mcpmill/runtime/auth/internal/netguard"
)

// ResourcePath leads to a resource's metadata, with its own path appended (RFC 9728).
const ResourcePath = "/.well-known/oauth-protected-resource"

// ParseIdentifier parses the URL that names a resource or an issuer.
func ParseIdentifier(what, text string) (*url.URL, error) {
	u, err := netguard.ParseSecure(what, text)
	if err == nil && strings.ContainsAny(text, "?#") {
		return nil, fmt.Errorf("the %s %q must have no query or fragment", what, text)
	}
	return u, err
}

// IssuerMetadata returns where RFC 8414 and OpenID Connect put an issuer's metadata,
// in the order to try.
func IssuerMetadata(issuer *url.URL) []string {
	const oauth, openID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
	origin, tenant := netguard.Origin(issuer), strings.TrimSuffix(issuer.EscapedPath(), "/")
	return slices.Compact([]string{origin + oauth + tenant, origin + openID + tenant, origin + tenant + openID})
}
