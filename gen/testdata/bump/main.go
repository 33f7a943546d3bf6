// This program builds only after the bump that TestABumpIsASchemaFileAndGoGenerate
// invents. It uses all that the bump adds, and prints output.txt.
package main

import (
	"encoding/json"
	"fmt"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/protocol/v29990115"
)

const newer, older = protocol.V29990115, protocol.V20250618

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// verdict gives the rule and pointer of a violation.
func verdict(err error) string {
	if violation, ok := err.(*protocol.Violation); ok {
		return fmt.Sprintf("%s %q", violation.Rule, violation.Pointer)
	}
	return fmt.Sprint(err)
}

// send sieves a result for a revision, and checks that it came out exact.
func send[P, R any](to protocol.Revision, method protocol.Method[P, R], result R) []byte {
	out := must(to.SieveResult(nil, method.Name(), must(json.Marshal(result))))
	for violation := range to.CheckResult(method.Name(), out) {
		panic(violation)
	}
	// A map sorts the keys.
	var sorted map[string]any
	must(0, json.Unmarshal(out, &sorted))
	fmt.Printf("%s for %s: %s\n", method.Name(), to, must(json.Marshal(sorted)))
	return out
}

func main() {
	fmt.Println("latest:", protocol.Latest())

	spin := protocol.WidgetsSpin
	for _, turns := range []int64{2, 0} {
		params := must(json.Marshal(protocol.SpinWidgetRequestParams{Turns: turns}))
		_, err := newer.SieveParams(nil, spin.Name(), params)
		fmt.Printf("%d turns: %s\n", turns, verdict(err))
	}
	spun := send(newer, spin, protocol.SpinWidgetResult{Angle: 1.5})
	fmt.Println("old peer:", verdict(older.ValidateResult(spin.Name(), spun)))
	fmt.Println("no angle:", verdict(newer.ValidateResult(spin.Name(), []byte(`{"resultType":"complete"}`))))

	tools := protocol.ListToolsResult{Tools: []protocol.Tool{
		{Name: "a", Title: "A", Cost: new(int64(3)), InputSchema: []byte(`{"type":"object"}`)},
	}}
	send(newer, protocol.ToolsList, tools)
	send(older, protocol.ToolsList, tools)
	fmt.Println("negative cost:", verdict(newer.Validate("Tool", []byte(`{"name":"a","cost":-1,"inputSchema":{"type":"object"}}`))))

	video := protocol.CallToolResult{Content: []protocol.ContentBlock{&protocol.VideoContent{URI: "clip:1"}}}
	sent := send(newer, protocol.ToolsCall, video)
	send(older, protocol.ToolsCall, video)
	fmt.Println("old peer:", verdict(older.ValidateResult("tools/call", sent)))

	var exact v29990115.CallToolResult
	must(0, json.Unmarshal(sent, &exact))
	fmt.Println("decoded:", exact.Content[0].(*v29990115.VideoContent).URI)
}
