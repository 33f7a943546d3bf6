package rawjson

import (
	"bytes"
	"encoding/base64"
	"math/bits"
	"unicode/utf8"
	"unsafe"
)

// firstSpecial returns the position of the first byte in word that is not
// plain, or 8.
func firstSpecial(word uint64) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	// A subtraction sets a byte's high bit where it underflows. Borrows only
	// disturb later bytes, so the lowest mark is exact.
	marks := word | (word - ones*' ') | ((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones)
	return bits.TrailingZeros64(marks&highs) / 8
}

// isPlain reports whether c stands for itself in a JSON string and is ASCII.
func isPlain(c byte) bool { return c >= ' ' && c < utf8.RuneSelf && c != '"' && c != '\\' }

// Unquote returns the text of a JSON string. The result shares memory with
// quoted unless there are escapes.
func Unquote(quoted []byte) []byte { return LiteralOf(quoted).Text() }

// String returns the text of value, if it is a JSON string.
func String(value []byte) (string, bool) {
	if len(value) == 0 || value[0] != '"' {
		return "", false
	}
	text := value[1 : len(value)-1]
	if bytes.IndexByte(text, '\\') < 0 {
		return string(text), true
	}
	fresh := unescape(text)
	return unsafe.String(unsafe.SliceData(fresh), len(fresh)), true
}

func unescape(text []byte) []byte { return appendUnescaped(make([]byte, 0, len(text)), text) }

func appendUnescaped(out, text []byte) []byte {
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			return append(out, text...)
		}
		out, text = append(out, text[:i]...), text[i:]
		r, size := firstRune(text)
		out, text = utf8.AppendRune(out, r), text[size:]
	}
}

var escapes = [utf8.RuneSelf]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

// AppendString appends text as a JSON string, with U+FFFD for invalid UTF-8.
func AppendString(dst []byte, text string) []byte {
	return AppendQuoted(dst, unsafe.Slice(unsafe.StringData(text), len(text)))
}

// AppendQuoted is [AppendString] for bytes.
func AppendQuoted(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	copied := 0
	for i := skipPlain(text, 0); i < len(text); i = skipPlain(text, i) {
		c := text[i]
		if c >= utf8.RuneSelf {
			if _, size := utf8.DecodeRune(text[i:]); size > 1 {
				i += size
				continue
			}
		}
		dst = append(dst, text[copied:i]...)
		switch {
		case c >= utf8.RuneSelf:
			dst = utf8.AppendRune(dst, utf8.RuneError)
		case escapes[c] != 0:
			dst = append(dst, '\\', escapes[c])
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
		}
		i++
		copied = i
	}
	return append(append(dst, text[copied:]...), '"')
}

// Quote returns text as a JSON string.
func Quote(text string) []byte { return AppendString(make([]byte, 0, len(text)+2), text) }

// DecodeBase64 decodes standard Base64, padded or not.
func DecodeBase64(text []byte) ([]byte, error) {
	return base64.RawStdEncoding.AppendDecode([]byte{}, bytes.TrimRight(text, "=\r\n"))
}
