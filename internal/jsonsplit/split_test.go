package jsonsplit_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/mcpmill/mcpmill/internal/jsonsplit"
	"github.com/mcpmill/mcpmill/internal/rawjson"
)

// split gives "line:value" or "line:!rule" for each value, joined by spaces.
func split(in io.Reader, options jsonsplit.Options) (string, error) {
	var got []string
	err := jsonsplit.Split(in, options, func(v jsonsplit.Value) error {
		if v.Fault != nil {
			got = append(got, fmt.Sprintf("%d:!%s", v.Line, v.Fault.Rule))
		} else {
			got = append(got, fmt.Sprintf("%d:%s", v.Line, rawjson.AppendCompact(nil, v.Data)))
		}
		return nil
	})
	return strings.Join(got, " "), err
}

type splitTest struct{ name, input, want string }

func runSplitTests(t *testing.T, options jsonsplit.Options, tests []splitTest) {
	t.Helper()
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			for _, ending := range []string{"\n", "\r\n", "\r"} {
				input := strings.ReplaceAll(test.input, "\n", ending)
				for _, in := range []io.Reader{strings.NewReader(input), iotest.OneByteReader(strings.NewReader(input))} {
					if got, err := split(in, options); err != nil || got != test.want {
						t.Fatalf("%q endings, %T:\n got %s, %v\nwant %s", ending, in, got, err, test.want)
					}
				}
			}
		})
	}
}

func TestEveryWayOfSavingIsRead(t *testing.T) {
	runSplitTests(t, jsonsplit.Options{Lists: true}, []splitTest{
		{"nothing", " \n\n", ""},
		{"lines", "{\"a\":1}\n\n  {\"b\":\"}\\\"\\\\\"}  \n7\n", `1:{"a":1} 3:{"b":"}\"\\"} 4:7`},
		{"documents", "{\n \"a\": [\n{}\n]\n}{}\n{\n}", `1:{"a":[{}]} 5:{} 6:{}`},
		{"joined files with marks", "\uFEFF{}\n\uFEFF{}", "1:{} 2:{}"},
		{"a list", "[\n  {},\n  [{}],\n  \"a,]\", null\n]\n", `2:{} 3:[{}] 4:"a,]" 4:null`},
		{"a list on one line", "[{},{}]\n\n", "1:{} 1:{}"},
		{"an empty list", "[]", ""},
		{"joined lists", "[{},\n{}]\n[{}]", "1:{} 2:{} 3:{}"},
		{"a first line that is a batch", "[{},{}]\n[{}]\n", "1:[{},{}] 2:[{}]"},
		{"a later batch", "{}\n[\n{}]", "1:{} 2:[{}]"},
		{"events", ": hi\nid: 1\ndata:\n\nevent: message\ndata: {\"a\":\nother: x\ndata:1}\n\ndata: [{}]", `6:{"a":1} 10:[{}]`},
		{"other event types", "data: /post\nevent: endpoint\n\ndata: {}\n\n", "4:{}"},
		{"events with trailing spaces", "event: message \ndata: {} \n \ndata: {}", "2:{} 4:{}"},
		{"events without blank lines", "event: endpoint\ndata: /post\nevent: message\ndata: {}\ndata: {\"a\ndata: {}\n", "4:{} 5:!syntax 6:{}"},
		{"curl -i", "{}\nHTTP/2 200 \ncontent-type: text/event-stream\n\ndata: {}\n\nHTTP/1.1 200 OK\nid: 1\n\n{}HTTP/1.1 202 Accepted\n\n", "1:{} 5:{} 10:{}"},
	})
}

func TestArraysStayWholeWithoutLists(t *testing.T) {
	runSplitTests(t, jsonsplit.Options{}, []splitTest{{"array", "[\n{}]", "1:[{}]"}})
}

func TestReadingGoesOnAfterAFault(t *testing.T) {
	deep := func(n int) string { return `{"a":` + strings.Repeat("[", n-1) + strings.Repeat("]", n-1) + "}" }
	runSplitTests(t, jsonsplit.Options{Lists: true}, []splitTest{
		{"log lines", "ready\n[INFO] it's \"up\n2026-01-01 x\n{}", "1:!syntax 2:!syntax 3:!syntax 4:{}"},
		{"cut at the head", ":1}\n{}", "1:!syntax 2:{}"},
		{"cut in a string", "{\"a\n{}", "1:!syntax 2:{}"},
		{"cut before a value", "{\"a\":\n{\"b\":[\n{}\n{}\n", "1:!syntax 2:!syntax 3:{} 4:{}"},
		{"cut, and the next line is the last", "{\"a\":\n{}", "1:!syntax 2:{}"},
		{"cut, and the next line is indented", "{\"a\":1\n {\"jsonrpc\":1}", `1:!syntax 2:{"jsonrpc":1}`},
		{"a cut first batch", "[{},{\"a\n{}\n[{}]\n", "1:{} 1:!syntax 2:{} 3:[{}]"},
		{"two on a line", `{"a":1,"a":2}{}`, "1:!syntax 1:{}"},
		{"pretty, without a quote", "{\n  \"a: [\n    {}\n  ]\n}\n{\n}", "1:!syntax 6:{}"},
		{"pretty, cut", "{\n  \"a\":\n{\n  \"b\": 1\n}\n{}", `1:!syntax 3:{"b":1} 6:{}`},
		{"an element", "[\n  {\n    \"a\n  },\n  {}\n]", "2:!syntax 5:{}"},
		{"a list without its end", "[\n{},\n", "2:{} 1:!syntax"},
		{"a list with a last comma", "[{},\n]", "1:{} 2:!syntax"},
		{"a list without commas", "[{}\n{}\n{}]", "1:{} 2:!syntax 2:{} 3:{}"},
		{"an event", "data: {\"a\":\n\ndata: oops\n\ndata: {}\n\n", "1:!syntax 3:!syntax 5:{}"},
		{"depth", deep(1000) + "\n" + deep(1001) + "\n" + strings.Repeat("[", 2000) + "\n{}", "1:" + deep(1000) + " 2:!depth 3:!depth 4:{}"},
	})
}

func TestLargeValuesAreSkipped(t *testing.T) {
	long := strings.Repeat("x", 2000)
	runSplitTests(t, jsonsplit.Options{Lists: true, MaxSize: 9}, []splitTest{
		{"at the limit", `{"a":123}` + "\n" + `{"a":1234}`, `1:{"a":123} 2:!size`},
		{"each element counts alone", `[{"a":123},{"a":"` + long + `"},{}]`, `1:{"a":123} 1:!size 1:{}`},
		{"pretty", "{\n\"a\":\"" + long + "\",\n\"b\":\n{}\n}\n{}", "1:!size 6:{}"},
		{"cut", `{"a":"` + long + "\n{\"a\":12345\n{}", "1:!size 2:!size 3:{}"},
		{"text", long + "\n{}", "1:!size 2:{}"},
		{"an event", "data: \"" + long + "\"\n\ndata: {}\n\n", "1:!size 3:{}"},
	})
}

func TestWideEncodingsAreDecoded(t *testing.T) {
	for _, wide := range []encoding.Encoding{
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		unicode.UTF16(unicode.BigEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), utf32.UTF32(utf32.BigEndian, utf32.UseBOM),
	} {
		input, err := wide.NewEncoder().String("{\"é\":\"😀\"}\r\n{}")
		if err != nil {
			t.Fatal(err)
		}
		got, err := split(iotest.OneByteReader(strings.NewReader(input)), jsonsplit.Options{})
		if want := `1:{"é":"😀"} 2:{}`; err != nil || got != want {
			t.Errorf("%v: got %s, %v; want %s", wide, got, err, want)
		}
	}
}

func TestFaultsSayWhereAndWhatWasSkipped(t *testing.T) {
	var got []string
	input := "{\n  \"a\": 1,\n  \"a\": 2\n}\n{\n  \"b: 1\n}\n{\"c\":1\n{\"d\":"
	err := jsonsplit.Split(strings.NewReader(input), jsonsplit.Options{}, func(v jsonsplit.Value) error {
		got = append(got, v.Fault.Pointer+" "+v.Fault.Message)
		return nil
	})
	want := []string{
		"/a duplicate key (line 3, column 3)",
		" a string is not closed at the end of its line (line 6, column 8); lines up to 7 are not checked",
		" the JSON is cut off, or lacks a comma, before the next bracket (line 9, column 1)",
		" the JSON is cut off: the input ends before its closing bracket",
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestAFailedReadIsNotTheFilesFault(t *testing.T) {
	failure := errors.New("disk")
	got, err := split(io.MultiReader(strings.NewReader("{}\n{\"a\":"), iotest.ErrReader(failure)), jsonsplit.Options{})
	if got != "1:{}" || !errors.Is(err, failure) {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestOpeningBracketsAreNotRescannedForEveryLine(t *testing.T) {
	got, err := split(strings.NewReader(strings.Repeat("[\n", 200_000)), jsonsplit.Options{})
	if faults := strings.Count(got, "!"); err != nil || faults == 0 || faults > 20 {
		t.Errorf("%d faults, %v", faults, err)
	}
}

func TestACutLineCostsOnlyItself(t *testing.T) {
	const line = `{"jsonrpc":"2.0","a":[{"b":"}\"\u00e9"},[1.5,null]],"c":{}}`
	for cut := 1; cut < len(line); cut++ {
		got, err := split(strings.NewReader(line[:cut]+"\n"+line+"\n"+line), jsonsplit.Options{Lists: true})
		if want := "1:!syntax 2:" + line + " 3:" + line; err != nil || got != want {
			t.Errorf("%s: got %s, %v", line[:cut], got, err)
		}
	}
}

func TestChunkingDoesNotChangeTheValues(t *testing.T) {
	pieces := []string{"{", "}", "[", "]", "{}", `"a":`, `"`, `\`, ",", "1", " ", "\n", "\n", "\r", "\uFEFF", "data:", "event:", ":", "HTTP/1.1 200"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		var input string
		for range random.IntN(40) {
			input += pieces[random.IntN(len(pieces))]
		}
		options := jsonsplit.Options{Lists: true, MaxSize: random.IntN(30)}
		whole, err1 := split(strings.NewReader(input), options)
		bytewise, err2 := split(iotest.OneByteReader(strings.NewReader(input)), options)
		if err := errors.Join(err1, err2); err != nil || whole != bytewise {
			t.Fatalf("%q: %s at once, %s byte by byte, %v", input, whole, bytewise, err)
		}
	}
}
