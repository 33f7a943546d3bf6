package schema_test

import (
	"fmt"
	"io/fs"

	"github.com/mcpmill/mcpmill/schema"
)

func ExampleModels() {
	fmt.Println(fs.Glob(schema.Models(), "2025-*/model"))
	// Output: [2025-03-26/model 2025-06-18/model 2025-11-25/model] <nil>
}
