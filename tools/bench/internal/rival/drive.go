package rival

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"
)

// Echo calls the tool of that name, and returns its text.
type Echo func(ctx context.Context, in Message) (string, error)

// An Order asks a client for one round of calls. It answers with their number.
type Order struct {
	TextSize, InFlight int
	Duration           time.Duration
}

// Text returns size bytes of text. A line has 64, of which four need an escape
// and two are not ASCII.
func Text(size int) string {
	const line = "\tThe miller said \"grind it fine\", and went to the café by noon\n"
	return strings.Repeat(line, size/len(line)) + strings.Repeat("m", size%len(line))
}

// IsURL reports whether a server is to be reached over HTTP.
func IsURL(server string) bool { return strings.HasPrefix(server, "http://") }

// HTTPClient keeps a connection for each caller, where net/http's default keeps two.
func HTTPClient() *http.Client {
	return &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
}

func (p Program) drive(server, revision string) error {
	echo, err := p.Connect(context.Background(), server, revision)
	for orders := json.NewDecoder(os.Stdin); err == nil; {
		var order Order
		if err = orders.Decode(&order); err == nil {
			err = order.carryOut(echo)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (o Order) carryOut(echo Echo) error {
	in := Message{Text(o.TextSize)}
	calls, err := Repeat(o.InFlight, o.Duration, func(int) error {
		text, err := echo(context.Background(), in)
		if err == nil && text != in.Text {
			err = fmt.Errorf("echo returned %.80q", text)
		}
		return err
	})
	if err == nil {
		fmt.Println(calls)
	}
	return err
}

// Repeat has each of some callers call at least once and until the time is up.
func Repeat(callers int, duration time.Duration, call func(caller int) error) (calls int, err error) {
	var count atomic.Int64
	var over atomic.Bool
	defer time.AfterFunc(duration, func() { over.Store(true) }).Stop()
	outcomes := make(chan error)
	for caller := range callers {
		go func() {
			var err error
			for more := true; more; more = err == nil && !over.Load() {
				err = call(caller)
				count.Add(1)
			}
			outcomes <- err
		}()
	}
	for range callers {
		err = cmp.Or(err, <-outcomes)
	}
	return int(count.Load()), err
}
