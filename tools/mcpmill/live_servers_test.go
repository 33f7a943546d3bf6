package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport/stdio"
	"github.com/mcpmill/mcpmill/runtime/transport/streamable"
)

func orExit(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

type shopOrder struct {
	Item  string   `json:"item"`
	Count int64    `json:"count,omitempty"`
	Gift  bool     `json:"gift,omitempty"`
	Tags  []string `json:"tags,omitempty"`
}

type shopAddress struct {
	Name  string `json:"name"`
	Floor int    `json:"floor" minimum:"0" maximum:"9" default:"1"`
	Speed string `json:"speed" enum:"slow,fast"`
}

// newShop returns a sound server with a little of everything, on pages of two.
func newShop(options ...server.Option) (*server.Server, error) {
	srv := server.New("shop", "1.0.0", append(options, server.WithPageSize(2))...)
	plain := func(name string, run func(context.Context, *server.Request) (string, error)) error {
		return server.AddTool(srv, protocol.Tool{Name: name}, func(ctx context.Context, req *server.Request, _ struct{}) (string, error) {
			return run(ctx, req)
		})
	}
	resource := func(uri string, body protocol.ResourceBody) error {
		return srv.AddResource(protocol.Resource{URI: uri, Name: uri[7:]}, func(context.Context, *server.Request, string, url.Values) (*protocol.ReadResourceResult, error) {
			return &protocol.ReadResourceResult{Contents: []protocol.ResourceBody{body}}, nil
		})
	}
	return srv, errors.Join(
		server.AddTool(srv, protocol.Tool{Name: "order", Description: "Order\nan item"}, func(ctx context.Context, req *server.Request, in shopOrder) (shopOrder, error) {
			return in, req.Progress(ctx, 1, 2, "packing")
		}),
		plain("refund", func(context.Context, *server.Request) (string, error) { return "", errors.New("no refunds") }),
		plain("header", func(ctx context.Context, _ *server.Request) (string, error) {
			return streamable.Header(ctx).Get("X-Shop"), nil
		}),
		plain("ship", func(ctx context.Context, req *server.Request) (string, error) {
			form, err := server.Elicit[shopAddress](req, "address", "Where to?").Answer(ctx)
			return fmt.Sprint(form.Action, " ", form.Value), err
		}),
		plain("pay", func(ctx context.Context, req *server.Request) (string, error) {
			result, err := server.ElicitURL(req, "pay", "Please pay", "http://127.0.0.1/pay").Answer(ctx)
			return string(result.Action), err
		}),
		resource("shop://hours", &protocol.TextResourceContents{URI: "shop://hours", Text: "9 to 5\n"}),
		resource("shop://logo", &protocol.BlobResourceContents{URI: "shop://logo", MIMEType: "image/png", Blob: []byte("PNG\n")}),
		srv.AddPrompt(protocol.Prompt{Name: "advert", Arguments: []protocol.PromptArgument{{Name: "item", Required: true}}},
			func(_ context.Context, _ *server.Request, arguments map[string]string) (*protocol.GetPromptResult, error) {
				text := &protocol.TextContent{Text: "Praise " + arguments["item"]}
				return &protocol.GetPromptResult{Messages: []protocol.PromptMessage{{Role: protocol.RoleUser, Content: text}}}, nil
			}))
}

// shopMain is "shop [REVISION]".
func shopMain() {
	var options []server.Option
	if len(os.Args) > 1 {
		options = append(options, server.WithRevisions(protocol.Revision(os.Args[1])))
	}
	srv, err := newShop(options...)
	orExit(err)
	orExit(stdio.Serve(context.Background(), srv))
}

// protectShop puts an authorization server, whose user agrees to everything, in front of a server.
func protectShop(base string, shop http.Handler) http.Handler {
	mux := http.NewServeMux()
	answer := func(w http.ResponseWriter, status int, body string) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprint(w, strings.ReplaceAll(body, "BASE", base))
	}
	for pattern, body := range map[string]string{
		"/.well-known/oauth-protected-resource/mcp": `{"resource":"BASE/mcp","authorization_servers":["BASE"]}`,
		"/.well-known/oauth-authorization-server": `{"issuer":"BASE","authorization_endpoint":"BASE/authorize","token_endpoint":"BASE/token",
			"registration_endpoint":"BASE/register","response_types_supported":["code"],"code_challenge_methods_supported":["S256"]}`,
		"/register": `{"client_id":"dynamic","token_endpoint_auth_method":"none"}`,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) { answer(w, http.StatusOK, body) })
	}
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=granted&state="+url.QueryEscape(r.FormValue("state")), http.StatusFound)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		if id, secret, _ := r.BasicAuth(); r.FormValue("code") != "granted" && id+":"+secret != "robot:sesame" {
			answer(w, http.StatusUnauthorized, `{"error":"invalid_client"}`)
			return
		}
		answer(w, http.StatusOK, `{"access_token":"good","token_type":"Bearer","expires_in":3600}`)
	})
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer good" {
			w.Header().Set("WWW-Authenticate", "Bearer")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		shop.ServeHTTP(w, r)
	})
	return mux
}

// followLinkMain is a browser for the sign-in at $ISSUER. It opens nothing else.
func followLinkMain() {
	if issuer := os.Getenv("ISSUER"); issuer != "" && strings.HasPrefix(os.Args[1], issuer+"/") {
		page, err := http.Get(os.Args[1])
		orExit(err)
		page.Body.Close()
	}
}

// cannedMain is "canned FILE...", a server whose files have lines "METHOD REPLY".
// A reply is a result, or one of the words in [cannedReply]. A method's lines in the
// last file that has any are used in order, and then the final one again and again.
func cannedMain() {
	replies := map[string][]string{}
	for _, name := range os.Args[1:] {
		text, err := os.ReadFile(name)
		orExit(err)
		own := map[string][]string{}
		for line := range strings.Lines(string(text)) {
			method, reply, _ := strings.Cut(strings.TrimSpace(line), " ")
			own[method] = append(own[method], reply)
			replies[method] = own[method]
		}
	}
	for in := bufio.NewScanner(os.Stdin); in.Scan(); {
		var request struct {
			ID     json.RawMessage
			Method string
		}
		if orExit(json.Unmarshal(in.Bytes(), &request)); request.ID == nil || request.Method == "" {
			continue
		}
		reply := `error {"code":-32601,"message":"no such method"}`
		if queue := replies[request.Method]; queue != nil {
			reply, replies[request.Method] = queue[0], queue[min(1, len(queue)-1):]
		}
		cannedReply(request.ID, reply)
	}
}

func cannedReply(id []byte, reply string) {
	switch word, rest, _ := strings.Cut(reply, " "); word {
	case "hang":
	case "crash":
		log.Fatal("out of luck")
	case "noisy":
		fmt.Println("Listening...")
		fmt.Fprint(os.Stderr, "\x1b[31mred\x1b[0m \x1b]0;title\a\n")
		cannedReply(id, rest)
	case "signal": // the mcpmill that started it, and then outstay the end of the input
		orExit(os.WriteFile("pid", []byte(strconv.Itoa(os.Getpid())), 0o600))
		stop := make(chan os.Signal, 1)
		signal.Notify(stop, syscall.SIGTERM)
		parent, err := os.FindProcess(os.Getppid())
		orExit(err)
		orExit(parent.Signal(map[string]os.Signal{"INT": os.Interrupt, "TERM": syscall.SIGTERM}[rest]))
		<-stop
	case "error":
		fmt.Printf(`{"jsonrpc":"2.0","id":%s,"error":%s}`+"\n", id, rest)
	default:
		fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", id, reply)
	}
}
