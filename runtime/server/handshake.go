package server

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/internal/payload"
)

// A handshake is what a session has settled. It is replaced, never changed.
type handshake struct {
	open                 bool     // requests may pass
	dialect              *dialect // nil until initialize has succeeded
	client, capabilities []byte
}

// provideBasics installs what every server answers, and what its declared
// capabilities promise.
func (s *Server) provideBasics() {
	provide(s, protocol.Initialize, typed(s.initialize))
	provide(s, protocol.ServerDiscover, typed(s.discover))
	provide(s, protocol.Ping, typed(func(context.Context, *Request, *protocol.RequestParams) (*protocol.EmptyResult, error) {
		return &protocol.EmptyResult{}, nil
	}))
	provide(s, protocol.LoggingSetLevel, typed(setLogLevel))
	provide(s, protocol.SubscriptionsListen, typed(s.listen))
	if s.declared.Tools != nil {
		s.provideTools()
	}
	if s.declared.Prompts != nil {
		s.providePrompts()
	}
	if s.declared.Resources != nil {
		s.provideResources()
	}
	if s.declared.Tasks != nil || s.declared.Extensions[protocol.ExtensionTasks] != nil {
		s.provideTasks()
	}
}

func (s *Server) initialize(_ context.Context, req *Request, _ *protocol.InitializeRequestParams) (*protocol.InitializeResult, error) {
	capabilities := s.tasks.declare(req, s.capabilities())
	if req.Session.fleeting {
		capabilities = withoutChanges(capabilities)
	}
	return &protocol.InitializeResult{
		ProtocolVersion: string(req.state.dialect.revision),
		ServerInfo:      s.info,
		Capabilities:    capabilities,
		Instructions:    s.instructions,
	}, nil
}

func (s *Server) discover(_ context.Context, req *Request, _ *protocol.RequestParams) (*protocol.DiscoverResult, error) {
	return &protocol.DiscoverResult{
		SupportedVersions: s.dialects.names(),
		Capabilities:      s.tasks.declare(req, s.capabilities()),
		Instructions:      s.instructions,
		TTLMs:             s.cacheTTL.Milliseconds(),
		CacheScope:        s.cacheScope,
	}, nil
}

// capabilities returns the declared ones, and those that the tables ask of the
// methods that have a handler.
func (s *Server) capabilities() protocol.ServerCapabilities {
	served := map[string]bool{}
	for key := range *s.endpoints.Load() {
		for _, d := range s.dialects.served {
			if row := d.row(key); row != nil && !key.notification {
				top, _, _ := strings.Cut(row.Capability, ".")
				served[top] = true
			}
		}
	}
	all := s.declared
	if served["tools"] {
		all.Tools = cmp.Or(all.Tools, &protocol.ToolsCapability{ListChanged: true})
	}
	if served["prompts"] {
		all.Prompts = cmp.Or(all.Prompts, &protocol.PromptsCapability{ListChanged: true})
	}
	if served["resources"] {
		all.Resources = cmp.Or(all.Resources, &protocol.ResourcesCapability{ListChanged: true, Subscribe: true})
	}
	if served["completions"] && all.Completions == nil {
		all.Completions = json.RawMessage("{}")
	}
	if all.Logging == nil { // any handler can log
		all.Logging = json.RawMessage("{}")
	}
	return all
}

// withoutChanges promises no notifications, for a client that has no way to get them.
func withoutChanges(all protocol.ServerCapabilities) protocol.ServerCapabilities {
	if all.Tools != nil {
		all.Tools = &protocol.ToolsCapability{Extra: all.Tools.Extra}
	}
	if all.Prompts != nil {
		all.Prompts = &protocol.PromptsCapability{Extra: all.Prompts.Extra}
	}
	if all.Resources != nil {
		all.Resources = &protocol.ResourcesCapability{Extra: all.Resources.Extra}
	}
	return all
}

// commit records an initialize that all middleware has let succeed.
func (s *Session) commit(c *call) error {
	if s.stateless || !c.dialect.Handshake {
		return nil
	}
	var told protocol.InitializeResult
	_ = payload.Decode(c.exact, &told) // it has passed the sieve
	settled := &handshake{
		open:    true,
		dialect: cmp.Or(s.server.dialects.named([]byte(told.ProtocolVersion)), c.dialect),
	}
	if err := settled.keepClient(c.params); err != nil {
		return err
	}
	if s.save != nil {
		return s.saveHandshake(c.ctx, settled, told.Capabilities)
	}
	s.handshake.Store(settled)
	s.followLists(settled.dialect, told.Capabilities)
	return nil
}

func (s *Session) markInitialized(c *call) {
	s.mu.Lock()
	opened := *s.handshake.Load()
	opened.open = true
	s.handshake.Store(&opened)
	if !s.isInitialized() {
		close(s.initialized)
	}
	s.mu.Unlock()
	c.handshake = &opened
	c.lower()
}
