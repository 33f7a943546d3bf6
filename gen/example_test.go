package gen_test

import (
	"fmt"
	"log"

	"github.com/mcpmill/mcpmill/gen"
)

func ExampleDiff() {
	changes, err := gen.Diff("2025-03-26", "2025-06-18")
	if err != nil {
		log.Fatal(err)
	}
	for _, change := range changes {
		if change.Kind == "method" && change.Action == "added" {
			fmt.Println(change.Path, "from", change.Direction)
		}
	}
	// Output: elicitation/create from server to client
}
