package protocol_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/protocol/internal/oracle"
)

const smallCall = `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"_meta":{` +
	`"io.modelcontextprotocol/protocolVersion":"2026-07-28",` +
	`"io.modelcontextprotocol/clientInfo":{"name":"harbour","version":"1.4.0"},` +
	`"io.modelcontextprotocol/clientCapabilities":{}},` +
	`"name":"tide_table","arguments":{"port":"Bergen","days":3}}}`

func toolList(count int) []byte {
	tools := make([]string, count)
	for i := range tools {
		tools[i] = fmt.Sprintf(`{"name":"tide_table_%d","title":"Tide table %[1]d",`+
			`"description":"Lists high and low water at a port for the coming days, in local time.",`+
			`"inputSchema":{"type":"object","properties":{"port":{"type":"string","description":"Name of the port"},`+
			`"days":{"type":"integer","minimum":1,"maximum":14},"unit":{"type":"string","enum":["m","ft"]}},"required":["port"]},`+
			`"outputSchema":{"type":"object","properties":{"levels":{"type":"array","items":{"type":"number"}}}},`+
			`"annotations":{"readOnlyHint":true,"openWorldHint":false}}`, i)
	}
	return fmt.Appendf(nil, `{"resultType":"complete","ttlMs":60000,"cacheScope":"public","tools":[%s]}`, strings.Join(tools, ","))
}

func BenchmarkValidate(b *testing.B) {
	for _, payload := range []struct {
		name, definition string
		json             []byte
	}{
		{"small-call", "CallToolRequest", []byte(smallCall)},
		{"100-tools", "ListToolsResult", toolList(100)},
	} {
		b.Run(payload.name+"/mcpmill", func(b *testing.B) {
			measure(b, payload.json, func() error { return protocol.V20260728.Validate(payload.definition, payload.json) })
		})
		b.Run(payload.name+"/jsonschema-v5", func(b *testing.B) {
			shape := oracle.Load(b, string(protocol.V20260728)).Shape(payload.definition)
			measure(b, payload.json, func() error {
				value, err := oracle.Decode(payload.json)
				if err != nil {
					return err
				}
				return shape.Validate(value)
			})
		})
	}
}

func BenchmarkSieve100Tools(b *testing.B) {
	list := toolList(100)
	for _, revision := range protocol.Revisions() {
		b.Run(string(revision), func(b *testing.B) {
			var out []byte
			measure(b, list, func() (err error) {
				out, err = revision.SieveResult(out[:0], "tools/list", list)
				return err
			})
		})
	}
}

func measure(b *testing.B, input []byte, operation func() error) {
	b.Helper()
	b.SetBytes(int64(len(input)))
	b.ReportAllocs()
	for b.Loop() {
		if err := operation(); err != nil {
			b.Fatal(err)
		}
	}
}
