// Package interop has only tests: of our server and client against other
// implementations, over stdio and HTTP. "make peers" installs those into tools/peers.
package interop
