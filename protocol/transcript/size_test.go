package transcript_test

import (
	"strings"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/protocol/transcript"
)

func TestAMessagePastTheLimitBreaksTheSizeRule(t *testing.T) {
	input := strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`)
	findings, err := transcript.Check(input, transcript.WithRevision(protocol.V20251125), transcript.WithMaxMessageSize(10))
	if err != nil || len(findings) != 1 || findings[0].Rule != transcript.RuleSize {
		t.Errorf("got %v, %v", findings, err)
	}
}
