package sse

import (
	"bytes"
	"fmt"
	"io"
	"strings"
)

// Write sends an event in one write. An empty Type or ID is left out. Every line
// ending in Data reaches the reader as LF.
func Write(w io.Writer, event Event) error {
	if strings.ContainsAny(event.Type, "\r\n") || strings.ContainsAny(event.ID, "\r\n\x00") {
		return fmt.Errorf("sse: type %q or id %q has a character that a field cannot hold", event.Type, event.ID)
	}
	out := make([]byte, 0, len(event.Data)+64)
	if event.Type != "" {
		out = fmt.Appendf(out, "event: %s\n", event.Type)
	}
	if event.ID != "" {
		out = fmt.Appendf(out, "id: %s\n", event.ID)
	}
	if event.HasRetry {
		out = fmt.Appendf(out, "retry: %d\n", max(event.Retry.Milliseconds(), 0))
	}
	return finish(w, appendLines(out, "data: ", event.Data))
}

// WriteComment sends text that readers skip, which keeps an idle stream open.
func WriteComment(w io.Writer, text string) error {
	return finish(w, appendLines(nil, ": ", []byte(text)))
}

func finish(w io.Writer, block []byte) error {
	_, err := w.Write(append(block, '\n'))
	return err
}

func appendLines(out []byte, prefix string, text []byte) []byte {
	for {
		end := lineEnd(text)
		out = append(append(append(out, prefix...), text[:end]...), '\n')
		if end == len(text) {
			return out
		}
		if bytes.HasPrefix(text[end:], []byte("\r\n")) {
			end++
		}
		text = text[end+1:]
	}
}
