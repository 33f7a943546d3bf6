package transport

import "fmt"

// A StatusError is an HTTP response that is not the reply to a message: a refusal,
// a server's failure, or a page of the wrong kind.
type StatusError struct {
	StatusCode int
	// Header is the response's, and converts to an http.Header.
	Header map[string][]string
	// Detail describes the body, in text that is safe to print.
	Detail string
	// Err is the [*protocol.Error] in the body, if there is one.
	Err error
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("the server answered with HTTP status %d and %s", e.StatusCode, e.Detail)
}

func (e *StatusError) Unwrap() error { return e.Err }
