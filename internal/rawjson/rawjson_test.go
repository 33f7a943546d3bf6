package rawjson_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpmill/mcpmill/internal/rawjson"
)

func manyKeys(last string) string {
	var b strings.Builder
	for i := range 40 {
		fmt.Fprintf(&b, `"k%d":%d,`, i, i)
	}
	return "{" + b.String() + `"` + last + `":0}`
}

var seeds = []string{
	``, ` `, `{}`, ` [ ] `, `{"a":1,}`, `[1,]`, `[1 2]`, `{"a" 1}`, `{"a":1}x`, `{"a":1}{}`, `tru`, `nul`, `-`, `-0`, `01`, `1.`, `1.e1`, `1e`, `1E+2`, `-e5`,
	`"\x"`, `"\u12"`, `"\ud800"`, `"\ud800\u0041"`, `"\udc00\ud800"`, `"\ud83d\ude00"`, "\"\xff\"", "\"tab\t\"", `"é\\"`, `"\\\""`, `"unterminated`,
	`{"a":1,"a":2}`, `{"a":1,"\u0061":2}`, `{"\ud800":1,"\ud801":2}`, `{"a":{"a":1},"b":[{"a":"} ]"}]}`, manyKeys("k7"), manyKeys("new"),
	"{\n \"é\\n\" : [ 1.5e3 , true , null , \"a b\\\\\" ] \r\n}",
}

// FuzzAgreesWithJSONText holds the scanner and the cursor to the library that
// they stand in for.
func FuzzAgreesWithJSONText(f *testing.F) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) > rawjson.MaxDepth {
			t.Skip("may be too deep, which jsontext allows")
		}
		if err := rawjson.Check(data); (err == nil) != jsontext.Value(data).IsValid() {
			t.Fatalf("Check(%q) = %v; jsontext disagrees", data, err)
		}
		repaired, err := rawjson.Repair(data)
		if (err == nil) != jsontext.Value(data).IsValid(jsontext.AllowInvalidUTF8(true)) {
			t.Fatalf("Repair(%q) = %v; jsontext disagrees", data, err)
		}
		if err != nil {
			return
		}
		want := jsontext.Value(bytes.Clone(data))
		if err := want.Format(jsontext.AllowInvalidUTF8(true)); err != nil {
			t.Fatal(err)
		}
		if got := rebuild(rawjson.Trim(repaired)); !bytes.Equal(got, want) {
			t.Fatalf("rebuilt %q as %s, want %s", data, got, want)
		}
		var compact bytes.Buffer
		if err := json.Compact(&compact, repaired); err != nil {
			t.Fatal(err)
		}
		if got := rawjson.AppendCompact(nil, repaired); !bytes.Equal(got, compact.Bytes()) {
			t.Fatalf("compacted %q as %s", data, got)
		}
	})
}

func rebuild(value []byte) []byte {
	switch {
	case rawjson.IsObject(value):
		out := []byte("{}")
		for key, member := range rawjson.Members(value) {
			out = rawjson.Set(out, string(key), rebuild(member))
		}
		return out
	case rawjson.IsArray(value):
		var elements [][]byte
		for element := range rawjson.Elements(value) {
			elements = append(elements, rebuild(element))
		}
		return rawjson.Array(elements...)
	}
	if text, ok := rawjson.String(value); ok {
		return rawjson.Quote(text)
	}
	return value
}

func TestErrorsSayWhereAndWhy(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	if err := rawjson.Check([]byte(nested(rawjson.MaxDepth))); err != nil {
		t.Errorf("at the depth limit: %v", err)
	}
	for input, want := range map[string]rawjson.Error{
		`{"a":{"b":1,"b":2}}`:        {Pointer: "/a/b", Offset: 12, Reason: "duplicate key", Duplicate: true},
		`{} x`:                       {Offset: 3, Reason: "text after the JSON value"},
		``:                           {Reason: "no JSON value"},
		nested(rawjson.MaxDepth + 1): {Offset: rawjson.MaxDepth, Reason: "nested deeper than 1000 levels", TooDeep: true},
	} {
		var got *rawjson.Error
		if !errors.As(rawjson.Check([]byte(input)), &got) || *got != want {
			t.Errorf("Check(%.30q) = %+v, want %+v", input, got, want)
		}
	}
}

func TestNumbersAreExact(t *testing.T) {
	numbers := strings.Fields(`0 -0 0.0 0e9 1 1.0 10 1e1 100e-2 0.001e3 1.5 -1.5 -1e-400 1.00000000000000000001 120 12e-1
		9223372036854775807 9223372036854775808 -9223372036854775808 -9223372036854775809 9007199254740995 1e19 1e400`)
	exact := func(number string) *big.Rat { r, _ := new(big.Rat).SetString(number); return r }
	for _, a := range numbers {
		want := exact(a)
		if got := rawjson.IsInteger([]byte(a)); got != want.IsInt() {
			t.Errorf("IsInteger(%s) = %v", a, got)
		}
		if got, ok := rawjson.Int64([]byte(a)); ok != (want.IsInt() && want.Num().IsInt64()) || ok && got != want.Num().Int64() {
			t.Errorf("Int64(%s) = %d, %v", a, got, ok)
		}
		for _, b := range numbers {
			if got := rawjson.CompareNumbers([]byte(a), []byte(b)); got != want.Cmp(exact(b)) {
				t.Errorf("CompareNumbers(%s, %s) = %d", a, b, got)
			}
		}
	}
	if !rawjson.IsInteger([]byte("1e99999999999999999999999")) {
		t.Error("a huge exponent makes an integer")
	}
}

func BenchmarkCheck(b *testing.B) {
	tool := `{"name":"forecast","description":"Tells the weather in a city for the coming days.","inputSchema":{"type":"object","properties":{"city":{"type":"string"},"days":{"type":"integer","maximum":14}},"required":["city"]}}`
	data := []byte("[" + strings.Repeat(tool+",", 99) + tool + "]")
	for name, valid := range map[string]func() bool{
		"rawjson":  func() bool { return rawjson.Check(data) == nil },
		"jsontext": func() bool { return jsontext.Value(data).IsValid() },
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				if !valid() {
					b.Fatal("refused")
				}
			}
		})
	}
}
