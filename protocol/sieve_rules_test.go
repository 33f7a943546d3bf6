package protocol_test

import (
	"bytes"
	"cmp"
	"errors"
	"strings"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/protocol/internal/oracle"
)

const (
	nov2024 = protocol.V20241105
	mar2025 = protocol.V20250326
	jun2025 = protocol.V20250618
	nov2025 = protocol.V20251125
	jul2026 = protocol.V20260728
)

// sieveCase is a payload and what it must become. An empty want means no change.
type sieveCase struct {
	name     string
	target   protocol.Revision
	method   string
	in, want string
}

type sieveFunc func(protocol.Revision, []byte, string, []byte) ([]byte, error)

func sieveResults(t *testing.T, cases []sieveCase) {
	t.Helper()
	runSieve(t, protocol.Revision.SieveResult, cases)
}

func sieveParams(t *testing.T, cases []sieveCase) {
	t.Helper()
	runSieve(t, protocol.Revision.SieveParams, cases)
}

func runSieve(t *testing.T, sieve sieveFunc, cases []sieveCase) {
	t.Helper()
	for _, test := range cases {
		t.Run(test.name, func(t *testing.T) {
			out, err := sieve(test.target, nil, test.method, []byte(test.in))
			if err != nil {
				t.Fatal(err)
			}
			assertSameJSON(t, out, cmp.Or(test.want, test.in))
			if again, err := sieve(test.target, nil, test.method, out); err != nil || !bytes.Equal(again, out) {
				t.Errorf("a second pass made %s, %v of %s", again, err, out)
			}
		})
	}
}

// form returns the params of an elicitation with one field.
func form(field string) string {
	return `{"message":"m","requestedSchema":{"type":"object","properties":{"f":` + field + `}}}`
}

func TestSieveDropsUndefinedKeysAndKeepsOpenObjects(t *testing.T) {
	sieveResults(t, []sieveCase{
		{
			"newer keys", nov2024, "tools/list",
			`{"resultType":"complete","ttlMs":5,"cacheScope":"public","tools":[{"name":"a","title":"A","icons":[],"annotations":{},"_meta":{},
				"inputSchema":{"type":"object","title":"A","$defs":{"n":{"maximum":1e400}}}}]}`,
			`{"tools":[{"name":"a","inputSchema":{"type":"object","title":"A","$defs":{"n":{"maximum":1e400}}}}]}`,
		},
		{
			"older keys", jul2026, "tools/list",
			`{"tools":[{"name":"a","execution":{"taskSupport":"optional"},"inputSchema":{"type":"object"}}]}`,
			`{"resultType":"complete","ttlMs":0,"cacheScope":"private","tools":[{"name":"a","inputSchema":{"type":"object"}}]}`,
		},
		{"keys of no revision", nov2025, "tools/call", `{"content":[],"IsError":true,"acme":1}`, `{"content":[]}`},
		{"escaped keys", nov2024, "tools/call", `{"\u0063ontent":[],"resultT\u0079pe":"complete"}`, `{"content":[]}`},
		{
			"_meta and output", jun2025, "tools/call",
			`{"content":[],"_meta":{"icons":null},"structuredContent":{"resultType":null,"n":123456789012345678901234567890}}`, "",
		},
		{
			"capabilities", nov2024, "initialize",
			`{"protocolVersion":"","serverInfo":{"name":"","version":""},
				"capabilities":{"completions":{},"tasks":{},"acme":1,"extensions":{"a/b":{"c":1.5}},"tools":{"acme":null}}}`,
			`{"protocolVersion":"","serverInfo":{"name":"","version":""},
				"capabilities":{"acme":1,"extensions":{"a/b":{"c":1.5}},"tools":{"acme":null}}}`,
		},
		{"empty result", nov2025, "ping", `{"resultType":"complete","acme":1}`, `{"acme":1}`},
	})
	sieveParams(t, []sieveCase{
		{"_meta in old params", nov2024, "tools/call", `{"name":"a","_meta":{"progressToken":1,"a":2},"arguments":{"task":null}}`, ""},
		{
			"a choice keeps its options", nov2025, "elicitation/create",
			form(`{"type":"string","format":"email","minLength":1,"enum":["a@example.com"]}`), form(`{"type":"string","enum":["a@example.com"]}`),
		},
		{"progress message", nov2024, "notifications/progress", `{"progressToken":1,"progress":0.5,"message":"m"}`, `{"progressToken":1,"progress":0.5}`},
	})
}

func TestSieveSuppliesWhatTheTargetRequires(t *testing.T) {
	sieveResults(t, []sieveCase{
		{"cache hints", jul2026, "resources/read", `{"contents":[]}`, `{"contents":[],"resultType":"complete","ttlMs":0,"cacheScope":"private"}`},
		{"given hints stay", jul2026, "prompts/list", `{"prompts":[],"resultType":"complete","ttlMs":9,"cacheScope":"public"}`, ""},
		{"null list", jun2025, "tools/list", `{"tools":null}`, `{"tools":[]}`},
		{"absent list", jun2025, "tools/call", `{}`, `{"content":[]}`},
		{"optional null", nov2025, "tools/call", `{"content":[],"isError":null,"_meta":null,"structuredContent":null}`, `{"content":[]}`},
		{"allowed null", jul2026, "tools/call", `{"content":[],"structuredContent":null,"resultType":"complete"}`, ""},
		{"required null", nov2025, "tasks/get", `{"taskId":"t","status":"working","createdAt":"","lastUpdatedAt":"","ttl":null}`, ""},
	})
}

func TestSieveGivesURLElicitationsAnID(t *testing.T) {
	out, err := nov2025.SieveParams(nil, "elicitation/create", []byte(`{"mode":"url","message":"m","url":"https://example.com/a"}`))
	if err != nil {
		t.Fatal(err)
	}
	if id, _ := oracle.At(oracle.MustDecode(t, out), "elicitationId").(string); id == "" {
		t.Errorf("no elicitationId in %s", out)
	}
	const given = `{"mode":"url","message":"m","url":"u","elicitationId":"mine"}`
	sieveParams(t, []sieveCase{
		{"a given id stays", nov2025, "elicitation/create", given, ""},
		{"and goes where it is undefined", jul2026, "elicitation/create", given, `{"mode":"url","message":"m","url":"u"}`},
	})
}

func TestSieveTurnsResourceLinksIntoText(t *testing.T) {
	const link = `{"type":"resource_link","name":"a \"b\"","uri":"file:///a","size":3,"annotations":{"priority":1,"lastModified":"x"}}`
	const text = `{"type":"text","text":"a \"b\": file:///a","annotations":{"priority":1}}`
	sieveResults(t, []sieveCase{
		{"tool result", mar2025, "tools/call", `{"content":[` + link + `]}`, `{"content":[` + text + `]}`},
		{"prompt", nov2024, "prompts/get", `{"messages":[{"role":"user","content":` + link + `}]}`, `{"messages":[{"role":"user","content":` + text + `}]}`},
		{"kept where it exists", jun2025, "tools/call", `{"content":[` + link + `]}`, ""},
	})
}

func TestSieveEmbedsAudioForPeersWithoutIt(t *testing.T) {
	const audio = `{"type":"audio","data":"YWJj","mimeType":"audio/wav"}`
	// The digest is SHA-256 of "abc", the decoded bytes.
	const resource = `{"type":"resource","resource":{"blob":"YWJj","mimeType":"audio/wav",
		"uri":"urn:sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"}}`
	sieveResults(t, []sieveCase{
		{"tool result", nov2024, "tools/call", `{"content":[` + audio + `]}`, `{"content":[` + resource + `]}`},
		{"escapes do not change the hash", nov2024, "tools/call", `{"content":[` + strings.Replace(audio, "Y", `\u0059`, 1) + `]}`, `{"content":[` + resource + `]}`},
		{"prompt", nov2024, "prompts/get", `{"messages":[{"role":"user","content":` + audio + `}]}`, `{"messages":[{"role":"user","content":` + resource + `}]}`},
		{"kept where it exists", mar2025, "tools/call", `{"content":[` + audio + `]}`, ""},
	})
}

func TestSieveTurnsContentWithoutARuleIntoText(t *testing.T) {
	sieveResults(t, []sieveCase{{
		"unknown kind", nov2025, "tools/call",
		`{"content":[{"type":"hologram","frames":[1e400]}]}`,
		`{"content":[{"type":"text","text":"{\"type\":\"hologram\",\"frames\":[1e400]}"}]}`,
	}})
}

func TestSieveDropsStructuredOutputForPeersWithoutIt(t *testing.T) {
	sieveResults(t, []sieveCase{
		{"beside content", mar2025, "tools/call", `{"content":[{"type":"text","text":"t"}],"structuredContent":{"a":1}}`, `{"content":[{"type":"text","text":"t"}]}`},
		{"alone", mar2025, "tools/call", `{"content":[],"structuredContent":{"a":"b"}}`, `{"content":[{"type":"text","text":"{\"a\":\"b\"}"}]}`},
		{"without a content key", nov2024, "tools/call", `{"structuredContent":[1]}`, `{"content":[{"type":"text","text":"[1]"}]}`},
		{
			"schema", mar2025, "tools/list",
			`{"tools":[{"name":"a","inputSchema":{"type":"object"},"outputSchema":{"type":"array"}}]}`,
			`{"tools":[{"name":"a","inputSchema":{"type":"object"}}]}`,
		},
	})
}

func TestSieveSpellsOutBooleanSchemas(t *testing.T) {
	const given = `{"type":"object","properties":{"a":true,"b":false,"c":{"const":true}},"additionalProperties":false}`
	const spelt = `{"type":"object","properties":{"a":{},"b":{"not":{}},"c":{"const":true}},"additionalProperties":false}`
	list := func(schema string) string {
		return `{"resultType":"complete","ttlMs":0,"cacheScope":"private","tools":[{"name":"a","inputSchema":` + schema + `,"outputSchema":` + schema + `}]}`
	}
	sieveResults(t, []sieveCase{
		{"both schemas", nov2025, "tools/list", list(given), `{"tools":[{"name":"a","inputSchema":` + spelt + `,"outputSchema":` + spelt + `}]}`},
		{"kept where allowed", jul2026, "tools/list", list(given), ""},
	})
}

func TestSieveRewritesWhatHasAnOlderSpelling(t *testing.T) {
	sieveParams(t, []sieveCase{
		{
			"titled choice", jun2025, "elicitation/create",
			form(`{"type":"string","title":"T","oneOf":[{"const":"a","title":"A"},{"const":"b","title":"B"}]}`),
			form(`{"type":"string","title":"T","enum":["a","b"],"enumNames":["A","B"]}`),
		},
		{"plain choice", jun2025, "elicitation/create", form(`{"type":"string","enum":["a"],"default":"a"}`), form(`{"type":"string","enum":["a"]}`)},
	})
	values := func(count int) string { return `[` + strings.Repeat(`"v",`, count-1) + `"v"]` }
	sieveResults(t, []sieveCase{
		{
			"a list of one block", jun2025, "sampling/createMessage",
			`{"role":"assistant","model":"m","content":[{"type":"text","text":"t"}]}`,
			`{"role":"assistant","model":"m","content":{"type":"text","text":"t"}}`,
		},
		{
			"too many completions", jul2026, "completion/complete",
			`{"completion":{"hasMore":false,"total":101,"values":` + values(101) + `}}`,
			`{"resultType":"complete","completion":{"hasMore":true,"total":101,"values":` + values(100) + `}}`,
		},
		{"just enough completions", jul2026, "completion/complete", `{"resultType":"complete","completion":{"values":` + values(100) + `}}`, ""},
	})
}

func TestSieveRefusesWhatHasNoFaithfulForm(t *testing.T) {
	const text = `{"type":"text","text":"t"}`
	sampling := func(content string) string {
		return `{"maxTokens":1,"messages":[{"role":"user","content":` + content + `}]}`
	}
	results, params := protocol.Revision.SieveResult, protocol.Revision.SieveParams
	tests := []struct {
		sieve               sieveFunc
		target              protocol.Revision
		method, in, pointer string
	}{
		{results, nov2025, "tools/call", `{"resultType":"input_required","requestState":"s"}`, ""},
		{results, jun2025, "tools/call", `{"task":{"taskId":"t","status":"working","createdAt":"","lastUpdatedAt":"","ttl":1}}`, ""},
		{results, jun2025, "elicitation/create", `{"action":"accept","content":{"f":["a","b"]}}`, "/content/f"},
		{results, nov2024, "sampling/createMessage", `{"role":"user","model":"m","content":{"type":"audio","data":"","mimeType":""}}`, "/content"},
		{params, nov2024, "sampling/createMessage", sampling(`{"type":"audio","data":"","mimeType":""}`), "/messages/0/content"},
		{params, jun2025, "sampling/createMessage", sampling(`[` + text + `,` + text + `]`), "/messages/0/content"},
		{params, jun2025, "sampling/createMessage", sampling(`{"type":"tool_use","id":"","name":"","input":{}}`), "/messages/0/content"},
		{params, jun2025, "sampling/createMessage", `{"maxTokens":1,"messages":[],"tools":[{"name":"a","inputSchema":{"type":"object"}}]}`, "/tools"},
		{params, jun2025, "elicitation/create", `{"mode":"url","message":"m","url":"u"}`, "/url"},
		{params, jun2025, "elicitation/create", form(`{"type":"array","items":{"type":"string","enum":["a"]}}`), "/requestedSchema/properties/f"},
		{params, nov2025, "tools/call", `{"name":"a","requestState":"s"}`, "/requestState"},
	}
	for _, test := range tests {
		_, err := test.sieve(test.target, nil, test.method, []byte(test.in))
		if !errors.Is(err, protocol.ErrNoFaithfulForm) {
			t.Errorf("%s at %s: got %v, want ErrNoFaithfulForm", test.in, test.target, err)
		} else if got := asViolation(t, err); got.Rule != protocol.RuleNoFaithfulForm || got.Pointer != test.pointer {
			t.Errorf("%s at %s: got %s at %q, want it at %q", test.in, test.target, got.Rule, got.Pointer, test.pointer)
		}
	}
}

func TestSieveRefusesWhatNoRevisionAllows(t *testing.T) {
	tests := []struct {
		method, in string
		rule       protocol.Rule
		pointer    string
	}{
		{"tools/call", `{"content":7}`, protocol.RuleSchema, "/content"},
		{"tools/call", `{"content":[{"type":"text","text":7}]}`, protocol.RuleSchema, "/content/0/text"},
		{"tools/call", `{"content":[{"type":"text"}]}`, protocol.RuleSchema, "/content/0"},
		{"tools/call", `{"content":[null]}`, protocol.RuleSchema, "/content/0"},
		{"tools/list", `{"tools":[{"name":"a"}]}`, protocol.RuleSchema, "/tools/0"},
		{"tools/call", `{"content":[],"content":[]}`, protocol.RuleSyntax, "/content"},
		{"tools/call", `{"content":[]} x`, protocol.RuleSyntax, ""},
		{"tools/dance", `{}`, protocol.RuleUndefinedMethod, ""},
	}
	for _, revision := range protocol.Revisions() {
		for _, test := range tests {
			_, err := revision.SieveResult(nil, test.method, []byte(test.in))
			if got := asViolation(t, err); got.Rule != test.rule || got.Pointer != test.pointer || errors.Is(err, protocol.ErrNoFaithfulForm) {
				t.Errorf("%s at %s: got %s: %v, want %s at %q", test.in, revision, got.Rule, err, test.rule, test.pointer)
			}
		}
	}
}

func TestSieveAppendsToItsBuffer(t *testing.T) {
	out, err := nov2025.SieveResult([]byte("result="), "tools/call", []byte(`{"content":[],"acme":1}`))
	if want := `result={"content":[]}`; err != nil || string(out) != want {
		t.Errorf("got %s, %v; want %s", out, err, want)
	}
}
