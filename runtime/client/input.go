package client

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/mcpmill/mcpmill/internal/rawjson"
	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/internal/payload"
)

const (
	inputResponsesKey = "inputResponses"
	requestStateKey   = "requestState"
)

// input is what a caller resumes a call with.
type input struct {
	responses protocol.InputResponses
	state     *string
}

func (in *input) apply(params []byte) (_ []byte, err error) {
	var responses []byte
	if len(in.responses) > 0 {
		if responses, err = payload.Append(nil, &in.responses); err != nil {
			return nil, err
		}
	}
	return withInput(params, responses, in.state), nil
}

// withInput returns params with this round's input, and none of an earlier one's.
func withInput(params, responses []byte, state *string) []byte {
	var quoted []byte
	if state != nil {
		quoted = rawjson.Quote(*state)
	}
	return rawjson.Set(rawjson.Set(params, inputResponsesKey, responses), requestStateKey, quoted)
}

// provideInput answers an input_required result, and returns the next round's params.
func (s *session) provideInput(ctx context.Context, method string, params, result []byte, config *callConfig, round int) ([]byte, error) {
	var required protocol.InputRequiredResult
	if err := payload.Decode(result, &required); err != nil {
		return nil, invalidReply(method, err)
	}
	if len(required.InputRequests) == 0 && required.RequestState == nil {
		return nil, invalidReply(method, errors.New("it requires input, but has neither requests nor state"))
	}
	requests := rawjson.Get(result, "inputRequests")
	if reason, declined := s.declinesInput(requests, config, round); declined {
		return nil, &InputRequiredError{Requests: required.InputRequests, State: required.RequestState, Result: result, reason: reason}
	}
	var responses []byte
	for key, request := range rawjson.Members(requests) {
		asked, _ := rawjson.String(rawjson.Get(request, "method"))
		response, err := s.answer(ctx, asked, rawjson.Get(request, "params"))
		if ctx.Err() != nil {
			return nil, cancelled(ctx)
		}
		if err != nil {
			return nil, fmt.Errorf("answer %q for %s: %w", asked, method, err)
		}
		responses = rawjson.Set(responses, string(key), response)
	}
	return withInput(params, responses, required.RequestState), nil
}

// declinesInput decides before any handler runs, so that no user answers in vain.
func (s *session) declinesInput(requests []byte, config *callConfig, round int) (reason string, declined bool) {
	if config.manualInput {
		return "", true
	}
	if round >= s.client.inputRounds {
		return fmt.Sprintf(" still, after %d rounds", round), true
	}
	for _, request := range rawjson.Members(requests) {
		if method, _ := rawjson.String(rawjson.Get(request, "method")); s.client.handlers.request(method) == nil {
			return fmt.Sprintf(", and the client has no handler for %q", method), true
		}
	}
	return "", false
}

// FillDefaults returns a copy of a form's content, which may be nil, in which
// each missing field that has a default has it.
func FillDefaults(form protocol.FormSchema, content map[string]protocol.ElicitValue) map[string]protocol.ElicitValue {
	filled := make(map[string]protocol.ElicitValue, len(form.Properties))
	for name, field := range form.Properties {
		schema, err := payload.Append(nil, &field)
		var value protocol.ElicitValue
		if data := rawjson.Get(schema, "default"); err == nil && !rawjson.IsAbsent(data) && payload.Decode(data, &value) == nil {
			filled[name] = value
		}
	}
	maps.Copy(filled, content)
	return filled
}
