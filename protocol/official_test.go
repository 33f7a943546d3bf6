package protocol_test

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/protocol/internal/oracle"
)

// officialSet keeps the compiled schemas, which take longer to load than most
// tests take to run.
var officialSet struct {
	sync.Mutex
	schemas oracle.Set
}

func officials(t testing.TB) oracle.Set {
	t.Helper()
	officialSet.Lock()
	defer officialSet.Unlock()
	for _, revision := range protocol.Revisions()[len(officialSet.schemas):] {
		officialSet.schemas = append(officialSet.schemas, oracle.Load(t, string(revision)))
	}
	return officialSet.schemas
}

func official(t testing.TB, revision protocol.Revision) *oracle.Schema {
	t.Helper()
	for _, schema := range officials(t) {
		if schema.Revision == string(revision) {
			return schema
		}
	}
	t.Fatalf("no official schema for %s", revision)
	return nil
}

// eachRevision runs a parallel subtest for every revision.
func eachRevision(t *testing.T, test func(*testing.T, protocol.Revision, *oracle.Schema)) {
	t.Helper()
	for _, revision := range protocol.Revisions() {
		t.Run(string(revision), func(t *testing.T) {
			t.Parallel()
			test(t, revision, official(t, revision))
		})
	}
}

// officialMethod is a method as the official schema has it.
type officialMethod struct {
	message        string // the definition of the request or notification
	params, result oracle.Shape
}

func officialMethods(schema *oracle.Schema) map[string]officialMethod {
	methods := map[string]officialMethod{}
	for _, definition := range schema.Definitions() {
		name, ok := schema.Shape(definition, "method").Const().(string)
		if !ok || definition == "ClientNotification" {
			continue
		}
		method := officialMethod{message: definition, params: schema.Shape(definition, "params")}
		if stem, isRequest := strings.CutSuffix(definition, "Request"); isRequest {
			if method.result = schema.Shape(stem + "Result"); !method.result.Exists() {
				method.result = schema.Shape("EmptyResult")
			}
		}
		methods[name] = method
	}
	return methods
}

// results returns the shapes that may answer the method, the ordinary one first.
func (m officialMethod) results(schema *oracle.Schema) []oracle.Shape {
	if !m.result.Exists() {
		return nil
	}
	shapes := []oracle.Shape{m.result}
	if m.params.Members()[0].Property("task").Exists() {
		shapes = append(shapes, schema.Shape("CreateTaskResult"))
	}
	if m.params.Property("inputResponses").Exists() {
		shapes = append(shapes, schema.Shape("InputRequiredResult"))
	}
	return shapes
}

func asViolation(t *testing.T, err error) *protocol.Violation {
	t.Helper()
	violation, ok := errors.AsType[*protocol.Violation](err)
	if !ok {
		t.Fatalf("got error %v, want a *protocol.Violation", err)
	}
	return violation
}

func assertSameJSON(t *testing.T, got []byte, want string) {
	t.Helper()
	if differences := oracle.Diff(oracle.MustDecode(t, []byte(want)), oracle.MustDecode(t, got)); len(differences) > 0 {
		t.Errorf("got %s\ndifferences: %v", got, differences)
	}
}
