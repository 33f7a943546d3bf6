package protocol_test

import (
	"encoding/json"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/protocol/internal/oracle"
	"github.com/mcpmill/mcpmill/protocol/internal/roundtrip"
)

// typedMethod is what a method's variable says through its type arguments.
type typedMethod struct {
	name           string
	params, result reflect.Type
}

func request[P, R any](method protocol.Method[P, R]) typedMethod {
	return typedMethod{method.Name(), reflect.TypeFor[P](), reflect.TypeFor[R]()}
}

func notification[P any](method protocol.Notification[P]) typedMethod {
	return typedMethod{name: method.Name(), params: reflect.TypeFor[P]()}
}

var typedMethods = []typedMethod{
	request(protocol.CompletionComplete), request(protocol.ElicitationCreate), request(protocol.Initialize),
	request(protocol.LoggingSetLevel), request(protocol.Ping), request(protocol.PromptsGet), request(protocol.PromptsList),
	request(protocol.ResourcesList), request(protocol.ResourcesRead), request(protocol.ResourcesSubscribe),
	request(protocol.ResourcesTemplatesList), request(protocol.ResourcesUnsubscribe), request(protocol.RootsList),
	request(protocol.SamplingCreateMessage), request(protocol.ServerDiscover), request(protocol.SubscriptionsListen),
	request(protocol.TasksCancel), request(protocol.TasksGet), request(protocol.TasksList), request(protocol.TasksResult),
	request(protocol.ToolsCall), request(protocol.ToolsList),
	notification(protocol.NotificationsCancelled), notification(protocol.NotificationsElicitationComplete),
	notification(protocol.NotificationsInitialized), notification(protocol.NotificationsMessage),
	notification(protocol.NotificationsProgress), notification(protocol.NotificationsPromptsListChanged),
	notification(protocol.NotificationsResourcesListChanged), notification(protocol.NotificationsResourcesUpdated),
	notification(protocol.NotificationsRootsListChanged), notification(protocol.NotificationsSubscriptionsAcknowledged),
	notification(protocol.NotificationsTasksStatus), notification(protocol.NotificationsToolsListChanged),
}

func TestMergedTypesHoldEveryRevisionsPayloads(t *testing.T) {
	eachRevision(t, func(t *testing.T, _ protocol.Revision, schema *oracle.Schema) {
		methods, generator := officialMethods(schema), oracle.NewGenerator(t.Name())
		through := func(goType reflect.Type, shape oracle.Shape) {
			for i := 0; i < *instances && shape.Exists(); i++ {
				data := generator.Encode(generator.Instance(shape))
				if lost := slices.DeleteFunc(roundtrip.Through(t, goType, protocol.Unmarshal, data), meansTheSame); len(lost) > 0 {
					t.Fatalf("%s: %s\ncame back changed: %v", goType, data, lost)
				}
			}
		}
		for _, method := range typedMethods {
			through(method.params, methods[method.name].params)
			through(method.result, methods[method.name].result)
		}
		through(reflect.TypeFor[protocol.InputRequiredResult](), schema.Shape("InputRequiredResult"))
		through(reflect.TypeFor[protocol.CreateTaskResult](), schema.Shape("CreateTaskResult"))
	})
}

// plainKeys are the keys whose zero value the merged types do not tell from absence.
var plainKeys = map[any][]string{
	false: {"hasMore", "isError", "listChanged", "promptsListChanged", "required", "resourcesListChanged", "subscribe", "toolsListChanged"},
	"": {
		"$schema", "description", "elicitationId", "instructions", "lastModified", "logger", "message", "mimeType", "name",
		"reason", "statusMessage", "stopReason", "systemPrompt", "title", "websiteUrl",
	},
}

func meansTheSame(difference oracle.Difference) bool {
	key := path.Base(difference.Pointer)
	if difference.Got != (oracle.Absent{}) {
		// The default mode of an elicitation is a constant, and so is always written.
		return key == "mode" && difference.Want == (oracle.Absent{}) && difference.Got == "form"
	}
	switch want := difference.Want.(type) {
	case json.Number:
		return key == "ttlMs" && len(oracle.Diff(want, json.Number("0"))) == 0
	case bool, string:
		return slices.Contains(plainKeys[want], key)
	}
	return false
}

func TestDecodingThenEncoding(t *testing.T) {
	tests := []struct {
		name     string
		into     any
		in, want string // an empty want means no change
	}{
		{"keys are case-sensitive", new(protocol.Root), `{"uri":"a","URI":"b","Name":"c"}`, `{"uri":"a"}`},
		{"null is absent", new(protocol.CallToolRequestParams), `{"name":"a","arguments":null,"_meta":null,"task":null}`, `{"name":"a"}`},
		{"null output is output", new(protocol.CallToolResult), `{"content":[],"structuredContent":null}`, ""},
		{"a false hint is not absent", new(protocol.ToolAnnotations), `{"destructiveHint":false}`, ""},
		{"an empty cursor is not absent", new(protocol.PaginatedRequestParams), `{"cursor":""}`, ""},
		{"zeros are not absent", new(protocol.Annotations), `{"priority":0,"audience":[]}`, ""},
		{"a nil list is empty", new(protocol.ListToolsResult), `{}`, `{"tools":[]}`},
		{"a lone surrogate is replaced", new(protocol.Root), `{"uri":"\ud800"}`, `{"uri":"\ufffd"}`},
		{"free JSON keeps its digits", new(protocol.CallToolRequestParams), `{"name":"a","arguments":{"n":12345678901234567890.1234567890123}}`, ""},
		{"an id keeps its digits", new(protocol.CancelledNotificationParams), `{"requestId":123456789012345678901234567890}`, ""},
		{"an id keeps its type", new(protocol.CancelledNotificationParams), `{"requestId":"1"}`, ""},
		{"an answer keeps its digits", new(protocol.ElicitResult), `{"action":"accept","content":{"n":9007199254740993}}`, ""},
		{"an unknown kind keeps its JSON", new(protocol.CallToolResult), `{"content":[{"type":"hologram","frames":[1e400]}]}`, ""},
		{"an unknown enum value stays", new(protocol.SetLevelRequestParams), `{"level":"whisper"}`, ""},
		{"a vendor's capability stays", new(protocol.ServerCapabilities), `{"acme":{"a":1},"tools":{"acme":null}}`, ""},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if err := json.Unmarshal([]byte(test.in), test.into); err != nil {
				t.Fatal(err)
			}
			out, err := json.Marshal(test.into)
			if err != nil {
				t.Fatal(err)
			}
			if test.want == "" {
				test.want = test.in
			}
			assertSameJSON(t, out, test.want)
		})
	}
}

func TestUnionsDecodeToTheirMember(t *testing.T) {
	fields := map[string]protocol.PrimitiveSchemaDefinition{
		`{"type":"string"}`:                                      &protocol.StringSchema{},
		`{"type":"integer"}`:                                     &protocol.NumberSchema{Type: "integer"},
		`{"type":"string","enum":["a"]}`:                         &protocol.UntitledSingleSelectEnumSchema{Enum: []string{"a"}},
		`{"type":"string","enum":["a"],"format":"email"}`:        &protocol.UntitledSingleSelectEnumSchema{Enum: []string{"a"}},
		`{"type":"string","enum":["a"],"enumNames":["A"]}`:       &protocol.LegacyTitledEnumSchema{Enum: []string{"a"}, EnumNames: []string{"A"}},
		`{"type":"string","oneOf":[{"const":"a","title":"A"}]}`:  &protocol.TitledSingleSelectEnumSchema{OneOf: []protocol.EnumOption{{Const: "a", Title: "A"}}},
		`{"type":"array","items":{"type":"string","enum":null}}`: &protocol.Unknown{JSON: []byte(`{"type":"array","items":{"type":"string","enum":null}}`)},
		`{"type":"colour"}`:                                      &protocol.Unknown{JSON: []byte(`{"type":"colour"}`)},
	}
	for _, data := range slices.Sorted(maps.Keys(fields)) {
		var got protocol.PrimitiveSchemaDefinition
		if err := protocol.Unmarshal([]byte(data), &got); err != nil {
			t.Errorf("%s: %v", data, err)
		}
		if diff := cmp.Diff(fields[data], got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", data, diff)
		}
	}
}

func TestDecodingErrorsNameThePlace(t *testing.T) {
	tests := map[string]string{
		`{"content":[],"content":[]}`:                                                          "duplicate",
		`{"content":[{"type":"text","text":7}]}`:                                               "/content/0/text",
		`{"content":[{"type":"image","mimeType":"","data":"!"}]}`:                              "/content/0/data",
		`{"content":[{"type":"resource_link","name":"","uri":"","size":9223372036854775808}]}`: "/content/0/size",
	}
	for data, want := range tests {
		if err := json.Unmarshal([]byte(data), new(protocol.CallToolResult)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a mention of %s", data, err, want)
		}
	}
}

func TestDecodedValuesDoNotShareTheInput(t *testing.T) {
	data := []byte(`{"name":"a","arguments":{"b":1},"_meta":{"c":2}}`)
	want := string(data)
	var params protocol.CallToolRequestParams
	if err := json.Unmarshal(data, &params); err != nil {
		t.Fatal(err)
	}
	clear(data)
	out, err := json.Marshal(params)
	if err != nil {
		t.Fatal(err)
	}
	assertSameJSON(t, out, want)
}

func TestAppendingToFreeJSONLeavesItsNeighboursAlone(t *testing.T) {
	var params protocol.CallToolRequestParams
	if err := json.Unmarshal([]byte(`{"arguments":{},"_meta":{"c":2},"name":"a"}`), &params); err != nil {
		t.Fatal(err)
	}
	params.Arguments = append(params.Arguments[:1], `"a longer key than before":1}`...)
	if got := string(params.Meta["c"]); got != "2" {
		t.Errorf("_meta now holds %s", got)
	}
}
