package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/server"
)

// keptSession returns the session of a peer, which has no request in flight.
func (r *rig) keptSession() (p *rigPeer, session *server.Session) {
	r.tool("keep", func(_ context.Context, req *server.Request) (string, error) {
		session = req.Session
		return "", nil
	})
	p = r.peer(takesAll)
	p.result("tools/call", `{"name":"keep"}`)
	return p, session
}

func TestASessionReachesItsClientOnlyAfterAHandshake(t *testing.T) {
	rigs(t, func(r *rig) {
		p, session := r.keptSession()
		err := server.Notify(r.Context(), session, protocol.NewNotification[json.RawMessage]("example/news"), new(json.RawMessage(`{"n":1}`)))
		if !r.revision.Traits().Handshake {
			r.contains(err, "through its requests")
			p.ExpectNothing()
			return
		}
		r.ok(err)
		p.Expect(`{"jsonrpc":"2.0","method":"example/news","params":{"n":1}}`)
		go func() {
			p.Sendf(`{"jsonrpc":"2.0","id":%s,"result":{"roots":null}}`, p.Receive().Get("id"))
		}()
		result, err := server.Call(r.Context(), session, protocol.RootsList, nil)
		r.ok(err)
		r.same(len(result.Roots), "0")
	})
}

func TestAServerSendsNothingThatItsRevisionDeniesIt(t *testing.T) {
	rigs(t, func(r *rig) {
		r.tool("wrong", func(ctx context.Context, req *server.Request) (string, error) {
			_, err := server.Call(ctx, req, protocol.Initialize, nil)
			errs := []error{err, server.Notify(ctx, req, protocol.NotificationsInitialized, nil)}
			if !r.revision.Traits().Handshake {
				_, err = server.Call(ctx, req, protocol.RootsList, nil)
				errs = append(errs, err)
			}
			return fmt.Sprint(errs), nil
		})
		result := r.peer(takesAll).result("tools/call", `{"name":"wrong"}`)
		r.contains(result, "cannot send initialize", "cannot send notifications/initialized")
		if !r.revision.Traits().Handshake {
			r.contains(result, "use Ask")
		}
	})
}
