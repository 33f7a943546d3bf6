package bridge_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/protocol/transcript"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/tools/mcpmill/internal/bridge"
)

func TestRecordingOfInterleavedClientsIsClean(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	var file bytes.Buffer
	recorder := bridge.NewRecorder(&file)
	r := newRig(t, old, true, bridge.Config{Recorder: recorder})
	revisions := append(protocol.Revisions(), protocol.Revisions()...)
	var clients []*client.Client
	for _, down := range revisions {
		clients = append(clients, r.connect(down, answering("yes")))
	}
	large := json.RawMessage(`{"padding":"` + strings.Repeat("x", 300<<10) + `"}`)
	for _, c := range clients {
		ctx, cancel := context.WithCancel(t.Context())
		go func() { <-r.started; cancel() }()
		_, _ = c.CallTool(ctx, "hang", nil)
		<-r.ended
		must(c.CallTool(t.Context(), "process", large))(t)
	}
	for _, c := range clients {
		say(t, c, "ask")
		must(c.ListTools(t.Context(), nil))(t)
	}
	r.stop()
	if err := recorder.Close(); err != nil {
		t.Fatal(err)
	}
	equal(t, strings.Count(file.String(), `"padding":`), len(clients))
	equal(t, strings.Count(file.String(), `"tools":[`), len(clients))
	for _, finding := range must(transcript.Check(&file))(t) {
		t.Error(finding)
	}
}

func TestRecordingThatCannotBeWrittenIsReported(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	recorder := bridge.NewRecorder(writer)
	r := newRig(t, old, false, bridge.Config{Recorder: recorder})
	equal(t, say(t, r.connect(current), "process"), "1")
	r.stop()
	equal(t, errors.Is(recorder.Close(), io.ErrClosedPipe), true)
}
