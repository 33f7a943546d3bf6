package gojson

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/mcpmill/mcpmill/internal/rawjson"
)

// A fault is an error at a place in the JSON.
type fault struct {
	pointer string
	err     error
}

func (f *fault) Error() string {
	if f.pointer == "" {
		return f.err.Error()
	}
	return f.pointer + ": " + f.err.Error()
}

func (f *fault) Unwrap() error { return f.err }

func (f *fault) under(key []byte) *fault {
	f.pointer = Step(key) + f.pointer
	return f
}

func mismatch(value []byte, expected string) *fault {
	return &fault{err: fmt.Errorf("got %s, expected %s", Describe(value), expected)}
}

func errNoForm(t reflect.Type) error { return fmt.Errorf("the Go type %v has no JSON form", t) }

// Step returns a key as one step of a JSON pointer that is fit for a message:
// short, and printable.
func Step(key []byte) string { return Printable(rawjson.PointerToken(rawjson.Excerpt(key))) }

// Describe returns a few words for a JSON value, for a message.
func Describe(value []byte) string {
	switch value[0] {
	case '{':
		return "an object"
	case '[':
		return "an array"
	}
	return Printable(rawjson.Excerpt(value))
}

// Printable escapes line breaks and other characters that do not print.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
