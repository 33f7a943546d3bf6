// Package httpsse is the HTTP+SSE transport of 2024-11-05, for servers and clients.
// The client holds one event stream open for all that the server sends, and posts
// its own messages to a URL that the stream names.
//
// The protocol has replaced it with Streamable HTTP. Serve it only for clients that
// know nothing else. A client needs it only to skip the detection that package
// streamable does by itself.
package httpsse
