package transcript_test

import (
	"fmt"
	"log"
	"os"
	"strings"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/protocol/transcript"
)

func ExampleCheck() {
	recording := strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"now"}}
{"jsonrpc":"2.0","id":1,"result":{"content":"noon"}}`)

	findings, err := transcript.Check(recording, transcript.WithRevision(protocol.V20251125))
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range findings {
		fmt.Println(f)
	}
	// Output: 2: /result/content: error: got "noon", expected an array [schema]
}

func ExampleChecker_Message() {
	checker, err := transcript.NewChecker(func(f transcript.Finding) { fmt.Println(f) },
		transcript.WithRevision(protocol.V20251125))
	if err != nil {
		log.Fatal(err)
	}
	if err := checker.Message(transcript.Server, []byte(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)); err != nil {
		log.Fatal(err)
	}
	if err := checker.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: 1: /method: error: at 2025-11-25, only a client sends "tools/list" [direction]
}

const recordingPath = "../../docs/samples/session.jsonl"

func TestRecordingIsExact(t *testing.T) {
	recording, err := os.Open(recordingPath)
	if err != nil {
		t.Fatal(err)
	}
	defer recording.Close()
	findings, err := transcript.Check(recording)
	if err != nil {
		t.Error(err)
	}
	for _, f := range findings {
		t.Error(f)
	}
}
