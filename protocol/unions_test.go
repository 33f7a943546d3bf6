package protocol_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	v20260728 "github.com/mcpmill/mcpmill/protocol/v20260728"
)

func TestLooseUnionsDropNoKeyThatAMemberExplains(t *testing.T) {
	const contents = `"resultType":"complete","contents":[{"uri":"a:b","text":"c"}]`
	tests := []struct{ result, member, encoded string }{
		{`{` + contents + `}`, "*v20260728.ReadResourceResult", `{` + contents + `,"ttlMs":0,"cacheScope":"private"}`},
		{`{` + contents + `,"ttlMs":5}`, "*v20260728.ReadResourceResult", `{` + contents + `,"ttlMs":5,"cacheScope":"private"}`},
		{`{"resultType":"complete","contents":7}`, "*v20260728.Unknown", `{"resultType":"complete","contents":7}`},
		{`{"resultType":"input_required","requestState":"s","contents":null}`, "*v20260728.InputRequiredResult", `{"resultType":"input_required","requestState":"s"}`},
	}
	for _, test := range tests {
		var response v20260728.ReadResourceResultResponse
		if err := json.Unmarshal([]byte(`{"jsonrpc":"2.0","id":1,"result":`+test.result+`}`), &response); err != nil {
			t.Fatal(err)
		}
		encoded, err := json.Marshal(response.Result)
		if got := fmt.Sprintf("%T", response.Result); err != nil || got != test.member {
			t.Fatalf("%s: got %s, %v; want %s", test.result, got, err, test.member)
		}
		assertSameJSON(t, encoded, test.encoded)
	}
}

func TestKeyOfAnotherMemberNamesBothMembers(t *testing.T) {
	tests := []struct {
		revision               protocol.Revision
		definition, data, want string
	}{
		{
			jul2026, "ReadResourceResultResponse", `{"jsonrpc":"2.0","id":1,"result":{"resultType":"complete","contents":[]}}`,
			`key "contents" is not defined at 2026-07-28 in InputRequiredResult, which the value is taken for; it is in ReadResourceResult at 2024-11-05, 2025-03-26, 2025-06-18, 2025-11-25, 2026-07-28`,
		},
		{
			jun2025, "PrimitiveSchemaDefinition", `{"type":"string","oneOf":[]}`,
			`key "oneOf" is not defined at 2025-06-18 in StringSchema, which the value is taken for; it is in TitledSingleSelectEnumSchema at 2025-11-25, 2026-07-28`,
		},
		{jun2025, "ContentBlock", `{"type":"text","text":"","x":1}`, `key "x" is not defined at 2025-06-18; no revision has it`},
	}
	for _, test := range tests {
		if got := slices.Collect(test.revision.Check(test.definition, []byte(test.data))); len(got) != 1 || got[0].Message != test.want {
			t.Errorf("%s: got %v, want %s", test.data, got, test.want)
		}
	}
}
