package oauth_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"

	"github.com/mcpmill/mcpmill/runtime/auth/oauth"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport/streamable"
)

// A command line tool signs its user in once, and finds the token again on its next run.
func Example() {
	site := protectedSite()
	defer site.Close()
	dir, err := os.MkdirTemp("", "example") // a real tool uses os.UserConfigDir
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)

	openBrowser := func(url string) error {
		fmt.Println("signing in")
		_, err := visit(url)
		return err
	}
	run := func() error {
		store := oauth.NewFileStore(filepath.Join(dir, "credentials.json"))
		auth, err := oauth.NewTransport(site.URL, oauth.Loopback("", openBrowser), oauth.WithStore(store))
		if err != nil {
			return err
		}
		defer auth.Close()
		c, err := client.Connect(context.Background(), streamable.URL(site.URL, streamable.WithHTTPClient(auth.Client())))
		if err != nil {
			return err
		}
		fmt.Println("connected to", c.Server().Info.Name)
		return c.Close()
	}
	for range 2 {
		if err := run(); err != nil {
			fmt.Println(err)
		}
	}
	// Output:
	// signing in
	// connected to desk
	// connected to desk
}

// protectedSite is an MCP server, with an authorization server that lets anyone in.
func protectedSite() *httptest.Server {
	mux, mcp := http.NewServeMux(), streamable.NewHandler(server.New("desk", "1.0.0"))
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer token" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		mcp.ServeHTTP(w, r)
	})
	mux.Handle("/register", answer(http.StatusCreated, object{"client_id": "tool"}))
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		back := url.Values{"code": {"code"}, "state": {r.FormValue("state")}}
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+back.Encode(), http.StatusFound)
	})
	mux.Handle("/token", answer(http.StatusOK, object{"access_token": "token"}))
	return httptest.NewServer(mux)
}
