package wiretest_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
)

func TestNetworkCarriesBothVersionsOfHTTPInABubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, want := wiretest.NewNetwork(t), bytes.Repeat([]byte("mill"), wiretest.SocketBuffer)
		network.Serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(time.Hour)
			_, _ = w.Write(want)
		}))
		for major, client := range map[int]*http.Client{1: network.Client(), 2: network.HTTP2Client()} {
			response, err := client.Get("http://localhost/")
			if err != nil {
				t.Fatal(err)
			}
			got, err := io.ReadAll(response.Body)
			if response.Body.Close(); err != nil || !bytes.Equal(got, want) || response.ProtoMajor != major {
				t.Errorf("HTTP/%d: got %d bytes over %s, %v", major, len(got), response.Proto, err)
			}
		}
	})
}

func TestSocketsKeepTheirDeadlines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := wiretest.NewNetwork(t)
		go func() { _, _ = network.Accept() }()
		conn, err := network.Dial(t.Context(), "", "")
		if err != nil {
			t.Fatal(err)
		}
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		if n, err := conn.Write(make([]byte, wiretest.SocketBuffer+1)); n != wiretest.SocketBuffer || !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("wrote %d bytes, %v", n, err)
		}
		_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("read: %v", err)
		}
	})
}
