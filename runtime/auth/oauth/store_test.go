package oauth_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/mcpmill/mcpmill/runtime/auth/oauth"
)

var key = oauth.Key{Issuer: issuer, Resource: endpoint}

func load(t testing.TB, store oauth.Store, key oauth.Key) (found oauth.Credentials) {
	t.Helper()
	ok(t, store.Update(t.Context(), key, func(c *oauth.Credentials) error { found = *c; return nil }))
	return found
}

func addScope(c *oauth.Credentials) error {
	c.Scopes = append(c.Scopes, "more")
	return nil
}

func eachStore(t *testing.T, test func(t *testing.T, newStore func() oauth.Store)) {
	t.Run("memory", func(t *testing.T) { test(t, oauth.NewMemoryStore) })
	t.Run("file", func(t *testing.T) {
		test(t, func() oauth.Store { return oauth.NewFileStore(filepath.Join(t.TempDir(), "new", "tokens.json")) })
	})
}

func TestStoresKeepKeysApartAndTakeTurns(t *testing.T) {
	eachStore(t, func(t *testing.T, newStore func() oauth.Store) {
		store := newStore()
		ok(t, together(8, func(int) error { return store.Update(t.Context(), key, addScope) }))
		fault := errors.New("fault")
		equal(t, store.Update(t.Context(), key, func(c *oauth.Credentials) error { c.Scopes[0] = "spoilt"; return fault }), fault)
		equal(t, strings.Join(load(t, store, key).Scopes, ""), strings.Repeat("more", 8))
		equal(t, load(t, store, oauth.Key{Issuer: issuer, Resource: "other"}).IsZero(), true)
		equal(t, load(t, store, oauth.Key{Issuer: "other", Resource: endpoint}).IsZero(), true)

		ok(t, store.Update(t.Context(), key, func(c *oauth.Credentials) error {
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			equal(t, errors.Is(store.Update(ctx, key, addScope), context.Canceled), true)
			*c = oauth.Credentials{}
			return nil
		}))
		equal(t, load(t, store, key).IsZero(), true)
	})
}

func TestProcessesTakeTurnsAtAFile(t *testing.T) {
	const variable, processes, updates = "OAUTH_TEST_STORE", 3, 10
	if path := os.Getenv(variable); path != "" {
		for range updates {
			ok(t, oauth.NewFileStore(path).Update(t.Context(), key, addScope))
		}
		return
	}
	path := filepath.Join(t.TempDir(), "tokens.json")
	ok(t, together(processes, func(int) error {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), variable+"="+path, "GORACE=atexit_sleep_ms=0")
		return cmd.Run()
	}))
	equal(t, len(load(t, oauth.NewFileStore(path), key).Scopes), processes*updates)
}

func TestTransportsShareAStoreAndItsRefreshToken(t *testing.T) {
	eachStore(t, func(t *testing.T, newStore func() oauth.Store) {
		inWorld(t, func(w *world) {
			store := newStore()
			var all []*oauth.Transport
			for i := range 4 {
				all = append(all, w.transport(oauth.WithStore(store)))
				ok(w, w.call(all[i]))
			}
			w.granted("authorization_code")
			time.Sleep(time.Hour)
			ok(w, together(len(all), func(i int) error { return w.call(all[i]) }))
			w.granted("authorization_code refresh_token")
			for _, auth := range all {
				ok(w, w.callNeeding(auth, "write"))
			}
			time.Sleep(time.Hour)
			ok(w, w.callNeeding(w.transport(oauth.WithStore(store)), "write"))
			w.granted("authorization_code refresh_token authorization_code refresh_token")
			equal(w, len(w.seen("auth.example/register")), 1)
		})
	})
}

func TestStoredTokensServeOnlyTheirClientAndKey(t *testing.T) {
	inWorld(t, func(w *world) {
		store, app := oauth.WithStore(oauth.NewMemoryStore()), oauth.Client{ID: "app", Secret: mark}
		for i, auth := range []*oauth.Transport{
			w.transport(store, oauth.WithDPoP(nil)),
			w.transport(store, oauth.WithDPoP(nil)),
			w.transport(store),
			w.transport(store, oauth.WithClient(app), oauth.WithIssuer(issuer)),
			w.transportTo(endpoint, oauth.ClientCredentials(app), store, oauth.WithIssuer(issuer)),
		} {
			ok(w, w.call(auth))
			equal(w, len(w.seen(tokenPage)), i+1)
		}
	})
}

// A fullStore can be read, and not written.
type fullStore struct{}

func (fullStore) Update(_ context.Context, _ oauth.Key, change func(*oauth.Credentials) error) error {
	var c oauth.Credentials
	if err := change(&c); err != nil {
		return err
	}
	return fmt.Errorf("no room for %s", c.RefreshToken)
}

func TestTokensThatCannotBeStoredStillWork(t *testing.T) {
	inWorld(t, func(w *world) {
		auth := w.transport(oauth.WithStore(fullStore{}))
		for range 3 {
			ok(w, w.call(auth))
			time.Sleep(time.Hour)
		}
		w.granted("authorization_code refresh_token refresh_token")
		equal(w, strings.Count(w.log.String(), "no room for [redacted]"), 3)
	})
}

func TestAFileOfVersion1OpensAndBecomesOwnerOnly(t *testing.T) {
	dir := t.TempDir()
	ok(t, os.CopyFS(dir, os.DirFS("testdata")))
	store := oauth.NewFileStore(filepath.Join(dir, "store-v1.json"))
	want := oauth.Credentials{
		Grant: "authorization_code", ClientID: "client", ClientSecret: "secret", ClientExpiry: time.Date(2031, 1, 1, 0, 0, 0, 0, time.UTC),
		AuthMethod: "client_secret_basic", RedirectURL: "http://127.0.0.1:8976/callback", AccessToken: "access", RefreshToken: "refresh",
		Expiry: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), Scopes: []string{"read", "write"}, KeyThumbprint: "thumbprint",
	}
	for range 2 { // as it was, and as it is written back
		equal(t, cmp.Diff(want, load(t, store, key)), "")
	}
	files, err := os.ReadDir(dir)
	ok(t, err)
	equal(t, len(files), 2) // with the lock
	for _, file := range files {
		info, err := file.Info()
		ok(t, err)
		if runtime.GOOS != "windows" {
			equal(t, info.Mode().Perm(), 0o600)
		}
	}
}

func TestAFileThatIsNotUnderstoodIsLeftAlone(t *testing.T) {
	for content, want := range map[string]string{
		`{"version":2,"entries":"of another shape"}`:                   "has version 2",
		`{"version":1,"entries":[{"credentials":{"access_token":"hush`: "corrupt",
		`{"version":1,"entries":[{"credentials":{"expiry":"hush"}}]}`:  "corrupt",
		`{"version":1,"name":"another program's"}`:                     "corrupt",
		`{}`: "corrupt",
	} {
		inWorld(t, func(w *world) {
			path := filepath.Join(w.TempDir(), "tokens.json")
			ok(w, os.WriteFile(path, []byte(content), 0o600))
			err := w.call(w.transport(oauth.WithStore(oauth.NewFileStore(path))))
			fails(w, err, want)
			fails(w, err, path)
			equal(w, strings.Contains(err.Error(), mark), false)
			after, err := os.ReadFile(path)
			ok(w, err)
			equal(w, string(after), content)
			equal(w, len(w.prompts), 0)
		})
	}
}
