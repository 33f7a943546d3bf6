package protocol_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"

	"github.com/mcpmill/mcpmill/protocol"
)

func Example() {
	result, err := json.Marshal(protocol.CallToolResult{
		Content: []protocol.ContentBlock{&protocol.ResourceLink{Name: "tides", URI: "file:///tides.csv"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, revision := range []protocol.Revision{protocol.V20250326, protocol.V20260728} {
		exact, err := revision.SieveResult(nil, protocol.ToolsCall.Name(), result)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s\n", exact)
	}
	// Output:
	// {"content":[{"type":"text","text":"tides: file:///tides.csv"}]}
	// {"content":[{"type":"resource_link","name":"tides","uri":"file:///tides.csv"}],"resultType":"complete"}
}

func ExampleContentBlock() {
	var result protocol.CallToolResult
	data := []byte(`{"content":[{"type":"text","text":"high water"},{"type":"hologram"}]}`)
	if err := json.Unmarshal(data, &result); err != nil {
		log.Fatal(err)
	}
	for _, block := range result.Content {
		switch block := block.(type) {
		case *protocol.TextContent:
			fmt.Println("text:", block.Text)
		case *protocol.Unknown:
			fmt.Printf("unknown: %s\n", block.JSON)
		}
	}
	// Output:
	// text: high water
	// unknown: {"type":"hologram"}
}

func ExampleRevision_Method() {
	for _, revision := range []protocol.Revision{protocol.V20250326, protocol.V20250618} {
		info, ok := revision.Method(protocol.ElicitationCreate.Name())
		fmt.Printf("%s %t %q\n", revision, ok, info.Result)
	}
	// Output:
	// 2025-03-26 false ""
	// 2025-06-18 true "ElicitResult"
}

func ExampleRevision_ValidateResult() {
	err := protocol.V20250618.ValidateResult("tools/call", []byte(`{"content":[{"type":"text","text":7}]}`))
	fmt.Println(err)
	// Output:
	// /content/0/text: got 7, expected a string
}

func ExampleRevision_CheckResult() {
	for violation := range protocol.V20251125.CheckResult("tools/list", []byte(`{"ttlMs":0}`)) {
		fmt.Printf("%s: %v\n", violation.Rule, &violation)
	}
	// Output:
	// undefined-key: /ttlMs: key "ttlMs" is not defined at 2025-11-25; it is in 2026-07-28
	// schema: missing required key "tools", expected an array
}

func ExampleRevision_SieveResult_noFaithfulForm() {
	result := []byte(`{"resultType":"input_required","requestState":"step-1"}`)
	_, err := protocol.V20251125.SieveResult(nil, "tools/call", result)
	fmt.Println(errors.Is(err, protocol.ErrNoFaithfulForm))
	// Output:
	// true
}

func ExampleRevision_SieveToolResult() {
	schema := []byte(`{"type":"array","items":{"type":"number"}}`)
	exact, err := protocol.V20250618.SieveToolResult(nil, []byte(`{"content":[],"structuredContent":[1.2,0.4]}`), schema)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", exact)
	// Output:
	// {"content":[],"structuredContent":{"result":[1.2,0.4]},"_meta":{"io.github.mcpmill/wrappedOutput":true}}
}
