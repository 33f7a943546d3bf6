//go:build !unix

package stdio

import (
	"io"
	"os"
)

// standardStreams returns standard input and output without their Close methods.
func standardStreams() (in io.Reader, out io.Writer, restore func(), err error) {
	return struct{ io.Reader }{os.Stdin}, struct{ io.Writer }{os.Stdout}, func() {}, nil
}
