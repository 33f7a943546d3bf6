package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/server"
)

// answerers returns a server for each party that can answer a method: a handler,
// and either tier of middleware.
func answerers(t *testing.T, method, result string, err error) []*fixture {
	all := []*fixture{newFixture(t)}
	all[0].answer(method, result, err)
	for _, tier := range tiers {
		all = append(all, newFixture(t, tier(answering(method, result, err))))
	}
	return all
}

func TestNilResultIsTheEmptyObject(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		newFixture(t).open(r).returns("x/wait", `{"ms":0}`, `{}`)
		for _, nothing := range []json.RawMessage{nil, {}, []byte("null")} {
			for _, tier := range tiers {
				p := newFixture(t, tier(func(string, func() (json.RawMessage, error)) (json.RawMessage, error) {
					return nothing, nil
				})).dial(line{hint: r})
				p.returns("x/any", "", `{}`)
			}
		}
	})
}

func TestProtocolErrorReachesTheClientWhole(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		failure := &protocol.Error{Code: 4001, Message: "Over \"quota\"\n", Data: json.RawMessage("{\n\"left\": 1.10}")}
		for _, err := range []error{failure, fmt.Errorf("private: %w", failure)} {
			for _, f := range answerers(t, "tools/list", "", err) {
				f.open(r).fails("tools/list", "", `{"code":4001,"message":"Over \"quota\"\n","data":{"left":1.10}}`)
				f.log.expect(t)
			}
		}
	})
}

func TestOtherErrorsAreOnlyLogged(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		for text, err := range map[string]error{
			"hunter2":          errors.New("the password is hunter2"),
			"context canceled": context.Canceled,
			"nil":              (*protocol.Error)(nil),
		} {
			for _, f := range answerers(t, "tools/list", "", err) {
				f.open(r).fails("tools/list", "", internalError)
				f.logged("ERROR", "tools/list", text)
			}
		}
	})
}

func TestPanicCostsOneRequest(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		all := []*fixture{newFixture(t)}
		handle(all[0], "x/panic", func(context.Context, *server.Request, *struct{}) (*struct{}, error) { panic("boom") })
		for _, tier := range tiers {
			all = append(all, newFixture(t, tier(func(method string, next func() (json.RawMessage, error)) (json.RawMessage, error) {
				if method == "x/panic" {
					panic("boom")
				}
				return next()
			})))
		}
		for _, f := range all {
			p := f.open(r)
			other := p.start("x/wait", `{"ms":5}`)
			p.fails("x/panic", "", internalError)
			f.logged("ERROR", "x/panic", "boom", "results_test.go")
			p.replyTo(other, "result")
			p.goesOn()
		}
	})
}

func TestResultIsSievedWhoeverGivesIt(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		all := answerers(t, "tools/list", `{"tools":null, "ttlMs":5,"cacheScope":"public","resultType":"complete","junk":1,"_meta":{"x/a":1}}`, nil)
		typed := newFixture(t)
		handle(typed, "tools/list", func(context.Context, *server.Request, *protocol.PaginatedRequestParams) (*protocol.ListToolsResult, error) {
			return &protocol.ListToolsResult{TTLMs: 5, CacheScope: "public", ResultType: "complete", Meta: protocol.Meta{"x/a": []byte("1")}}, nil
		})
		want := `{"tools":[],"_meta":{"x/a":1}}`
		if r == protocol.V20260728 {
			want = `{"tools":[],"_meta":{"x/a":1},"ttlMs":5,"cacheScope":"public"}`
		}
		for _, f := range append(all, typed) {
			f.open(r).returns("tools/list", "", want)
		}
	})
}

func TestInvalidResultIsAnErrorWithoutDetail(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		for result, detail := range map[string]string{
			`{"tools":[{"name":5,"inputSchema":{"type":"object"}}]}`: "/tools/0/name",
			`{"tools":[],"tools":[]}`:                                "tools",
			`[]`:                                                     "object",
			`{"tools":`:                                              "reason",
		} {
			for _, f := range answerers(t, "tools/list", result, nil) {
				f.open(r).fails("tools/list", "", invalidResult)
				f.logged("ERROR", "tools/list", detail)
			}
		}
		f := newFixture(t)
		handle(f, "x/nan", func(context.Context, *server.Request, *struct{}) (*struct{ N float64 }, error) {
			return &struct{ N float64 }{math.NaN()}, nil
		})
		f.open(r).fails("x/nan", "", invalidResult)
		f.logged("ERROR", "x/nan", "NaN")
	})
}

func TestMiddlewaresAnswerToAMethodWithoutARowGoesOutAsItIs(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		const result = `{"ttlMs":"soon","n":1.10}`
		foreign := "server/discover"
		if r == protocol.V20260728 {
			foreign = "ping"
		}
		for _, tier := range tiers {
			for _, method := range []string{"x/custom", foreign} {
				wiretest.Equal(t, newFixture(t, tier(answering(method, result, nil))).open(r).result(method, ""), result)
			}
		}
	})
}

func TestMissingResourceHasTheRevisionsCode(t *testing.T) {
	atEachRevision(t, func(t *testing.T, r protocol.Revision) {
		code := -32002
		if r == protocol.V20260728 {
			code = -32602
		}
		for _, f := range answerers(t, "resources/read", "", server.ErrResourceNotFound) {
			f.open(r).fails("resources/read", `{"uri":"a:b"}`, fmt.Sprintf(`{"code":%d,"message":"Resource not found","data":{"uri":"a:b"}}`, code))
		}
	})
}
