package transcript_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/protocol/transcript"
)

func request(id any, method, params string) string {
	return strings.Replace(notification(method, params), `"method"`, fmt.Sprintf(`"id":%v,"method"`, id), 1)
}

func notification(method, params string) string {
	if params != "" {
		params = `,"params":` + params
	}
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":%q%s}`, method, params)
}

func result(id any, body string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"result":%s}`, id, body)
}

func failure(id any, code int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"error":{"code":%d,"message":"no"}}`, id, code)
}

func offer(revision, capabilities string) string {
	return request(0, "initialize", `{"protocolVersion":"`+revision+`","capabilities":`+capabilities+`,"clientInfo":{"name":"c","version":"1"}}`)
}

func accept(revision string) string {
	return result(0, `{"protocolVersion":"`+revision+`","capabilities":{},"serverInfo":{"name":"s","version":"1"}}`)
}

// handshake takes lines 1 and 2.
func handshake(revision string) string { return offer(revision, "{}") + "\n" + accept(revision) }

func meta(revision string) string {
	return `{"_meta":{"io.modelcontextprotocol/protocolVersion":"` + revision + `","io.modelcontextprotocol/clientCapabilities":{}}}`
}

func batch(messages ...string) string { return "[" + strings.Join(messages, ",") + "]" }

var (
	legacy    = handshake("2025-11-25")
	modern    = meta("2026-07-28")
	callTool  = `{"name":"t"}`
	tools     = `{"tools":[]}`
	newTools  = `{"resultType":"complete","ttlMs":0,"cacheScope":"private","tools":[]}`
	cancelOne = notification("notifications/cancelled", `{"requestId":1}`)
	refusal   = `{"jsonrpc":"2.0","id":1,"error":{"code":-32022,"message":"no","data":{"supported":["2026-07-28"],"requested":"2099-01-01"}}}`
)

// brief gives "line rule pointer", with a ? after the rule of a warning.
func brief(findings []transcript.Finding) string {
	var all []string
	for _, f := range findings {
		rule := string(f.Rule)
		if f.Severity == transcript.Warning {
			rule += "?"
		}
		all = append(all, strings.TrimSpace(fmt.Sprintf("%d %s %s", f.Line, rule, f.Pointer)))
	}
	return strings.Join(all, "; ")
}

type lines = []string

type scenario struct {
	name  string
	lines lines
	want  string
}

func run(t *testing.T, scenarios []scenario, options ...transcript.Option) {
	t.Helper()
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			findings, err := transcript.Check(strings.NewReader(strings.Join(s.lines, "\n")), options...)
			got := brief(findings)
			if errors.Is(err, transcript.ErrUnknownRevision) {
				got = strings.TrimPrefix(got+"; unknown", "; ")
			} else if err != nil {
				t.Fatal(err)
			}
			if got != s.want {
				t.Errorf("\n got %s\nwant %s\n%v %v", got, s.want, findings, err)
			}
		})
	}
}

func TestEnvelopesAreChecked(t *testing.T) {
	run(t, []scenario{
		{"nothing", nil, "1 empty"},
		{"no message needs no revision", lines{`{"name":"x"}`, "7"}, "1 envelope; 2 envelope"},
		{"version", lines{legacy, `{"id":1,"method":"ping"}`, `{"jsonrpc":2.0,"id":1,"result":{}}`}, "3 envelope /jsonrpc; 4 envelope /jsonrpc"},
		{"ids", lines{legacy, request("null", "ping", ""), request(1.5, "ping", ""), result(1.5, "{}"), `{"jsonrpc":"2.0","result":{}}`},
			"3 envelope /id; 4 envelope /id; 5 envelope /id; 6 envelope /id"},
		{"method", lines{legacy, `{"jsonrpc":"2.0","id":1,"method":7}`, failure(1, -32600)}, "3 envelope /method"},
		{"result and error", lines{legacy, request(1, "ping", ""), `{"jsonrpc":"2.0","id":1,"result":{},"error":{"code":1,"message":""}}`}, "4 envelope"},
		{"other keys", lines{legacy, `{"jsonrpc":"2.0","id":1,"method":"ping","a/b":1}`}, "3 undefined-key? /a~1b"},
		{"null params", lines{legacy, request(1, "tools/list", "null"), result(1, tools)}, "3 schema /params"},
		{"bad error", lines{legacy, request(1, "ping", ""), `{"jsonrpc":"2.0","id":1,"error":{"code":"1","message":""}}`}, "4 schema /error/code"},
		{"request without id", lines{legacy, notification("tools/list", "")}, "3 envelope /id"},
		{"notification with id", lines{legacy, request(1, "notifications/initialized", ""), result(1, "{}")}, "3 envelope /id"},
		{"null error id, then", lines{handshake("2025-06-18"), failure("null", -32700), `{"jsonrpc":"2.0","error":{"code":-32700,"message":""}}`}, "4 envelope /id"},
		{"null error id, now", lines{legacy, failure("null", -32700), `{"jsonrpc":"2.0","error":{"code":-32700,"message":""}}`}, "3 envelope /id"},
		{"a broken request is not blamed twice", lines{legacy, request(1, "tools/call", callTool)[:45], result(1, `{"content":[]}`)}, "3 syntax"},
		{"a broken response frees its id", lines{request(1, "tools/list", modern), result(1, newTools)[:40], request(1, "tools/list", modern)}, "2 syntax"},
	})
}

func TestMethodsAreCheckedAtTheRevision(t *testing.T) {
	const task = `{"task":{"taskId":"a","status":"working","createdAt":"2026-01-01T00:00:00Z","lastUpdatedAt":"2026-01-01T00:00:00Z","ttl":1}}`
	run(t, []scenario{
		{"params and result", lines{legacy, request(1, "tools/call", `{"name":7}`), result(1, `{"content":7}`)}, "3 schema /params/name; 4 schema /result/content"},
		{"of a later revision", lines{handshake("2025-03-26"), request(1, "tasks/list", ""), failure(1, -32601)}, "3 undefined-method /method"},
		{"of an earlier revision", lines{request(1, "ping", modern)}, "1 undefined-method /method"},
		{"embedded", lines{request(1, "tools/list", modern), request(1, "roots/list", "")}, "2 undefined-method /method"},
		{"custom", lines{legacy, request(1, "x/y", `{"a":1}`), result(1, `{"a":1}`), request(2, "x/y", "[]"), result(2, `{"_meta":1}`)},
			"3 custom-method? /method; 5 custom-method? /method; 5 schema /params; 6 schema /result/_meta"},
		{"custom without a result type", lines{request(1, "x/y", modern), result(1, "{}")}, "1 custom-method? /method; 2 schema /result"},
		{"input required", lines{request(1, "tools/call", `{"name":"t",`+modern[1:]), result(1, `{"resultType":"input_required","requestState":"s"}`)}, ""},
		{"a task", lines{legacy, request(1, "tools/call", `{"name":"t","task":{}}`), result(1, task)}, ""},
		{"a task unasked", lines{legacy, request(1, "tools/call", callTool), result(1, task)}, "4 schema /result/task"},
	})
}

func TestResponsesFindTheirRequests(t *testing.T) {
	list, roots := request(1, "tools/list", ""), request(1, "roots/list", "")
	run(t, []scenario{
		{"orphans", lines{legacy, list, result(`"1"`, tools), result("1.0", tools), result(1, tools), failure(1, 1)},
			"4 orphan-response /id; 6 orphan-response /id; 7 orphan-response /id"},
		{"large ids keep their digits", lines{legacy, request("9007199254740993", "ping", ""), result("9007199254740992", "{}")}, "4 orphan-response /id"},
		{"both sides, inner first", lines{legacy, list, roots, result(1, `{"roots":[]}`), result(1, tools)}, ""},
		{"both sides, outer first", lines{legacy, list, roots, result(1, tools), result(1, `{"roots":[]}`)}, ""},
		{"a faulty result is not a ping's", lines{legacy, request(1, "ping", ""), list, result(1, `{"tools":7}`), result(1, "{}")}, "5 schema /result/tools"},
		{"an error may be the first one's", lines{legacy, list, roots, failure(1, 1), result(1, `{"roots":[]}`), result(1, tools)}, "7 orphan-response /id"},
		{"an error may be the second one's", lines{legacy, list, roots, failure(1, 1), result(1, tools)}, ""},
		{"two errors", lines{legacy, list, roots, failure(1, 1), failure(1, 1), failure(1, 1)}, "7 orphan-response /id"},
		{"a late response to a cancelled request", lines{legacy, list, cancelOne, result(1, `{"tools":7}`)}, "5 schema /result/tools"},
		{"only the server's side", lines{"data: " + accept("2025-06-18"), "", "data: " + result(1, `{"content":[7]}`), "", "data: " + result(2, "{}")},
			"1 orphan-response? /id; 3 orphan-response? /id; 3 schema /result/content/0; 5 orphan-response? /id"},
		{"both sides as events", lines{"data: " + request(1, "tools/list", modern), "", "data: " + result(2, newTools)}, "3 orphan-response /id"},
	})
}

func TestReusedIDsAreFound(t *testing.T) {
	list, newList, ping := request(1, "tools/list", ""), request(1, "tools/list", modern), request(1, "ping", "")
	run(t, []scenario{
		{"never in a session", lines{legacy, list, result(1, tools), list, result(1, tools)}, "5 reused-id /id"},
		{"strings", lines{legacy, request(`"a"`, "tools/list", ""), request(`"\u0061"`, "tools/list", "")}, "4 reused-id /id"},
		{"a ping may be the other side's", lines{legacy, ping, list}, ""},
		{"but not two of them", lines{legacy, ping, list, ping}, "5 reused-id /id"},
		{"a new session starts afresh", lines{legacy, list, legacy, list, result(1, tools), result(1, tools)}, "8 orphan-response /id"},
		{"without a session, only in flight", lines{newList, result(1, newTools), newList, newList}, "4 reused-id /id"},
		{"cancelling frees it", lines{newList, cancelOne, newList, result(1, newTools)}, ""},
	})
}

func TestBatchesNeedTheirRevision(t *testing.T) {
	calls, responses := batch(request(1, "ping", ""), request(2, "tools/list", "")), batch(result(2, `{"tools":7}`), result(1, "{}"))
	run(t, []scenario{
		{"allowed", lines{handshake("2025-03-26"), calls, responses}, "4 schema /0/result/tools"},
		{"not allowed, still checked", lines{legacy, calls, responses}, "3 batch; 4 schema /0/result/tools; 4 batch"},
		{"empty, mixed, nested", lines{handshake("2025-03-26"), "[]", batch(request(1, "ping", ""), result(1, "{}")), "[[]]"}, "3 batch; 4 batch; 5 envelope /0"},
		{"with initialize", lines{batch(offer("2025-03-26", "{}")), batch(accept("2025-03-26"))}, "1 batch /0"},
		{"a saved array is none", lines{batch(offer("2025-11-25", "{}"), accept("2025-11-25"))}, ""},
	})
}

func TestTheRevisionIsLearned(t *testing.T) {
	changed := notification("notifications/tools/list_changed", "")
	audio := lines{request(1, "tools/call", callTool), result(1, `{"content":[{"type":"audio","data":"","mimeType":"a/b"}]}`)}
	run(t, []scenario{
		{"not at all", lines{"oops", request(1, "ping", ""), "oops"}, "1 syntax; 3 syntax; unknown"},
		{"from a later message", lines{request(1, "tools/list", `{"cursor":7}`), "oops", legacy}, "1 schema /params/cursor; 2 syntax"},
		{"not from one far later", append(slices.Repeat(lines{changed}, 1001), legacy), "unknown"},
		{"from a counter-offer", append(lines{offer("2025-11-25", `{"tasks":{}}`), accept("2024-11-05")}, audio...), "4 schema /result/content/0/type"},
		{"after an offer from the future", lines{offer("2099-01-01", `{"roots":{"later":1}}`), accept("2025-11-25")}, ""},
		{"not from an unknown answer", lines{offer("2025-11-25", "{}"), accept("2099-01-01")}, "unknown"},
		{"not from an answer without a handshake", lines{offer("2026-07-28", "{}"), accept("2026-07-28")}, "2 revision /result/protocolVersion"},
		{"for each session", slices.Concat(lines{legacy}, audio, lines{handshake("2024-11-05")}, audio), "8 schema /result/content/0/type"},
		{"after a probe", lines{request(0, "server/discover", modern), failure(0, -32601), legacy, request(1, "ping", "")}, ""},
		{"after a probe that is answered late", lines{request(9, "server/discover", modern), legacy, failure(9, -32601), request(1, "ping", "")}, ""},
		{"after a refusal", lines{request(1, "tools/list", meta("2099-01-01")), refusal, request(1, "tools/list", modern), result(1, newTools)}, ""},
		{"not when an unknown one is accepted", lines{request(1, "tools/list", meta("2099-01-01")), result(1, newTools)}, "unknown"},
		{"not when an unknown one stays open", lines{request(1, "tools/list", meta("2099-01-01"))}, "unknown"},
		{"beside an unknown one", lines{request(1, "tools/list", meta("2099-01-01")), request(2, "tools/list", modern)}, "1 revision?"},
		{"for notifications", lines{changed, request(1, "tools/list", modern), notification("notifications/initialized", "")}, "3 undefined-method /method"},
		{"for a request that forgot it", lines{request(1, "tools/list", modern), request(2, "tools/list", "{}")}, "2 schema /params"},
		{"for both eras at once", lines{legacy, request(1, "tools/list", modern), notification("notifications/initialized", ""),
			request(2, "tools/list", ""), result(1, newTools), result(2, tools)}, ""},
	})
}

func TestAGivenRevisionOverrules(t *testing.T) {
	run(t, []scenario{
		{"without a handshake", lines{request(1, "ping", ""), result(1, "{}")}, ""},
		{"with another one", lines{offer("2025-11-25", `{"tasks":{}}`), accept("2025-11-25"), request(1, "tasks/list", "")},
			"2 revision? /result/protocolVersion; 3 undefined-method /method"},
		{"after a probe", lines{request(9, "server/discover", modern), failure(9, -32601), handshake("2025-06-18")}, ""},
	}, transcript.WithRevision(protocol.V20250618))
}

func TestValuesAreCheckedAsADefinition(t *testing.T) {
	run(t, []scenario{
		{"each", lines{`{"uri":"file:///a"}`, `{"uri":7}`, `"a"`, `{"uri":"a","_meta":{}}`}, "2 schema /uri; 3 schema; 4 undefined-key? /_meta"},
		{"an array is one value", lines{`[{"uri":"file:///a"}]`}, "1 schema"},
	}, transcript.WithRevision(protocol.V20250326), transcript.WithDefinition("Root"))
}

func TestBadOptionsAreExplained(t *testing.T) {
	old := transcript.WithRevision(protocol.V20241105)
	for want, options := range map[string][]transcript.Option{
		"revision is unknown": {transcript.WithDefinition("Tool")},
		"2099":                {transcript.WithRevision("2099")},
		`did you mean "Tool"`: {old, transcript.WithDefinition("tool")},
		"it is in 2025-03-26": {old, transcript.WithDefinition("AudioContent")},
		"must be positive":    {transcript.WithMaxMessageSize(0)},
	} {
		if _, err := transcript.Check(strings.NewReader("{}"), options...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func TestKnownSendersSettleWhatAFileLeavesOpen(t *testing.T) {
	var findings []transcript.Finding
	checker, err := transcript.NewChecker(func(f transcript.Finding) { findings = append(findings, f) },
		transcript.WithRevision(protocol.V20251125), transcript.WithMaxMessageSize(100))
	if err != nil {
		t.Fatal(err)
	}
	err = errors.Join(
		checker.Message(transcript.Client, []byte(" "+request(1, "ping", "")+"\n")),
		checker.Message(transcript.Client, []byte(result(1, "{}"))),
		checker.Message(transcript.Client, []byte(request(1, "ping", ""))),
		checker.Message(transcript.Server, []byte(request(1, "tools/list", ""))),
		checker.Message(transcript.Server, nil),
		checker.Message(transcript.Server, make([]byte, 101)),
		checker.Close(),
	)
	want := "2 orphan-response /id; 3 reused-id /id; 4 direction /method; 5 syntax; 6 size"
	if diff := cmp.Diff(want, brief(findings)); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}
