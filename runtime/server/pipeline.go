package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/mcpmill/mcpmill/internal/rawjson"
	"github.com/mcpmill/mcpmill/internal/sieve"
	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/internal/jsonrpc"
	"github.com/mcpmill/mcpmill/runtime/internal/payload"
)

var errBeforeHandshake = errors.New("the session has not been initialized")

// pipeline is the innermost [Handler]: it gates, validates, calls the endpoint
// and makes its result exact.
func (s *Server) pipeline(ctx context.Context, req *Request) (result json.RawMessage, err error) {
	defer jsonrpc.Recover(&err)
	if err := req.recheck(); err != nil {
		return nil, err
	}
	req.state.method, req.state.params = req.Method, req.Params
	if req.ID.IsZero() {
		return nil, s.notificationPipeline(ctx, req)
	}
	serve, err := s.admit(req)
	if err != nil {
		return nil, err
	}
	scratch := jsonrpc.NewBufferFor(len(req.Params)) // held while the handler runs, so only a large request gets a large one
	defer scratch.Free()
	if result, err = serve(ctx, req, scratch.Bytes); err != nil {
		return req.interrupted(err)
	}
	if same(result, req.state.exact) {
		return result, nil
	}
	scratch.Bytes = result
	if req.state.dialect.row(endpointKey{method: req.Method}) == nil {
		result = sieve.Complete(req.state.dialect.baseResult(), result)
	}
	return req.makeExact(result)
}

// admit runs the checks on a request in their order, and returns its endpoint.
func (s *Server) admit(req *Request) (endpoint, error) {
	c, key := req.state, endpointKey{method: req.Method}
	if c.unsupported != nil {
		return nil, c.unsupported
	}
	row := c.dialect.row(key)
	if row == nil && s.dialects.fromClients[key] {
		return nil, jsonrpc.MethodNotFound(req.Method)
	}
	if row != nil {
		if err := payload.ValidateParams(row, req.Params); err != nil && !faultyOnlyInAnswers(row, req) {
			return nil, req.invalidParams(err)
		}
	}
	serve := s.endpointOrDefault(key)
	if serve == nil {
		return nil, jsonrpc.MethodNotFound(req.Method)
	}
	if c.gated() && req.Method != protocol.Initialize.Name() && req.Method != protocol.Ping.Name() {
		return nil, req.invalidParams(errBeforeHandshake)
	}
	if row != nil && row.Extension != "" {
		if err := req.needsExtension(row.Extension); err != nil {
			return nil, err
		}
	}
	if req.asksInResults() && !rawjson.IsAbsent(rawjson.Get(req.Params, "requestState")) {
		if err := req.inquiry().err; err != nil {
			return nil, err
		}
	}
	return serve, nil
}

func (s *Server) notificationPipeline(ctx context.Context, req *Request) error {
	c, key := req.state, endpointKey{req.Method, true}
	drop := func(reason string, refusal *protocol.Error) error {
		s.logger.Debug("dropped a notification", "method", req.Method, "reason", reason)
		c.dropped = refusal
		return refusal
	}
	if c.unsupported != nil {
		return drop("its revision is not served", c.unsupported)
	}
	row := c.dialect.row(key)
	if row == nil && s.dialects.fromClients[key] {
		return drop("not defined at "+string(req.Revision), jsonrpc.MethodNotFound(req.Method))
	}
	if row != nil {
		if err := payload.ValidateParams(row, req.Params); err != nil {
			return req.invalidParams(err)
		}
	}
	understood := req.Method == protocol.NotificationsCancelled.Name()
	if req.Method == protocol.NotificationsInitialized.Name() {
		understood = true
		req.Session.markInitialized(c)
	}
	serve := s.endpointOrDefault(key)
	switch {
	case understood && s.endpoint(key) == nil:
		return nil
	case serve == nil:
		return drop("no handler", jsonrpc.MethodNotFound(req.Method))
	case c.gated() && !understood:
		return drop("before the handshake", jsonrpc.InvalidParams(""))
	}
	_, err := serve(ctx, req, nil)
	return err
}

// recheck makes params that middleware has replaced as trustworthy as those from the wire.
func (r *Request) recheck() error {
	if same(r.Params, r.state.params) {
		return nil
	}
	params, err := payload.AppendRaw(nil, r.Params)
	if err != nil {
		return r.invalidParams(fmt.Errorf("params from middleware: %w", err))
	}
	r.Params, r.state.params = params, params
	return nil
}

// interrupted turns a handler's error into the result that asks for input, or
// into the protocol error that it stands for.
func (r *Request) interrupted(err error) (json.RawMessage, error) {
	if errors.Is(err, ErrInputRequired) && r.asksInResults() {
		result, err := r.inquiry().inputRequired()
		if err != nil {
			return nil, err
		}
		return r.makeExact(result)
	}
	if errors.Is(err, ErrResourceNotFound) {
		data := rawjson.Set(nil, "uri", rawjson.Get(r.state.params, "uri"))
		return nil, &protocol.Error{Code: r.state.dialect.ResourceNotFound, Message: "Resource not found", Data: data}
	}
	switch failure := r.state.dialect.protocolError(err); {
	case failure == nil:
	case r.state.dialect.forbids(failure.Code):
		return nil, fmt.Errorf("revision %s forbids the error code %d, in %q", r.Revision, failure.Code, err.Error())
	case !errors.Is(err, failure):
		return nil, failure
	}
	return nil, err
}

// makeExact returns a copy of a checked result, sieved if the revision has the
// method, and remembers it, so that it is not sieved again after the middleware.
func (r *Request) makeExact(result []byte) (json.RawMessage, error) {
	return r.makeExactFor(r.state.method, result)
}

func (r *Request) makeExactFor(method string, result []byte) (json.RawMessage, error) {
	c := r.state
	exact := make([]byte, 0, len(result)+len(c.dialect.identity)+96)
	if row := c.dialect.row(endpointKey{method: method}); row == nil {
		exact = append(exact, result...)
	} else {
		var refusal *sieve.Refusal
		if exact, refusal = sieve.Result(exact, row, result, c.outputSchema); refusal != nil {
			return nil, r.invalidResult(refusal)
		}
		exact = c.dialect.sign(exact)
	}
	c.exact = exact
	return exact, nil
}

// run takes a request through both tiers of middleware, and returns what to send.
func (s *Server) run(c *call) ([]byte, *protocol.Error) {
	result, err := s.runChain(c)
	switch {
	case err != nil:
		result, err = c.interrupted(err)
	case len(result) == 0 || !same(result, c.exact) || c.method != c.received.Method:
		if result, err = payload.AppendRaw(nil, result); err != nil {
			return nil, c.invalidResult(err)
		}
		// The client reads the result by the method that it sent.
		result, err = c.makeExactFor(c.received.Method, result)
	}
	if err == nil {
		return result, nil
	}
	return nil, c.failure(err)
}

// failure returns what the client learns of an error, and logs any other.
func (c *call) failure(err error) *protocol.Error {
	failure := c.dialect.protocolError(err)
	if failure == nil {
		c.logFailure(err)
	}
	return cmp.Or(failure, jsonrpc.InternalError())
}

func (s *Server) runChain(c *call) (result json.RawMessage, err error) {
	c.Session.running.Add(1)
	defer c.Session.running.Add(-1)
	defer jsonrpc.Recover(&err)
	if s.dispatch == nil || c.ID.IsZero() {
		return s.handler(c.ctx, &c.Request)
	}
	return s.dispatch(context.WithValue(c.ctx, callKey{}, c), c.Method, c.Params)
}

// same reports whether two slices are the same memory.
func same(a, b []byte) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }
