package server_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/server"
)

func TestProgressIsSentOnlyWhenAskedForAndBeforeTheReply(t *testing.T) {
	rigs(t, func(r *rig) {
		var ended *server.Request
		r.tool("work", func(ctx context.Context, req *server.Request) (string, error) {
			ended = req
			return "done", errors.Join(req.Progress(ctx, 0, 0, ""), req.Progress(ctx, 1.5, 2, "nearly"))
		})
		p, message := r.peer(`{}`), `,"message":"nearly"`
		if r.revision == protocol.V20241105 {
			message = ""
		}
		r.has(p.result("tools/call", `{"name":"work"}`), "isError", "")
		for _, token := range []string{`"p"`, `9007199254740995`} {
			p.request("1", "tools/call", `{"name":"work","_meta":{"progressToken":`+token+`}}`)
			r.has(p.Receive(), "method", `"notifications/progress"`, "params", `{"progressToken":`+token+`,"progress":0}`)
			r.has(p.Receive(), "params", `{"progressToken":`+token+`,"progress":1.5,"total":2`+message+`}`)
			r.has(p.Receive(), "id", "1", "result.isError", "")
		}
		r.contains(ended.Progress(r.Context(), 2, 2, ""), "ended")
		p.ExpectNothing()
	})
}

func TestProgressThatDoesNotGrowIsNotSent(t *testing.T) {
	rigs(t, func(r *rig) {
		r.tool("work", func(ctx context.Context, req *server.Request) (string, error) {
			return "", errors.Join(req.Progress(ctx, 1, 0, ""), req.Progress(ctx, 1, 0, ""))
		})
		p := r.peer(`{}`)
		p.request("1", "tools/call", `{"name":"work","_meta":{"progressToken":1}}`)
		r.has(p.Receive(), "params.progress", "1")
		r.contains(p.Receive().Get("result"), "must grow")
	})
}

// logsOf calls the tool "log" at a level, if there is one, and returns the params of what it logs.
func (p *rigPeer) logsOf(level string) (logs []string) {
	p.rig.Helper()
	meta := ""
	if level != "" && p.rig.revision.Traits().Handshake {
		p.result("logging/setLevel", fmt.Sprintf(`{"level":%q}`, level))
	} else if level != "" {
		meta = fmt.Sprintf(`%q:%q`, protocol.MetaLogLevel, level)
	}
	p.request("1", "tools/call", `{"name":"log","_meta":{`+meta+`}}`)
	for {
		message := p.Receive()
		if message.Get("method") != `"notifications/message"` {
			p.rig.has(message, "id", "1", "result.isError", "", "error", "")
			return logs
		}
		params := message.Get("params")
		logs = append(logs, fmt.Sprint(params.Get("level"), " ", params.Get("logger"), " ", params.Get("data")))
	}
}

func (r *rig) logged(got []string, want ...string) {
	r.Helper()
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		r.Fatalf("the client got the logs\n%#q, want\n%#q", got, want)
	}
}

func TestClientsGetTheLogLevelsThatTheyAskFor(t *testing.T) {
	rigs(t, func(r *rig) {
		r.tool("log", func(ctx context.Context, req *server.Request) (string, error) {
			return "", errors.Join(
				req.Log(ctx, protocol.LoggingLevelDebug, "db", nil),
				req.Log(ctx, protocol.LoggingLevelInfo, "db", "open"),
				req.Log(ctx, protocol.LoggingLevelError, "", []int{1}))
		})
		debug, info, failure := `"debug" "db" null`, `"info" "db" "open"`, `"error"  [1]`
		p := r.peer(`{}`)
		r.logged(p.logsOf("debug"), debug, info, failure)
		r.logged(p.logsOf("emergency"))
		r.logged(p.logsOf("error"), failure)
		if r.revision.Traits().Handshake {
			r.logged(p.logsOf(""), failure)
			r.logged(r.peer(`{}`).logsOf(""), info, failure)
			p.failure("logging/setLevel", `{"level":"loud"}`, protocol.CodeInvalidParams)
		} else {
			r.logged(p.logsOf(""))
			p.failure("tools/call", `{"name":"log","_meta":{"io.modelcontextprotocol/logLevel":"loud"}}`, protocol.CodeInvalidParams)
		}
	})
}

func TestSlogRecordsReachTheClient(t *testing.T) {
	rigs(t, func(r *rig) {
		r.tool("log", func(ctx context.Context, req *server.Request) (string, error) {
			log := slog.New(req.LogHandler("app"))
			log.Debug("hidden")
			log.With("n", int64(9007199254740995)).WithGroup("g").Info("grouped", "err", errors.New("<bad>"))
			log.With("k", 1).Warn("twice", "k", 2, slog.Group("g", "k", 3, "k", 4))
			for _, level := range []slog.Level{slog.LevelInfo + 2, slog.LevelError + 3, slog.LevelError + 4, slog.LevelError + 8, slog.LevelError + 99} {
				log.Log(ctx, level, "m")
			}
			return "", nil
		})
		r.logged(r.peer(`{}`).logsOf("info"),
			`"info" "app" {"g":{"err":"<bad>"},"msg":"grouped","n":9007199254740995}`,
			`"warning" "app" {"g":{"k":4},"k":2,"msg":"twice"}`,
			`"notice" "app" {"msg":"m"}`, `"error" "app" {"msg":"m"}`, `"critical" "app" {"msg":"m"}`,
			`"alert" "app" {"msg":"m"}`, `"emergency" "app" {"msg":"m"}`)
	})
}
