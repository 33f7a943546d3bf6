package rawjson_test

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmill/mcpmill/internal/rawjson"
)

// Strings are read and written a word at a time, so each piece must be right at each offset.
func TestLongStringsAgreeWithEncodingJSON(t *testing.T) {
	pieces := []string{`"`, `\`, "a", "!", "#", "]", "\n", "\x01", "\x7f", "é", "¢", "ܜ", "€", "😀", "\xff", "<", strings.Repeat("plain ", 30)}
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var built strings.Builder
		chosen := random.Perm(len(pieces))[:1+random.IntN(4)]
		for range random.IntN(200) {
			built.WriteString(pieces[chosen[random.IntN(len(chosen))]])
			built.WriteString(`"`[:random.IntN(2)])
		}
		text := built.String()
		want := string([]rune(text))
		ours := rawjson.Quote(text)
		if got := ""; json.Unmarshal(ours, &got) != nil || got != want {
			t.Fatalf("%q is written as %s", text, ours)
		}
		theirs, _ := json.Marshal(text)
		for _, quoted := range [][]byte{ours, theirs} {
			object := rawjson.Set(rawjson.Set(nil, "a", quoted), "b", quoted)
			if err := rawjson.Check(object); err != nil {
				t.Fatalf("%s: %v", object, err)
			}
			for _, key := range []string{"a", "b"} {
				if got, _ := rawjson.String(rawjson.Get(object, key)); got != want {
					t.Fatalf("%q of %s is read as %q", key, object, got)
				}
			}
		}
	}
}

func TestAnOutlineHasTheSameMembers(t *testing.T) {
	for _, text := range []string{
		`{}`, ` [{"a":1}] `, `"a"`, ` { "\u0061" : {"b":[{"c":1}],"d":2} , "e" : "}" } `, `{"a":"\ud800","b":"` + "\xff" + `","c":1}`,
		`{"1":1,"2":[],"3":{"x":3},"4":null,"5":"5","6":6e0,"7":{"y":7},"8":true}`,
	} {
		outline, err := rawjson.Read([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		var got, want []string
		for key, value := range outline.Members() {
			got = append(got, string(key), string(value))
		}
		for key, value := range rawjson.Members(outline.JSON) {
			want = append(want, string(key), string(value))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
