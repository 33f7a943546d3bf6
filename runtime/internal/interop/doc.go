// Package interop has only tests: of our server and client against other
// implementations, over stdio. "make peers" installs those into tools/peers.
package interop
