// Package oauth signs a client in to a protected MCP server.
//
// A [Transport] is a [net/http.RoundTripper] for one server. It does nothing until
// the server answers 401 or 403. Then it finds the authorization server, registers
// if it has to, gets a token by its [Grant], and sends the request again. From there
// on it refreshes the token, and asks for more scopes when the server demands them.
//
//	auth, err := oauth.NewTransport(endpoint, oauth.Loopback("", openBrowser))
//	...
//	defer auth.Close()
//	c, err := client.Connect(ctx, streamable.URL(endpoint, streamable.WithHTTPClient(auth.Client())))
//
// # Safety
//
// Tokens go to the server's origin alone, and never into errors or logs. Every URL
// must use HTTPS unless it is on loopback. A URL that the server names may not lead
// to a private address; see [WithPrivateNetworks]. Discovery as a whole, and each
// other request to an authorization server, is limited to 30 seconds, and each reply
// to 512 KiB.
package oauth
