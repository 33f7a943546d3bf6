package protocol_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
)

func TestValidateNamesTheRuleAndThePlace(t *testing.T) {
	tests := []struct {
		definition, json string
		rule             protocol.Rule
		pointer, mention string
	}{
		{"Tool", `{"inputSchema":{"type":"object"}}`, protocol.RuleSchema, "", "name"},
		{"Tool", `{"Name":"a","inputSchema":{"type":"object"}}`, protocol.RuleSchema, "", "name"},
		{"CallToolResult", `{"content":[{"type":"text","text":1}]}`, protocol.RuleSchema, "/content/0/text", "string"},
		{"CallToolResult", `{"content":[],"isError":null}`, protocol.RuleSchema, "/isError", "boolean"},
		{"PromptMessage", `{"role":"system","content":{"type":"text","text":""}}`, protocol.RuleSchema, "/role", "assistant"},
		{"Annotations", `{"priority":1.00000000000000000001}`, protocol.RuleSchema, "/priority", "1"},
		{"GetPromptRequestParams", `{"name":"a","arguments":{"a/b~c":1}}`, protocol.RuleSchema, "/arguments/a~1b~0c", "string"},
		{"RequestId", `1e-9999999`, protocol.RuleSchema, "", "integer"},
		{"Result", `{"a":{"b":1,"\u0062":2}}`, protocol.RuleSyntax, "/a/b", "duplicate"},
		{"Result", `{"a":01}`, protocol.RuleSyntax, "", ""},
		{"Result", `{} {}`, protocol.RuleSyntax, "", ""},
		{"Result", ``, protocol.RuleSyntax, "", ""},
		{"DiscoverResult", `{}`, protocol.RuleUndefinedType, "", "DiscoverResult"},
	}
	for _, test := range tests {
		got := asViolation(t, nov2025.Validate(test.definition, []byte(test.json)))
		if got.Rule != test.rule || got.Pointer != test.pointer || !strings.Contains(got.Message, test.mention) {
			t.Errorf("%s %s: got %+v, want %s at %q mentioning %q", test.definition, test.json, *got, test.rule, test.pointer, test.mention)
		}
	}
}

func TestValidateCorrectsTheErrata(t *testing.T) {
	const unreadable = `{"jsonrpc":"2.0",%s"error":{"code":-32700,"message":""}}`
	tests := []struct {
		revision         protocol.Revision
		definition, json string
		valid            bool
	}{
		{jul2026, "JSONObject", `{"a":1.5,"b":[null]}`, true},
		{jun2025, "ElicitResult", `{"action":"accept","content":{"a":1.5}}`, true},
		{jul2026, "ElicitResult", `{"action":"accept","content":{"a":null}}`, false},
		{jun2025, "JSONRPCMessage", fmt.Sprintf(unreadable, `"id":null,`), true},
		{jun2025, "JSONRPCMessage", fmt.Sprintf(unreadable, ""), false},
		{nov2025, "JSONRPCMessage", fmt.Sprintf(unreadable, `"id":null,`), false},
		{nov2025, "JSONRPCMessage", fmt.Sprintf(unreadable, ""), true},
		{nov2024, "BlobResourceContents", `{"uri":"not a URI","blob":"not base64!"}`, true},
		{nov2024, "RequestId", `1e9999999`, true},
	}
	for _, test := range tests {
		if err := test.revision.Validate(test.definition, []byte(test.json)); (err == nil) != test.valid {
			t.Errorf("%s at %s: got %v, want valid = %t", test.json, test.revision, err, test.valid)
		}
	}
}

func TestResultsAreJudgedByMethodAndResultType(t *testing.T) {
	const task = `{"task":{"taskId":"t","status":"working","createdAt":"","lastUpdatedAt":"","ttl":null}}`
	tests := []struct {
		revision     protocol.Revision
		method, json string
		valid        bool
	}{
		{jul2026, "tools/call", `{"resultType":"complete","content":[]}`, true},
		{jul2026, "tools/call", `{"resultType":"complete","content":7}`, false},
		{jul2026, "tools/call", `{"content":[]}`, false},
		{jul2026, "tools/call", `{"resultType":"later","content":[]}`, false},
		{jul2026, "tools/call", `{"resultType":"input_required","requestState":"s"}`, true},
		{jul2026, "tools/call", `{"resultType":"input_required","requestState":7,"content":[]}`, false},
		{jul2026, "tools/list", `{"resultType":"input_required","requestState":"s"}`, false},
		{jul2026, "roots/list", `{"roots":[]}`, true},
		{nov2025, "tools/call", task, true},
		{nov2025, "tools/list", task, false},
		{jun2025, "tools/call", task, false},
		{nov2025, "ping", `{}`, true},
		{jul2026, "ping", `{"resultType":"complete"}`, false},
		{nov2025, "notifications/initialized", `{}`, false},
	}
	for _, test := range tests {
		if err := test.revision.ValidateResult(test.method, []byte(test.json)); (err == nil) != test.valid {
			t.Errorf("%s %s at %s: got %v, want valid = %t", test.method, test.json, test.revision, err, test.valid)
		}
	}
}

func TestAbsentParamsAreValidOnlyWhereOptional(t *testing.T) {
	if err := nov2025.ValidateParams("tools/list", nil); err != nil {
		t.Error(err)
	}
	if nov2025.ValidateParams("tools/call", nil) == nil || jul2026.ValidateParams("tools/list", nil) == nil {
		t.Error("required params were not missed")
	}
}

func TestCheckReportsEverythingAndValidateIgnoresUndefinedKeys(t *testing.T) {
	var got []string
	result := []byte(`{"content":[{"type":"text","text":1,"acme":1}],"isError":0,"structuredContent":{}}`)
	for violation := range mar2025.CheckResult("tools/call", result) {
		got = append(got, fmt.Sprint(violation.Rule, " ", violation.Pointer))
		if violation.Pointer == "/structuredContent" && !strings.Contains(violation.Message, string(jun2025)) {
			t.Errorf("%q does not say which revisions have the key", violation.Message)
		}
	}
	want := []string{"schema /content/0/text", "undefined-key /content/0/acme", "schema /isError", "undefined-key /structuredContent"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for range mar2025.CheckResult("tools/call", result) {
		break // the walk must stop, or the runtime panics
	}
	if err := mar2025.ValidateResult("tools/call", []byte(`{"content":[],"structuredContent":{}}`)); err != nil {
		t.Error(err)
	}
}

func TestNestingStopsAtAThousandLevels(t *testing.T) {
	nested := func(levels int) []byte {
		return []byte(`{"content":[],"structuredContent":` + strings.Repeat("[", levels-1) + strings.Repeat("]", levels-1) + `}`)
	}
	if _, err := jul2026.SieveResult(nil, "tools/call", nested(1000)); err != nil {
		t.Errorf("1,000 levels: %v", err)
	}
	if err := jul2026.Validate("JSONValue", nested(1000)); err != nil {
		t.Errorf("1,000 levels of a recursive union: %v", err)
	}
	for _, levels := range []int{1001, 1_000_000} {
		_, sieveErr := jul2026.SieveResult(nil, "tools/call", nested(levels))
		for _, err := range []error{sieveErr, jul2026.Validate("JSONValue", nested(levels))} {
			if got := asViolation(t, err); got.Rule != protocol.RuleDepth {
				t.Errorf("%d levels: got rule %s", levels, got.Rule)
			}
		}
		if protocol.Unmarshal(nested(levels), new(protocol.CallToolResult)) == nil {
			t.Errorf("%d levels were decoded", levels)
		}
	}
}

func TestUnknownRevisionsGiveErrors(t *testing.T) {
	const unknown = protocol.Revision("1999-01-01")
	_, parseErr := protocol.ParseRevision(string(unknown))
	_, sieveErr := unknown.SieveResult(nil, "ping", []byte(`{}`))
	for _, err := range []error{parseErr, sieveErr, unknown.Validate("Result", []byte(`{}`)), unknown.ValidateParams("ping", nil)} {
		if err == nil || !strings.Contains(err.Error(), string(unknown)) {
			t.Errorf("got %v, want an error that names the revision", err)
		}
	}
}
