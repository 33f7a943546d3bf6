package bridge

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/server"
)

// rootsState is for an upstream that keeps roots with the connection, and a client
// that gives them anew with each request and never says that they have changed.
// Such a connection has one set of roots for good.
type rootsState struct {
	roots       json.RawMessage
	rootsMissed bool // the upstream asked, and has not been told
	rootsTold   chan struct{}
}

// rootsFor asks the client for its roots before a call, if the upstream is known
// to want them. They then choose the connection.
func (b *Bridge) rootsFor(ctx context.Context, req *server.Request, v *visitor) (json.RawMessage, error) {
	b.pool.mu.Lock()
	wanted := slices.ContainsFunc(b.pool.conns, func(c *conn) bool { return c.owner == v.owner && (c.roots != nil || c.rootsMissed) })
	b.pool.mu.Unlock()
	if !wanted || v.capabilities.Roots == nil {
		return nil, nil
	}
	answer, err := server.Ask(req, "roots", protocol.RootsList, nil).Answer(ctx)
	if err != nil {
		return nil, err
	}
	return json.Marshal(protocol.ListRootsResult{Roots: answer.Roots})
}

// askForRoots answers the upstream with the connection's roots, which the first
// answer sets.
func (c *conn) askForRoots(ctx context.Context, params json.RawMessage) (json.RawMessage, error) {
	roots := c.settleRoots(nil)
	if roots == nil {
		answer, err := c.askAnyCall(ctx, protocol.RootsList.Name(), params)
		if err != nil {
			return nil, err
		}
		var listed protocol.ListRootsResult
		if err := protocol.Unmarshal(answer, &listed); err != nil {
			return nil, err
		}
		if answer, err = json.Marshal(protocol.ListRootsResult{Roots: listed.Roots}); err != nil {
			return nil, err
		}
		roots = c.settleRoots(answer)
	}
	signal(c.rootsTold)
	return roots, nil
}

// settleRoots returns the roots to tell the upstream, or nil if there are none yet.
func (c *conn) settleRoots(offered json.RawMessage) json.RawMessage {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	if c.roots == nil {
		c.roots = offered
	}
	c.rootsMissed = c.roots == nil
	return c.roots
}

// offerRoots makes an upstream ask again that asked in vain, as many do right
// after the handshake, and gives it a moment to do so before the call.
func (c *conn) offerRoots(k *call) {
	c.pool.mu.Lock()
	missed := c.rootsMissed && k.roots != nil
	c.rootsMissed = c.rootsMissed && !missed
	c.pool.mu.Unlock()
	if !missed || c.client.RootsChanged(k.ctx) != nil {
		return
	}
	select {
	case <-c.rootsTold:
		_ = c.client.Ping(k.ctx) // lets the answer go first; the call reports any failure
	case <-time.After(patience):
	case <-k.ctx.Done():
	}
}
