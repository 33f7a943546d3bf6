package interop

import (
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestThePreloadKeepsNodeOnLoopback(t *testing.T) {
	t.Parallel()
	preload := script(t, "loopback.cjs")
	eval := func(t *testing.T, code string) string { return output(t, nil, "node", "-r", preload, "-e", code) }
	fetch := func(t *testing.T, address string) string {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			t.Skipf("this system has no such loopback address: %v", err)
		}
		web := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.NotFoundHandler()}}
		web.Start()
		defer web.Close()
		return eval(t, `fetch("`+web.URL+`").then((r) => r.statusText, (e) => e.cause.message).then(console.log)`)
	}
	t.Run("listening", func(t *testing.T) {
		expectText(t, eval(t, `const s = net.createServer().listen(0, () => { console.log(s.address().address); s.close() })`), `"127.0.0.1"`)
	})
	t.Run("its own host", func(t *testing.T) { expectText(t, fetch(t, "127.0.0.1:0"), "Not Found") })
	t.Run("another host", func(t *testing.T) { expectText(t, fetch(t, "127.0.0.2:0"), "refuses the host 127.0.0.2") })
}
