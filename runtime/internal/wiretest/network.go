package wiretest

import (
	"context"
	"net"
	"net/http"
	"sync"
	"testing"
)

// A Network is a [net.Listener] in memory. Its clients reach it whatever address
// they dial, and open no socket of the system's.
type Network struct {
	// Address is where the server sees requests arrive. It starts as loopback.
	Address net.Addr

	t        testing.TB
	arrivals chan net.Conn
	closed   chan struct{}
	closing  sync.Once

	mu      sync.Mutex
	sockets []*socket
}

// NewNetwork returns a network that is closed and cut when the test ends.
func NewNetwork(t testing.TB) *Network {
	n := &Network{Address: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 80}, t: t, arrivals: make(chan net.Conn), closed: make(chan struct{})}
	t.Cleanup(func() {
		n.Close()
		n.Cut()
	})
	return n
}

// Serve serves HTTP/1.1 and unencrypted HTTP/2 until the test ends.
func (n *Network) Serve(handler http.Handler) *http.Server {
	server := &http.Server{Handler: handler, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(n) }() // it fails only when closed
	n.t.Cleanup(func() { server.Close() })
	return server
}

// Client returns a new HTTP/1.1 client. Give it URLs like http://localhost/mcp.
func (n *Network) Client() *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: n.Dial}}
}

// HTTP2Client is [Network.Client] for unencrypted HTTP/2.
func (n *Network) HTTP2Client() *http.Client {
	protocols := new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Client{Transport: &http.Transport{DialContext: n.Dial, Protocols: protocols}}
}

// Dial waits for the listener to accept a connection.
func (n *Network) Dial(ctx context.Context, _, _ string) (net.Conn, error) {
	there, back := newFlow(), newFlow()
	near, far := &socket{back, there, n.Address}, &socket{there, back, n.Address}
	n.mu.Lock()
	n.sockets = append(n.sockets, near, far)
	n.mu.Unlock()
	select {
	case n.arrivals <- far:
		return near, nil
	case <-n.closed:
		return nil, &net.OpError{Op: "dial", Net: "memory", Err: net.ErrClosed}
	case <-ctx.Done():
		return nil, &net.OpError{Op: "dial", Net: "memory", Err: ctx.Err()}
	}
}

// Cut breaks all connections so far, and leaves the listener open.
func (n *Network) Cut() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, s := range n.sockets {
		s.Close()
	}
	n.sockets = nil
}

// Accept implements [net.Listener].
func (n *Network) Accept() (net.Conn, error) {
	select {
	case conn := <-n.arrivals:
		return conn, nil
	case <-n.closed:
		return nil, net.ErrClosed
	}
}

// Addr implements [net.Listener].
func (n *Network) Addr() net.Addr { return n.Address }

// Close refuses new connections, and leaves those that are open.
func (n *Network) Close() error {
	n.closing.Do(func() { close(n.closed) })
	return nil
}
