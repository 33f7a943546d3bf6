package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/server"
)

// codeForbidden is this server's own: the protocol has no code for a refusal.
const codeForbidden protocol.ErrorCode = 403

// checkAccess is the one access rule. It lists what is allowed, so that another
// spelling of a URI, such as board://%61da, opens nothing.
func checkAccess(who *server.Principal, uri string) error {
	if uri == boardURI("team") || who != nil && uri == boardURI(who.Subject) {
		return nil
	}
	return &protocol.Error{Code: codeForbidden, Message: fmt.Sprintf("No access to %q", uri)}
}

// guard applies the rule to reading and to both ways of subscribing, since even
// the news that a board has changed tells something.
func guard(next server.Handler) server.Handler {
	return func(ctx context.Context, req *server.Request) (json.RawMessage, error) {
		uris, err := resourcesOf(req)
		if err != nil {
			return nil, &protocol.Error{Code: protocol.CodeInvalidParams, Message: "Invalid request parameters"}
		}
		for _, uri := range uris {
			if err := checkAccess(req.Principal(), uri); err != nil {
				return nil, err
			}
		}
		return next(ctx, req)
	}
}

// resourcesOf decodes with the protocol's types, which match keys as the server
// does. A plain struct would take "URI" for "uri", and could be shown a decoy.
func resourcesOf(req *server.Request) ([]string, error) {
	switch req.Method {
	case protocol.ResourcesRead.Name():
		var params protocol.ReadResourceRequestParams
		err := json.Unmarshal(req.Params, &params)
		return []string{params.URI}, err
	case protocol.ResourcesSubscribe.Name():
		var params protocol.SubscribeRequestParams
		err := json.Unmarshal(req.Params, &params)
		return []string{params.URI}, err
	case protocol.SubscriptionsListen.Name():
		var params protocol.SubscriptionsListenRequestParams
		err := json.Unmarshal(req.Params, &params)
		return params.Notifications.ResourceSubscriptions, err
	}
	return nil, nil
}
