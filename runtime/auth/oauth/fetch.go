package oauth

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

const (
	requestTimeout = 30 * time.Second
	maxReplySize   = 512 << 10
	maxRedirects   = 5
)

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// boundedClient returns a client for metadata and authorization servers. It follows
// redirects only for GET, which carries no secret.
func boundedClient(next http.RoundTripper) *http.Client {
	return &http.Client{
		Timeout: requestTimeout,
		Transport: roundTripFunc(func(req *http.Request) (*http.Response, error) {
			req = req.Clone(req.Context())
			req.Header.Set("Accept", "application/json")
			resp, err := next.RoundTrip(req)
			if err != nil {
				return nil, err
			}
			body := resp.Body
			defer body.Close()
			data, err := io.ReadAll(io.LimitReader(body, maxReplySize+1))
			if err != nil {
				return nil, err
			}
			if len(data) > maxReplySize {
				return nil, fmt.Errorf("the reply is larger than %d bytes", maxReplySize)
			}
			resp.Body = io.NopCloser(bytes.NewReader(data))
			return resp, nil
		}),
		CheckRedirect: func(_ *http.Request, via []*http.Request) error {
			if via[0].Method != http.MethodGet {
				return errors.New("refusing to send credentials after a redirect")
			}
			if len(via) > maxRedirects {
				return fmt.Errorf("more than %d redirects", maxRedirects)
			}
			return nil
		},
	}
}

type reply struct {
	status int
	body   []byte
}

func (t *Transport) fetch(req *http.Request) (reply, error) {
	resp, err := boundedClient(t.guard).Do(req)
	if err != nil {
		return reply{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return reply{resp.StatusCode, body}, err
}

func (r reply) isObject() bool { return bytes.HasPrefix(bytes.TrimSpace(r.body), []byte("{")) }

func (r reply) decode(v any) error {
	if err := json.Unmarshal(r.body, v); err != nil {
		return fmt.Errorf("the reply is malformed: %w", err)
	}
	return nil
}

func isTransient(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}
