package oracle

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Decode parses one JSON value into maps, slices and json.Numbers.
func Decode(data []byte) (any, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return nil, errors.New("text follows the JSON value")
	}
	return value, nil
}

// MustDecode is Decode that fails the test on an error.
func MustDecode(t testing.TB, data []byte) any {
	t.Helper()
	value, err := Decode(data)
	if err != nil {
		t.Fatalf("%v in %s", err, data)
	}
	return value
}

// At returns the value below a path of keys, or nil.
func At(value any, keys ...string) any {
	for _, key := range keys {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value
}

// Object returns the object below a path of keys, or nil.
func Object(value any, keys ...string) map[string]any {
	object, _ := At(value, keys...).(map[string]any)
	return object
}

// List returns the array below a path of keys, or nil.
func List(value any, keys ...string) []any {
	list, _ := At(value, keys...).([]any)
	return list
}

// Keys returns an object's keys in order, which keeps seeded tests repeatable.
func Keys(object map[string]any) []string { return slices.Sorted(maps.Keys(object)) }

// Step appends a key to a JSON pointer.
func Step(pointer, key string) string {
	return pointer + "/" + strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1")
}

// Difference is a place where two JSON values differ in meaning.
type Difference struct {
	Pointer   string
	Want, Got any // Absent{} for a key that one side lacks
}

// Absent stands for a missing key in a Difference.
type Absent struct{}

func (d Difference) String() string {
	return fmt.Sprintf("at %q: want %s, got %s", d.Pointer, show(d.Want), show(d.Got))
}

func show(value any) string {
	if value == (Absent{}) {
		return "no key"
	}
	data, err := json.Marshal(value)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

// Diff compares two decoded values. Numbers are compared exactly, whatever their
// spelling.
func Diff(want, got any) []Difference { return diff(nil, "", want, got) }

func diff(found []Difference, pointer string, want, got any) []Difference {
	switch want := want.(type) {
	case map[string]any:
		if got, ok := got.(map[string]any); ok {
			return diffObjects(found, pointer, want, got)
		}
	case []any:
		if got, ok := got.([]any); ok && len(got) == len(want) {
			for i := range want {
				found = diff(found, Step(pointer, strconv.Itoa(i)), want[i], got[i])
			}
			return found
		}
	case json.Number:
		if got, ok := got.(json.Number); ok && sameNumber(want, got) {
			return found
		}
	default:
		if reflect.DeepEqual(want, got) {
			return found
		}
	}
	return append(found, Difference{pointer, want, got})
}

func diffObjects(found []Difference, pointer string, want, got map[string]any) []Difference {
	for _, key := range Keys(want) {
		value, ok := got[key]
		if !ok {
			value = Absent{}
		}
		found = diff(found, Step(pointer, key), want[key], value)
	}
	for _, key := range Keys(got) {
		if _, ok := want[key]; !ok {
			found = append(found, Difference{Step(pointer, key), Absent{}, got[key]})
		}
	}
	return found
}

func sameNumber(a, b json.Number) bool {
	if a == b {
		return true
	}
	x, okA := new(big.Rat).SetString(string(a))
	y, okB := new(big.Rat).SetString(string(b))
	return okA && okB && x.Cmp(y) == 0
}

// place is a value inside a document, with the means to replace it.
type place struct {
	value any
	set   func(any)
}

// places lists a document's root and every value below it.
func places(root *any) []place {
	found := []place{{*root, func(value any) { *root = value }}}
	for i := 0; i < len(found); i++ {
		switch parent := found[i].value.(type) {
		case map[string]any:
			for _, key := range Keys(parent) {
				found = append(found, place{parent[key], func(value any) { parent[key] = value }})
			}
		case []any:
			for index, item := range parent {
				found = append(found, place{item, func(value any) { parent[index] = value }})
			}
		}
	}
	return found
}
