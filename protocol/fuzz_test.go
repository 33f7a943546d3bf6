package protocol_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"iter"
	"reflect"
	"slices"
	"testing"

	"github.com/mcpmill/mcpmill/internal/rawjson"
	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/protocol/internal/oracle"
)

// A payloadKind is a method's params or result, and its merged type.
type payloadKind struct {
	method   string
	isParams bool
	goType   reflect.Type
	seed     string
}

func paramsOf[P, R any](m protocol.Method[P, R], seed string) payloadKind {
	return payloadKind{m.Name(), true, reflect.TypeFor[P](), seed}
}

func resultOf[P, R any](m protocol.Method[P, R], seed string) payloadKind {
	return payloadKind{m.Name(), false, reflect.TypeFor[R](), seed}
}

const seedMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{"url":{}}},"progressToken":1}`

// Saved inputs name a kind by its index, so add new ones at the end.
var payloadKinds = []payloadKind{
	resultOf(protocol.ToolsCall, `{"content":[{"type":"text","text":"a\n\ud800","annotations":{"priority":0.5,"audience":["user"]}},{"type":"audio","data":"YQ==","mimeType":"a/b"},{"type":"resource_link","uri":"x:y","name":"n","size":1e2}],"isError":null}`),
	resultOf(protocol.ToolsCall, `{"content":[],"structuredContent":[1.50,null],"_meta":{"a":{}},"resultType":"complete"}`),
	resultOf(protocol.ToolsCall, `{"resultType":"input_required","requestState":"s","inputRequests":{"k":{"method":"roots/list"}}}`),
	resultOf(protocol.ToolsList, `{"tools":[{"name":"t","title":"T","icons":[{"src":"x:y"}],"inputSchema":{"type":"object","properties":{"a":true}},"outputSchema":{"type":"array","items":{"$ref":"#/$defs/a"},"$defs":{"a":false}}}],"nextCursor":"","ttlMs":5}`),
	resultOf(protocol.ResourcesRead, `{"contents":[{"uri":"x:y","text":""},{"uri":"x:z","blob":"YQ==","mimeType":"a/b"}],"cacheScope":"public"}`),
	resultOf(protocol.PromptsGet, `{"messages":[{"role":"user","content":{"type":"resource","resource":{"uri":"x:y","text":"t"}}},{"role":"assistant","content":{"type":"video"}}]}`),
	resultOf(protocol.Initialize, `{"protocolVersion":"2025-06-18","capabilities":{"tools":{"listChanged":true},"tasks":{},"x":1,"extensions":{"a/b":{}}},"serverInfo":{"name":"s","version":"1"}}`),
	resultOf(protocol.CompletionComplete, `{"completion":{"values":["a"],"total":1.0,"hasMore":false}}`),
	resultOf(protocol.ElicitationCreate, `{"action":"accept","content":{"a":1.5,"b":["x"],"c":true,"d":""}}`),
	resultOf(protocol.SamplingCreateMessage, `{"role":"assistant","model":"m","content":[{"type":"text","text":""}]}`),
	paramsOf(protocol.ToolsCall, `{`+seedMeta+`,"name":"t","arguments":{"a":[]},"inputResponses":{"k":{"roots":[]}}}`),
	paramsOf(protocol.CompletionComplete, `{`+seedMeta+`,"ref":{"type":"ref/prompt","name":"p"},"argument":{"name":"a","value":""},"context":{"arguments":{}}}`),
	paramsOf(protocol.SamplingCreateMessage, `{"maxTokens":1,"temperature":1e-1,"messages":[{"role":"user","content":{"type":"tool_result","toolUseId":"1","content":[]}}],"metadata":{"a":null}}`),
	paramsOf(protocol.ElicitationCreate, `{"mode":"url","message":"m","url":"x:y"}`),
	paramsOf(protocol.ElicitationCreate, `{"message":"m","requestedSchema":{"type":"object","properties":{"a":{"type":"string","oneOf":[{"const":"x","title":"X"}],"default":"x"},"b":{"type":"integer","minimum":1},"c":{"type":"string","enum":["x"],"enumNames":["X"]}}}}`),
}

func (k payloadKind) validate(r protocol.Revision, data []byte) error {
	if k.isParams {
		return r.ValidateParams(k.method, data)
	}
	return r.ValidateResult(k.method, data)
}

func (k payloadKind) check(r protocol.Revision, data []byte) iter.Seq[protocol.Violation] {
	if k.isParams {
		return r.CheckParams(k.method, data)
	}
	return r.CheckResult(k.method, data)
}

func (k payloadKind) sieve(r protocol.Revision, data []byte) ([]byte, error) {
	if k.isParams {
		return r.SieveParams(nil, k.method, data)
	}
	return r.SieveResult(nil, k.method, data)
}

func fuzzPayloads(f *testing.F, test func(t *testing.T, kind payloadKind, data []byte)) {
	for i, kind := range payloadKinds {
		f.Add(uint8(i), []byte(kind.seed))
	}
	f.Fuzz(func(t *testing.T, kind uint8, data []byte) {
		test(t, payloadKinds[int(kind)%len(payloadKinds)], data)
	})
}

func FuzzSievedOutputIsExactAndAFixedPoint(f *testing.F) {
	fuzzPayloads(f, func(t *testing.T, kind payloadKind, data []byte) {
		for _, r := range protocol.Revisions() {
			violations := slices.Collect(kind.check(r, data))
			invalid := slices.ContainsFunc(violations, func(v protocol.Violation) bool { return v.Rule != protocol.RuleUndefinedKey })
			if err := kind.validate(r, data); (err != nil) != invalid {
				t.Fatalf("%s at %s: Validate says %v, and Check %v", data, r, err, violations)
			}
			out, err := kind.sieve(r, data)
			if err != nil {
				if asViolation(t, err).Rule != protocol.RuleNoFaithfulForm && len(violations) == 0 {
					t.Fatalf("%s is exact at %s, but was refused: %v", data, r, err)
				}
				continue
			}
			for violation := range kind.check(r, out) {
				t.Fatalf("%s at %s\nbecame %s\n%v", data, r, out, &violation)
			}
			if again, err := kind.sieve(r, out); err != nil || !bytes.Equal(again, out) {
				t.Fatalf("%s at %s\nfirst pass: %s\nsecond pass: %s, %v", data, r, out, again, err)
			}
		}
	})
}

func FuzzWhatWasDecodedEncodesStably(f *testing.F) {
	fuzzPayloads(f, func(t *testing.T, kind payloadKind, data []byte) {
		first, second := reflect.New(kind.goType).Interface(), reflect.New(kind.goType).Interface()
		if protocol.Unmarshal(data, first) != nil {
			return
		}
		encoded, err := json.Marshal(first)
		if err != nil {
			t.Fatalf("%s was decoded, but cannot be encoded: %v", data, err)
		}
		if err := errors.Join(rawjson.Check(encoded), protocol.Unmarshal(encoded, second)); err != nil {
			t.Fatalf("%s\nbecame %s\n%v", data, encoded, err)
		}
		again, err := json.Marshal(second)
		if err != nil || !bytes.Equal(again, encoded) && len(oracle.Diff(oracle.MustDecode(t, encoded), oracle.MustDecode(t, again))) > 0 {
			t.Fatalf("%s\nfirst pass: %s\nsecond pass: %s, %v", data, encoded, again, err)
		}
	})
}
