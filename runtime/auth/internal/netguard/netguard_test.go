package netguard

import (
	"errors"
	"net"
	"net/http"
	"testing"
)

func TestOnlyPublicAddressesAndPermittedLoopbackMayBeDialled(t *testing.T) {
	type verdict struct{ usually, withLoopback bool }
	for want, addresses := range map[verdict][]string{
		{true, true}:  {"203.0.113.7:443", "[2001:db8::1]:443", "[64:ff9b::cb00:7107]:443"},
		{false, true}: {"127.0.0.1:443", "127.9.9.9:80", "[::1]:443", "[::ffff:127.0.0.1]:443"},
		{false, false}: {
			"10.1.2.3:443", "172.16.0.1:443", "192.168.0.1:443", "169.254.1.1:80", "100.64.0.1:443", "0.0.0.0:443", "224.0.0.1:443",
			"[::]:443", "[fd00::1]:443", "[fe80::1%eth0]:443", "[::ffff:10.1.2.3]:443", "[64:ff9b::7f00:1]:443", "no address",
		},
	} {
		for _, address := range addresses {
			passes := func(p Policy) bool { return !errors.Is(p.checkDialled(address), ErrPrivate) }
			if got := (verdict{passes(Policy{}), passes(Policy{Loopback: true})}); got != want {
				t.Errorf("%s: got %+v, want %+v", address, got, want)
			}
		}
	}
}

func TestTheDefaultDialerRefusesBeforeItConnects(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	dial := func(p Policy) (net.Conn, error) {
		return New(new(http.Transport), p).guarded.DialContext(t.Context(), "tcp", listener.Addr().String())
	}
	if _, err := dial(Policy{}); !errors.Is(err, ErrPrivate) {
		t.Fatalf("got %v, want %v", err, ErrPrivate)
	}
	permitted, err := dial(Policy{Loopback: true})
	if err != nil {
		t.Fatal(err)
	}
	defer permitted.Close()
	first, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer first.Close()
	if first.RemoteAddr().String() != permitted.LocalAddr().String() {
		t.Error("the refused dial has reached the listener")
	}
}
