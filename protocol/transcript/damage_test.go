package transcript_test

import (
	"errors"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/protocol/transcript"
)

// A transcript of shuffled and damaged messages ends with a broken line, which
// must be found unless the check says that it could not go on.
func TestNoDamageStopsTheCheckSilently(t *testing.T) {
	messages := lines{
		offer("2025-03-26", "{}"), accept("2025-03-26"), accept("2099-01-01"), cancelOne, refusal, failure(0, 1),
		request(1, "ping", ""), request(1, "roots/list", ""), request(1, "tools/list", modern), request(0, "server/discover", modern),
		result(1, tools), result(1, newTools), result(1, `{"task":{}}`), batch(cancelOne, result(1, "{}")), "data: " + result(0, tools),
	}
	values := []string{"null", "[]", "{}", `""`, "1.5", "1e999", "true"}
	value := regexp.MustCompile(`:("[^"]*"|-?\d+|\{[^{}]*\})`)
	revisions := append(protocol.Revisions(), "", "", "")
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var input lines
		for range 8 {
			message := messages[random.IntN(len(messages))]
			if spans := value.FindAllStringIndex(message, -1); random.IntN(2) == 0 {
				span := spans[random.IntN(len(spans))]
				message = message[:span[0]+1] + values[random.IntN(len(values))] + message[span[1]:]
			}
			input = append(input, message)
		}
		text := strings.Join(input, "\n") + "\n{oops"
		findings, err := transcript.Check(strings.NewReader(text), transcript.WithRevision(revisions[random.IntN(len(revisions))]))
		found := slices.ContainsFunc(findings, func(f transcript.Finding) bool { return f.Line == 9 })
		if !found && !errors.Is(err, transcript.ErrUnknownRevision) {
			t.Fatalf("%s\ngave %v, %v", text, findings, err)
		}
	}
}
