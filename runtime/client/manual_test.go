package client_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheManualsCodeIsFromTheExamples(t *testing.T) {
	flat := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	examples := flat(string(must(os.ReadFile("example_test.go"))(t)))
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(string(must(os.ReadFile("../../docs/client.md"))(t)), -1)
	if len(blocks) == 0 {
		t.Fatal("the manual has no code")
	}
	for _, block := range blocks {
		if !strings.Contains(examples, flat(block[1])) {
			t.Errorf("not among the compiled examples:\n%s", block[1])
		}
	}
}
