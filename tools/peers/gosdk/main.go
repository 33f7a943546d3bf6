// Gosdk is the official Go SDK as a peer for the tests of runtime/internal/interop.
// It is a module of its own, so that the SDK stays out of mcpmill's.
//
//	gosdk server sessions|stateless    print a URL and serve it
//	gosdk client REVISION|auto URL     check the server, and print the revision used
package main

import (
	"log"
	"os"
)

const note = "note://today"

func main() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 2 && args[0] == "server":
		err = serve(args[1] == "stateless")
	case len(args) == 3 && args[0] == "client":
		err = check(args[1], args[2])
	default:
		log.Fatal("usage: gosdk server sessions|stateless, or gosdk client REVISION|auto URL")
	}
	if err != nil {
		log.Fatal(err)
	}
}
