package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmill/mcpmill/internal/rawjson"
	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/server"
)

// isRefused checks the next message's error code and id. Without an id, it must
// have the form that the revision prescribes.
func (p *script) isRefused(id, code string) {
	p.t.Helper()
	if id == "" && p.revision != "" && p.revision <= protocol.V20250618 {
		id = "null"
	}
	if reply := p.Receive(); string(reply.Get("id")) != id || string(reply.Get("error", "code")) != code {
		p.t.Fatalf("expected error %s with id %q, got %s", code, id, reply)
	}
}

func TestMalformedEnvelopeIsRefusedAndTheConnectionGoesOn(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		p := newFixture(t).open(r)
		for _, c := range []struct{ line, id, code string }{
			{`hello`, "", "-32700"},
			{`{"jsonrpc":"2.0","id":1,"method":"ping"`, "", "-32700"},
			{`{"jsonrpc":"2.0","id":1,"method":"ping"} {}`, "", "-32700"},
			{`5`, "", "-32600"},
			{`null`, "", "-32600"},
			{`{}`, "", "-32600"},
			{`[]`, "", "-32600"},
			{`{"jsonrpc":"2.0","id":1}`, "1", "-32600"},
			{`{"id":"a","method":"ping"}`, `"a"`, "-32600"},
			{`{"jsonrpc":"1.0","id":1,"method":"ping"}`, "1", "-32600"},
			{`{"jsonrpc":2.0,"id":1,"method":"ping"}`, "1", "-32600"},
			{`{"jsonrpc":"2.0","id":1,"method":5}`, "1", "-32600"},
			{`{"jsonrpc":"2.0","id":1,"Method":"ping"}`, "1", "-32600"},
			{`{"jsonrpc":"2.0","id":null,"method":"ping"}`, "", "-32600"},
			{`{"jsonrpc":"2.0","id":1.5,"method":"ping"}`, "", "-32600"},
			{`{"jsonrpc":"2.0","id":true,"method":"ping"}`, "", "-32600"},
			{`{"jsonrpc":"2.0","id":[1],"method":"ping"}`, "", "-32600"},
			{`{"jsonrpc":"2.0","id":1,"method":"ping","method":"x/echo"}`, "1", "-32600"},
			{`{"jsonrpc":"2.0","id":1,"method":"x/echo","params":{"text":"a","t\u0065xt":"b"}}`, "1", "-32600"},
			{`{"jsonrpc":"2.0","id":1,"method":"x/echo","params":{"a":` + strings.Repeat("[", 2000) + strings.Repeat("]", 2000) + `}}`, "1", "-32600"},
		} {
			p.Send(c.line)
			p.isRefused(c.id, c.code)
			p.goesOn()
		}
	})
}

func TestUnreadableLineBeforeTheHandshake(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		p := newFixture(t).dial(line{})
		p.Send("hello")
		id := p.start("ping", "")
		p.revision = unnamed(t)
		p.isRefused("", "-32700")
		wiretest.Equal(t, p.replyTo(id, "result"), `{}`)
	})
}

func TestStrayResponseIsNeverAnswered(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		p := newFixture(t).open(r)
		p.Send(`{"jsonrpc":"2.0","id":99,"result":{}}`)
		p.Send(`{"jsonrpc":"2.0","id":99,"result":{"a":1,"a":2}}`)
		p.Send(`{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}`)
		p.goesOn()
	})
}

func TestIDComesBackWithItsTypeAndDigits(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		p := newFixture(t).open(r)
		for _, id := range []string{`"k-7"`, `""`, `"7"`, `7`, `0`, `-1`, `9007199254740995`, `123456789012345678901234567890`, `"é\n\""`} {
			p.Send(p.envelope(id, "x/echo", `{"text":"a"}`))
			p.replyTo(id, "result")
			p.Send(p.envelope(id, "x/unknown", ""))
			p.replyTo(id, "error")
		}
	})
}

func TestIDOfARequestInFlightIsRefused(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		p := newFixture(t).open(r)
		p.Send(p.envelope(`7`, "x/wait", `{"ms":5}`))
		p.Send(p.envelope(`7`, "x/wait", `{"ms":0}`))
		p.isRefused(`7`, "-32600")
		p.Send(p.envelope(`"7"`, "x/wait", `{"ms":0}`))
		p.replyTo(`"7"`, "result")
		p.replyTo(`7`, "result")
	})
}

func TestTextAndNumbersReachTheHandlerFaithfully(t *testing.T) {
	type number struct {
		N int64 `json:"n"`
	}
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		f := newFixture(t)
		handle(f, "x/next", func(_ context.Context, _ *server.Request, params *number) (*number, error) {
			return &number{params.N + 2}, nil
		})
		p := f.open(r)
		p.returns("x/next", `{"n":9007199254740995}`, `{"n":9007199254740997}`)
		p.returns("x/echo", `{"text":"a\ud83db\udc00\ud83d\ude00"}`, `{"text":"a\ufffdb\ufffd😀"}`)
	})
}

func TestBatchIsRefusedWhereTheRevisionHasNone(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		f := newFixture(t)
		heard := f.overhear("x/note")
		p := f.open(r)
		p.Sendf("[%s,%s]", p.envelope("", "x/note", ""), p.envelope("8", "x/echo", `{"text":"a"}`))
		if r == protocol.V20250326 {
			p.Expect(`[{"jsonrpc":"2.0","id":8,"result":{"text":"a"}}]`)
			heard.expect(t, string(r))
		} else {
			p.isRefused("", "-32600")
			heard.expect(t)
		}
		p.goesOn()
	})
}

func TestBatchIsAnsweredAsOne(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		p := newFixture(t).open(protocol.V20250326)
		p.Sendf("[%s]", strings.Join([]string{
			p.envelope(`"slow"`, "x/wait", `{"ms":5}`),
			p.envelope(`"cancelled"`, "x/wait", forAnHour),
			p.envelope(`"unknown"`, "x/unknown", ""),
			p.envelope(`"again"`, "initialize", offer(protocol.V20250618)),
			p.envelope("", "x/note", ""),
			`[]`,
		}, ","))
		p.cancel(`"cancelled"`)
		p.ExpectNothing()
		var got []string
		for member := range rawjson.Elements([]byte(p.Receive())) {
			reply := wiretest.Message(member)
			got = append(got, fmt.Sprintf("%s %s%s", reply.Get("id"), reply.Get("result"), reply.Get("error", "code")))
		}
		slices.Sort(got)
		expectEqual(t, "the reply", strings.Join(got, ", "), `"again" -32600, "slow" {}, "unknown" -32601, null -32600`)
		p.isServedAt("", protocol.V20250326, protocol.V20250326)
	})
}

func TestBatchWithoutRequestsGetsNoReplyAndAHugeOneIsRefused(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		p := newFixture(t).open(protocol.V20250326)
		note := p.envelope("", "x/note", "")
		p.Sendf(`[%s,{"jsonrpc":"2.0","id":9,"result":{}}]`, note)
		p.goesOn()
		p.Sendf("[%s]", strings.Repeat(note+",", 256)+note)
		p.isRefused("", "-32600")
		p.goesOn()
	})
}

func TestBatchSentBehindInitializeIsServedAtItsRevision(t *testing.T) {
	suite.Run(t, func(t *testing.T) {
		release := make(chan struct{})
		p := newFixture(t, step(func(_ string, next func() (json.RawMessage, error)) (json.RawMessage, error) {
			<-release
			return next()
		}).inServer()).dial(line{})
		id := p.start("initialize", offer(protocol.V20250326))
		p.Sendf("[%s]", p.envelope("8", "ping", ""))
		p.ExpectNothing()
		close(release)
		p.replyTo(id, "result")
		p.Expect(`[{"jsonrpc":"2.0","id":8,"result":{}}]`)
	})
}
