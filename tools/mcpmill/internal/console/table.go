package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Table writes rows of harmless cells in columns. If width is positive, the last
// column is cut to fit, and may then have no colour.
func Table(w io.Writer, indent string, rows [][]string, width int) {
	// One long cell is not to push all others to the right, nor a narrow terminal to hide them.
	const maxPadded, minLast, gap = 64, 24, 2
	var widths []int
	for _, row := range rows {
		widths = append(widths, make([]int, max(0, len(row)-len(widths)))...)
		for i, cell := range row {
			if columns := Columns(cell); columns <= maxPadded {
				widths[i] = max(widths[i], columns)
			}
		}
	}
	for _, row := range rows {
		line := indent
		for i, cell := range row {
			if i == len(widths)-1 && width > 0 {
				cell = Truncate(cell, max(minLast, width-Columns(line)))
			}
			if widths[i] > 0 || cell != "" {
				line += cell + strings.Repeat(" ", max(0, widths[i]-Columns(cell))+gap)
			}
		}
		fmt.Fprintln(w, strings.TrimRight(line, " "))
	}
}

// JSON writes a value indented, with escapes for all that [Text] would escape.
func JSON(w io.Writer, value any) error {
	var plain, safe bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range strings.ReplaceAll(plain.String(), "##[", `#\u0023[`) {
		if r == '\n' || unicode.IsGraphic(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := safe.WriteTo(w)
	return err
}
