package docs_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/mcpmill/mcpmill/runtime/auth/bearer"
	"github.com/mcpmill/mcpmill/runtime/auth/oauth"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/transport/streamable"
)

const serverURL, issuerURL = "https://notes.example/mcp", "https://id.example"

func Example_introspection() {
	verifier, err := bearer.NewIntrospectionVerifier(issuerURL, serverURL, "notes", os.Getenv("CLIENT_SECRET"))
	if err != nil {
		log.Fatal(err)
	}
	resource, err := bearer.New(serverURL, issuerURL, bearer.WithVerifier(verifier))
	fmt.Println(resource != nil, err)
}

func Example_signIn() {
	ctx := context.Background()
	configDir, err := os.UserConfigDir()
	if err != nil {
		log.Fatal(err)
	}
	show := func(url string) error {
		_, err := fmt.Fprintln(os.Stderr, "Sign in at", url)
		return err
	}
	auth, err := oauth.NewTransport(serverURL, oauth.Loopback("", show),
		oauth.WithStore(oauth.NewFileStore(filepath.Join(configDir, "notes", "tokens.json"))))
	if err != nil {
		log.Fatal(err)
	}
	defer auth.Close()
	c, err := client.Connect(ctx, streamable.URL(serverURL, streamable.WithHTTPClient(auth.Client())))
	if err == nil {
		err = c.Close()
	}
	fmt.Println(err)
}
