package oracle

import (
	"fmt"
	"unicode/utf16"
	"unicode/utf8"
)

// Encode writes a value as some peer might: keys in any order, and now and then
// spaces and needless escapes, in keys too.
func (g *Generator) Encode(value any) []byte {
	e := encoder{Generator: g, spaces: g.oneIn(4), escapes: g.oneIn(4)}
	e.value(value)
	return e.out
}

type encoder struct {
	*Generator
	spaces, escapes bool
	out             []byte
}

func (e *encoder) value(value any) {
	e.space()
	switch value := value.(type) {
	case map[string]any:
		keys := Keys(value)
		e.random.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
		e.sequence('{', '}', len(keys), func(i int) {
			e.value(keys[i])
			e.out = append(e.out, ':')
			e.value(value[keys[i]])
		})
	case []any:
		e.sequence('[', ']', len(value), func(i int) { e.value(value[i]) })
	case string:
		e.string(value)
	case nil:
		e.out = append(e.out, "null"...)
	default:
		e.out = fmt.Append(e.out, value)
	}
	e.space()
}

func (e *encoder) sequence(opening, closing byte, length int, element func(int)) {
	e.out = append(e.out, opening)
	e.space()
	for i := range length {
		if i > 0 {
			e.out = append(e.out, ',')
		}
		element(i)
	}
	e.out = append(e.out, closing)
}

func (e *encoder) string(text string) {
	e.out = append(e.out, '"')
	for _, r := range text {
		switch {
		case r == '\n':
			e.out = append(e.out, `\n`...)
		case r < ' ' || e.escapes && e.oneIn(6):
			for _, unit := range utf16.AppendRune(nil, r) {
				e.out = fmt.Appendf(e.out, pick(e.Generator, []string{`\u%04x`, `\u%04X`}), unit)
			}
		case r == '"' || r == '\\' || r == '/' && e.escapes:
			e.out = append(e.out, '\\', byte(r))
		default:
			e.out = utf8.AppendRune(e.out, r)
		}
	}
	e.out = append(e.out, '"')
}

func (e *encoder) space() {
	if e.spaces {
		e.out = append(e.out, pick(e.Generator, []string{"", "", " ", "\n  ", "\r\n", "\t"})...)
	}
}
