// Package trusted hands the runtime the tables and the codec behind package
// protocol. The exported API checks the syntax of all input; the runtime has
// done that once for the whole message, and must not pay for it at each step.
package trusted

import (
	"github.com/mcpmill/mcpmill/internal/codec"
	"github.com/mcpmill/mcpmill/internal/shape"
)

// Package protocol sets these as it is initialised, and nothing changes them.
var (
	// Table returns the table of a revision, which is empty for an unknown one.
	Table func(revision string) *shape.Table
	// Types is the codec of the merged types.
	Types *codec.Registry
)
