package main

import (
	"os"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/internal/selfexec"
	"github.com/mcpmill/mcpmill/runtime/mcptest"
)

func TestMain(m *testing.M) { selfexec.Main(m, main) }

func TestItGreetsAtEveryRevision(t *testing.T) {
	mcptest.EachRevision(t, func(t *testing.T, r protocol.Revision) {
		c := selfexec.Connect(t, r, os.Args[0])
		if got, err := client.CallToolAs[string](t.Context(), c, "greet", person{Name: "Ada"}); got != "Hello, Ada!" {
			t.Errorf("got %q, %v", got, err)
		}
	})
}
