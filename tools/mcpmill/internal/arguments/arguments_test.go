package arguments_test

import (
	"strings"
	"testing"

	"github.com/mcpmill/mcpmill/tools/mcpmill/internal/arguments"
)

func TestTheSchemaTypesAValue(t *testing.T) {
	for _, test := range []struct{ schema, texts, want string }{
		{`{"type":"string"}`, `12`, `"12"`},
		{`{"type":"string"}`, `"a"`, `"\"a\""`},
		{`{"type":"string"}`, ``, `""`},
		{`{"type":"number"}`, ` 12 `, `12`},
		{`{"type":"number"}`, ``, `got "", expected JSON of type number`},
		{`{"type":["string","null"]}`, `null`, `"null"`},
		{`{"anyOf":[{"type":"integer"},{"type":"null"}]}`, `null`, `null`},
		{`{"enum":["1","2"]}`, `1`, `"1"`},
		{`{"enum":[1,2]}`, `1`, `1`},
		{`{"$ref":"#/$defs/a~1b"}`, `true`, `"true"`},
		{`{"$ref":"#/properties/x"}`, `true`, `true`},
		{`{}`, `{"a": 1}`, `{"a":1}`},
		{`true`, `words`, `"words"`},
		{`{"type":"array","items":{"type":"integer"}}`, `1`, `[1]`},
		{`{"type":"array","items":{"$ref":"#/$defs/a~1b"}}`, `1|2`, `["1","2"]`},
		{`{"type":"array"}`, `[1, 2]`, `[1,2]`},
		{`{"type":"array"}`, `[1, 2`, `got "[1, 2", expected JSON of type array`},
		{`{"type":"string"}`, `a|b`, `it is given more than once, but is no array`},
	} {
		property, _ := arguments.NewSchema([]byte(`{"$defs":{"a/b":{"type":"string"}},"properties":{"x":` + test.schema + `}}`)).Property("x")
		value, err := property.Value(strings.Split(test.texts, "|")...)
		got := string(value)
		if err != nil {
			got = err.Error()
		}
		if got != test.want {
			t.Errorf("%s under %s: got %s, want %s", test.texts, test.schema, got, test.want)
		}
	}
}
