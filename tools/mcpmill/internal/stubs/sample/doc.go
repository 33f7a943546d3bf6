// Package sample is what "mcpmill stubs" writes for tools.json. Its tests show how such code behaves.
package sample

//go:generate go run github.com/mcpmill/mcpmill/tools/mcpmill stubs -o client.go tools.json
