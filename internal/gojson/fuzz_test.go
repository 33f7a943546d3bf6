package gojson_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"testing"

	"github.com/mcpmill/mcpmill/internal/gojson"
	"github.com/mcpmill/mcpmill/internal/rawjson"
)

func FuzzDecodedValuesEncodeStablyAndAsEncodingJSONReadsThem(f *testing.F) {
	f.Add([]byte(`{"id":1.0,"note":"\u00e9","Label":"l","inner":{"N":1e2},"-":-0,"small":255,"quoted":"7","pointer":"1","flag":"true","text":"\"a\"","Delay":"5"}`))
	f.Add([]byte(`{"Bytes":"YQ==","Octets":"","Array":[1,2,3],"Single":1e38,"Double":1e-320,"Huge":18446744073709551615,"ByNumber":{"-1":null},"ByName":{"":[{}]}}`))
	f.Add([]byte(`[9007199254740993,0.1,1e400,{"a":null},false]`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if rawjson.Check(data) != nil {
			return
		}
		encodesStably[any](t, data)
		if encoded, ours := encodesStably[wide](t, data); encoded != nil {
			var theirs wide
			if err := json.Unmarshal(encoded, &theirs); err != nil || !reflect.DeepEqual(ours, theirs) {
				t.Fatalf("%s\nours: %+v\nencoding/json's: %+v, %v", encoded, ours, theirs, err)
			}
		}
	})
}

// encodesStably returns the encoding of what data decodes to, if anything, and what that decodes to.
func encodesStably[T any](t *testing.T, data []byte) (encoded []byte, second T) {
	var first T
	if gojson.Unmarshal(data, &first) != nil {
		return nil, second
	}
	encoded, err := gojson.Append(nil, first)
	if err := errors.Join(err, rawjson.Check(encoded)); err != nil {
		t.Fatalf("%s\nbecame %s\n%v", data, encoded, err)
	}
	decodeErr := gojson.Unmarshal(encoded, &second)
	again, err := gojson.Append(nil, second)
	if err := errors.Join(decodeErr, err); err != nil || !bytes.Equal(again, encoded) {
		t.Fatalf("%s\nfirst pass: %s\nsecond pass: %s, %v", data, encoded, again, err)
	}
	return encoded, second
}
