package streamable_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/event"
	"github.com/mcpmill/mcpmill/runtime/internal/wiretest"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport/streamable"
)

const (
	siteCurrent = protocol.V20260728
	sitePolling = protocol.V20251125
	siteBatches = protocol.V20250326

	siteStall, siteKeepAlive, siteIdle, siteGrace = 30 * time.Second, 15 * time.Second, 30 * time.Minute, 2 * time.Second // the defaults
)

// A siteJob is the arguments of the tool "work", which does these in order.
type siteJob struct {
	Poll    bool   `json:"poll,omitempty"`    // hang up, for a retry after 250 ms
	Steps   int    `json:"steps,omitempty"`   // report progress so often,
	Size    int    `json:"size,omitempty"`    // in messages this long,
	Aside   bool   `json:"aside,omitempty"`   // outside the request
	Ask     bool   `json:"ask,omitempty"`     // list the client's roots
	Seconds int    `json:"seconds,omitempty"` // wait
	Say     string `json:"say,omitempty"`
}

// A siteServer notes how each job has ended.
type siteServer struct {
	*server.Server
	outcomes chan error
}

func newSiteServer(t testing.TB, options ...server.Option) *siteServer {
	s := &siteServer{outcomes: make(chan error, 4096)}
	s.Server = server.New("mill", "1", append(options, server.WithLogger(slog.New(slog.DiscardHandler)),
		server.WithCapabilities(protocol.ServerCapabilities{Resources: &protocol.ResourcesCapability{Subscribe: true}}))...)
	siteCheck(t, server.AddTool(s.Server, protocol.Tool{Name: "work"}, func(ctx context.Context, req *server.Request, job siteJob) (string, error) {
		err := job.run(ctx, req)
		s.outcomes <- err
		return job.Say, err
	}))
	return s
}

func (job siteJob) run(ctx context.Context, req *server.Request) error {
	if job.Poll && !streamable.Disconnect(ctx, 250*time.Millisecond) {
		return fmt.Errorf("no polling at %s", req.Revision)
	}
	var peer server.Peer = req
	if job.Aside {
		peer = req.Session
	}
	for step := 1; step <= job.Steps; step++ {
		params := &protocol.ProgressNotificationParams{Progress: float64(step), Message: strings.Repeat("x", job.Size)}
		if err := params.ProgressToken.UnmarshalJSON(req.Meta()[protocol.MetaProgressToken]); err != nil {
			return err
		}
		if err := server.Notify(ctx, peer, protocol.NotificationsProgress, params); err != nil {
			return err
		}
	}
	if job.Ask {
		if _, err := server.Call(ctx, peer, protocol.RootsList, nil); err != nil {
			return err
		}
	}
	select {
	case <-time.After(time.Duration(job.Seconds) * time.Second):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// A site is a handler on a network in memory. X-User logs a request in.
type site struct {
	*siteServer
	t        *testing.T
	handler  *streamable.Handler
	balancer http.Handler // stands in for the handler, if set
	network  *wiretest.Network
	http     *http.Server
	client   *http.Client
	wrap     func(http.ResponseWriter) http.ResponseWriter
}

type siteTenantKey struct{}

// siteTest runs a test in a bubble for each version of HTTP.
func siteTest(t *testing.T, test func(*testing.T, *site), options ...streamable.HandlerOption) {
	siteTestWith(t, nil, test, options...)
}

func siteTestWith(t *testing.T, serverOptions []server.Option, test func(*testing.T, *site), options ...streamable.HandlerOption) {
	for i, newClient := range []func(*wiretest.Network) *http.Client{(*wiretest.Network).Client, (*wiretest.Network).HTTP2Client} {
		t.Run(fmt.Sprint("HTTP", i+1), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				t.Cleanup(func() { time.Sleep(time.Second) }) // net/http lingers over a body that it has not read
				s := &site{siteServer: newSiteServer(t, serverOptions...), t: t, network: wiretest.NewNetwork(t)}
				s.handler, s.client = streamable.NewHandler(s.Server, options...), newClient(s.network)
				if transport := s.client.Transport.(*http.Transport); i == 1 {
					transport.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: wiretest.SocketBuffer}
				}
				s.http = s.network.Serve(s)
				t.Cleanup(func() {
					s.network.Cut()
					siteCheck(t, s.handler.Shutdown(context.Background()))
				})
				test(t, s)
			})
		})
	}
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx := context.WithValue(r.Context(), siteTenantKey{}, r.Header.Get("X-Tenant"))
	if user := r.Header.Get("X-User"); user != "" {
		ctx = server.ContextWithPrincipal(ctx, &server.Principal{Subject: user})
	}
	if s.wrap != nil {
		w = s.wrap(w)
	}
	cmp.Or[http.Handler](s.balancer, s.handler).ServeHTTP(w, r.WithContext(ctx))
}

// changed publishes an event, and lets the server do all it will with it.
func (s *site) changed() {
	siteCheck(s.t, s.Publish(s.t.Context(), event.Event{Kind: event.ToolsChanged}))
	synctest.Wait()
}

// outcome returns how the last job ended.
func (s *site) outcome() error {
	s.t.Helper()
	if s.running() {
		s.t.Fatal("no job has ended")
	}
	return <-s.outcomes
}

func (s *site) running() bool {
	synctest.Wait()
	return len(s.outcomes) == 0
}

// A siteCaller is a client played by hand. Headers are given as "Name: value",
// where "Name:" takes one away and "+Name: value" adds another.
type siteCaller struct {
	*site
	ctx      context.Context
	revision protocol.Revision
	session  string
	headers  []string
}

// at returns a caller that has had no handshake.
func (s *site) at(r protocol.Revision, headers ...string) *siteCaller {
	if r.Traits().VersionHeader {
		headers = append(headers, "MCP-Protocol-Version: "+string(r))
	}
	return &siteCaller{site: s, ctx: s.t.Context(), revision: r, headers: headers}
}

func siteOffer(r protocol.Revision) string {
	return `{"protocolVersion":"` + string(r) + `","clientInfo":{"name":"c","version":"1"},"capabilities":{"roots":{}}}`
}

// join returns a caller that is ready to be served.
func (s *site) join(r protocol.Revision, headers ...string) *siteCaller {
	s.t.Helper()
	c := s.at(r, headers...)
	if r.Traits().Handshake {
		reply := c.call("initialize", siteOffer(r), "MCP-Protocol-Version:")
		wiretest.Equal(s.t, reply.json(http.StatusOK).Get("result", "protocolVersion"), `"`+string(r)+`"`)
		if c.session = reply.Header.Get("Mcp-Session-Id"); c.session != "" {
			c.headers = append(c.headers, "Mcp-Session-Id: "+c.session)
		}
		c.post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`).accepted()
	}
	return c
}

func (c *siteCaller) request(method, body string, headers ...string) *http.Request {
	request, err := http.NewRequestWithContext(c.ctx, method, "http://localhost/mcp", strings.NewReader(body))
	siteCheck(c.t, err)
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	for _, list := range [][]string{c.headers, headers} {
		for _, line := range list {
			name, value, _ := strings.Cut(line, ":")
			if name[0] != '+' {
				request.Header.Del(name)
			}
			if value != "" {
				request.Header.Add(strings.TrimPrefix(name, "+"), value[1:])
			}
		}
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	return request
}

// send first lets earlier calls get as far as they can, since most of them share an id.
func (c *siteCaller) send(request *http.Request) *siteReply {
	c.t.Helper()
	synctest.Wait()
	response, err := c.client.Do(request) //nolint:bodyclose // newSiteReply sees to that
	siteCheck(c.t, err)
	return newSiteReply(c.t, response)
}

func (c *siteCaller) do(method, body string, headers ...string) *siteReply {
	c.t.Helper()
	return c.send(c.request(method, body, headers...))
}

func (c *siteCaller) post(body string, headers ...string) *siteReply {
	c.t.Helper()
	return c.do(http.MethodPost, body, headers...)
}

func (c *siteCaller) get() *siteReply { return c.do(http.MethodGet, "") }

func (c *siteCaller) resume(id string) *siteReply {
	return c.do(http.MethodGet, "", "Last-Event-ID: "+id)
}

// siteMessage returns a request with the _meta that its revision needs.
func siteMessage(r protocol.Revision, id int, method, params string) string {
	meta := `"progressToken":"p"`
	if !r.Traits().Handshake {
		meta += `,"io.modelcontextprotocol/protocolVersion":"` + string(r) + `","io.modelcontextprotocol/clientCapabilities":{}`
	}
	if params = strings.TrimSuffix(params, "}"); params != "{" {
		params += ","
	}
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s"_meta":{%s}}}`, id, method, params, meta)
}

// call sends a request with the id 1.
func (c *siteCaller) call(method, params string, headers ...string) *siteReply {
	c.t.Helper()
	if !c.revision.Traits().Handshake {
		headers = append([]string{"Mcp-Method: " + method}, headers...)
	}
	return c.post(siteMessage(c.revision, 1, method, params), headers...)
}

func (job siteJob) message(r protocol.Revision, id int) string {
	arguments, _ := json.Marshal(job)
	return siteMessage(r, id, "tools/call", `{"name":"work","arguments":`+string(arguments)+`}`)
}

func (c *siteCaller) job(job siteJob, headers ...string) *http.Request {
	if !c.revision.Traits().Handshake {
		headers = append([]string{"Mcp-Method: tools/call", "Mcp-Name: work"}, headers...)
	}
	return c.request(http.MethodPost, job.message(c.revision, 1), headers...)
}

func (c *siteCaller) work(job siteJob, headers ...string) *siteReply {
	c.t.Helper()
	return c.send(c.job(job, headers...))
}

// begin starts a job whose response may not begin for a while, and returns a way to hang up.
func (c *siteCaller) begin(job siteJob) (hangUp func()) {
	ctx, hangUp := context.WithCancel(c.ctx)
	go func() {
		if response, err := c.client.Do(c.job(job).WithContext(ctx)); err == nil {
			response.Body.Close()
		}
	}()
	synctest.Wait()
	return hangUp
}

func (c *siteCaller) works(headers ...string) {
	c.t.Helper()
	siteSaid(c.t, c.work(siteJob{Say: "hello"}, headers...).json(http.StatusOK), "hello")
	siteCheck(c.t, c.outcome())
}

// listen returns an acknowledged stream of changes to the tools.
func (c *siteCaller) listen() *siteReply {
	c.t.Helper()
	stream := c.call("subscriptions/listen", `{"notifications":{"toolsListChanged":true}}`)
	stream.notice("notifications/subscriptions/acknowledged")
	return stream
}

func siteAtEach(s *site, want func(protocol.Traits) bool, test func(*siteCaller)) {
	for _, r := range protocol.Revisions() {
		if want == nil || want(r.Traits()) {
			s.t.Log("at", r)
			test(s.join(r))
		}
	}
}

func siteHasSessions(traits protocol.Traits) bool { return traits.Handshake }
