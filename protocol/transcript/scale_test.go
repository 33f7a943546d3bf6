package transcript_test

import (
	"bytes"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/protocol/transcript"
)

// pinger sends a client's pings, and tells which ones had a finding.
func pinger(t *testing.T) func(id string) bool {
	t.Helper()
	var found bool
	checker, err := transcript.NewChecker(func(transcript.Finding) { found = true }, transcript.WithRevision(protocol.V20251125))
	if err != nil {
		t.Fatal(err)
	}
	return func(id string) bool {
		found = false
		if err := checker.Message(transcript.Client, []byte(`{"jsonrpc":"2.0","method":"ping","id":`+id+`}`)); err != nil {
			t.Fatal(err)
		}
		return found
	}
}

func TestReuseIsFoundInAnyOrderOfIDs(t *testing.T) {
	ping, random, used := pinger(t), rand.New(rand.NewPCG(1, 2)), map[int]bool{}
	for range 10_000 {
		id := random.IntN(6000) - 3000
		if reused := ping(strconv.Itoa(id)); reused != used[id] {
			t.Fatalf("id %d: reused is %t", id, reused)
		}
		used[id] = true
	}
}

func TestMemoryLevelsOff(t *testing.T) {
	ping, next := pinger(t), 0
	heapAfter := func(pairs int) uint64 {
		for range pairs {
			next++
			if ping(strconv.Itoa(next)) || ping(`"`+strconv.Itoa(next)+`"`) {
				t.Fatalf("id %d is new", next)
			}
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	const generation = 1 << 14
	if early, late := heapAfter(2*generation), heapAfter(generation); late > early+early/4 {
		t.Errorf("the heap grew from %d to %d bytes", early, late)
	}
	if !ping("1") || !ping(`"`+strconv.Itoa(next-generation+1)+`"`) {
		t.Error("a counter's first id or a string in the window was forgotten")
	}
}

func BenchmarkCheck(b *testing.B) {
	sample, err := os.ReadFile("../../docs/samples/session.jsonl")
	if err != nil {
		b.Fatal(err)
	}
	input := bytes.Repeat(sample, 1000)
	b.SetBytes(int64(len(input)))
	b.ReportAllocs()
	for b.Loop() {
		if findings, err := transcript.Check(bytes.NewReader(input)); err != nil || len(findings) > 0 {
			b.Fatal(findings, err)
		}
	}
}
