package protocol_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/mcpmill/mcpmill/internal/rawjson"
	"github.com/mcpmill/mcpmill/internal/sieve"
	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/protocol/internal/oracle"
)

const wrapMark = `"_meta":{"` + protocol.MetaWrappedOutput + `":true}`

func toolWithOutput(schema string) string {
	return `{"tools":[{"name":"a","inputSchema":{"type":"object"},"outputSchema":` + schema + `}]}`
}

func TestSieveWrapsOutputThatIsNotAnObject(t *testing.T) {
	sieveResults(t, []sieveCase{
		{"value", jun2025, "tools/call", `{"content":[],"structuredContent":[1]}`, `{"content":[],"structuredContent":{"result":[1]},` + wrapMark + `}`},
		{
			"beside other _meta", nov2025, "tools/call",
			`{"_meta":{"a":1},"content":[],"structuredContent":false}`,
			`{"_meta":{"a":1,"` + protocol.MetaWrappedOutput + `":true},"content":[],"structuredContent":{"result":false}}`,
		},
		{
			"schema", nov2025, "tools/list", toolWithOutput(`{"type":"array","items":{"$ref":"#"}}`),
			`{"tools":[{"name":"a","inputSchema":{"type":"object"},` + wrapMark + `,"outputSchema":{"type":"object","required":["result"],
				"properties":{"result":{"type":"array","items":{"$ref":"#/properties/result"}}}}}]}`,
		},
		{"object schema", nov2025, "tools/list", toolWithOutput(`{"type":"object","properties":{"a":{"$ref":"#"}}}`), ""},
		{"any value is fine later", jul2026, "tools/call", `{"content":[],"structuredContent":[1],"resultType":"complete"}`, ""},
	})
}

func TestWrappedSchemaJudgesWrappedValuesAsBefore(t *testing.T) {
	schemas := map[string]string{
		"array":              `{"type":"array","items":{"type":"integer"}}`,
		"anything":           `{}`,
		"object or null":     `{"type":["object","null"],"required":["a"]}`,
		"union":              `{"anyOf":[{"type":"object","required":["result"]},{"type":"string"}]}`,
		"object":             `{"type":"object","properties":{"a":false}}`,
		"root reference":     `{"type":"array","items":{"$ref":"#"}}`,
		"definitions":        `{"type":"array","items":{"$ref":"#/$defs/n"},"$defs":{"n":{"type":"integer"}}}`,
		"escaped reference":  `{"type":"array","items":{"\u0024ref":"\u0023\/$defs/n"},"$defs":{"n":{"type":"integer"}}}`,
		"anchor":             `{"type":"array","items":{"$ref":"#n"},"$defs":{"n":{"$anchor":"n","type":"integer"}}}`,
		"own base":           `{"$id":"https://example.com/s","type":"array","items":{"$ref":"#/$defs/n"},"$defs":{"n":{"type":"integer"}}}`,
		"inner base":         `{"type":"array","items":{"$id":"https://example.com/s","$ref":"#/$defs/n","$defs":{"n":{"type":"integer"}}}}`,
		"dynamic reference":  `{"type":"array","items":{"$dynamicRef":"#/$defs/n"},"$defs":{"n":{"type":"integer"}}}`,
		"reference as data":  `{"anyOf":[{"const":{"$ref":"#"}},{"enum":[[{"$ref":"#"}]]}]}`,
		"wrapper's path":     `{"properties":{"result":{"type":"integer"},"a":{"$ref":"#/properties/result"}},"default":{"$ref":"#/properties/result"}}`,
		"inner base's path":  `{"items":{"$id":"https://example.com/s","$ref":"#/properties/result","properties":{"result":{"type":"integer"}}}}`,
		"keyword as a name":  `{"properties":{"const":{"$ref":"#/$defs/enum"},"$id":true},"$defs":{"enum":{"$ref":"#/$defs/n"},"n":{"type":"integer"}}}`,
		"an earlier dialect": `{"$schema":"http://json-schema.org/draft-07/schema#","type":"array","items":[{"$ref":"#/definitions/n"}],"definitions":{"n":{"type":"integer"}}}`,
	}
	values := []string{
		`null`, `1`, `"s"`, `[]`, `[1]`, `["s"]`, `[[]]`, `{}`, `{"a":1}`, `{"result":1}`,
		`{"const":1}`, `{"const":"s"}`, `{"$ref":"#"}`, `[{"$ref":"#"}]`,
	}
	for name, schema := range schemas {
		t.Run(name, func(t *testing.T) {
			for _, revision := range []protocol.Revision{jun2025, nov2025} {
				before, after := jsonschema.MustCompileString("mem:///before", schema), sievedOutputSchema(t, revision, schema)
				for _, value := range values {
					valid := before.Validate(oracle.MustDecode(t, []byte(value))) == nil
					out, err := revision.SieveToolResult(nil, []byte(`{"content":[],"structuredContent":`+value+`}`), []byte(schema))
					if err != nil {
						if valid {
							t.Errorf("%s: %v", value, err)
						}
						continue
					}
					if err := after.Validate(oracle.At(oracle.MustDecode(t, out), "structuredContent")); (err == nil) != valid {
						t.Errorf("%s (valid: %t) became %s: %v", value, valid, out, err)
					}
					again, err := revision.SieveToolResult(nil, out, []byte(schema))
					if err != nil {
						t.Fatal(err)
					}
					assertSameJSON(t, again, string(out))
				}
			}
		})
	}
}

// sievedOutputSchema also checks that unwrapping gives the schema back.
func sievedOutputSchema(t *testing.T, revision protocol.Revision, schema string) *jsonschema.Schema {
	t.Helper()
	out, err := revision.SieveResult(nil, "tools/list", []byte(toolWithOutput(schema)))
	if err != nil {
		t.Fatal(err)
	}
	sieved, err := json.Marshal(oracle.At(oracle.List(oracle.MustDecode(t, out), "tools")[0], "outputSchema"))
	if err != nil {
		t.Fatal(err)
	}
	if tool := slices.Collect(rawjson.Elements(rawjson.Get(out, "tools")))[0]; sieve.IsWrapped(tool) {
		assertSameJSON(t, sieve.UnwrapSchema(rawjson.Get(tool, "outputSchema")), schema)
	}
	compiled, err := jsonschema.CompileString("mem:///after", string(sieved))
	if err != nil {
		t.Fatalf("%s: %v", sieved, err)
	}
	return compiled
}
