package stdio_test

import (
	"context"
	"fmt"
	"os"
	"testing"

	"go.uber.org/goleak"

	"github.com/mcpmill/mcpmill/runtime/transport"
	"github.com/mcpmill/mcpmill/runtime/transport/stdio"
)

// mirrorVariable makes the test binary a server that sends each line back.
const mirrorVariable = "STDIO_TEST_MIRROR"

// mirrorStatus is how that server exits once Serve has returned.
const mirrorStatus = 7

func TestMain(m *testing.M) {
	if os.Getenv(mirrorVariable) != "" {
		_ = stdio.Serve(context.Background(), mirror{}) // the mirror always ends with an error
		os.Exit(mirrorStatus)
	}
	goleak.VerifyTestMain(m)
}

type mirror struct{}

// Serve closes the connection on the line "close", while it waits for another.
func (mirror) Serve(ctx context.Context, conn transport.Conn, _ ...struct{}) error {
	for {
		message, err := conn.Read()
		if err == nil && string(message.Data) == "close" {
			go conn.Close()
		} else if err == nil {
			err = conn.Write(ctx, message)
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, "cleaning up")
			return err
		}
	}
}
