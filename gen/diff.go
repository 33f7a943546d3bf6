package gen

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/mcpmill/mcpmill/gen/internal/diff"
	"github.com/mcpmill/mcpmill/gen/internal/model"
	"github.com/mcpmill/mcpmill/gen/internal/overlay"
	"github.com/mcpmill/mcpmill/gen/internal/reader"
	"github.com/mcpmill/mcpmill/gen/internal/resolve"
	"github.com/mcpmill/mcpmill/schema"
)

// Change is one difference between two schemas.
type Change struct {
	// Action is "added", "removed" or "changed".
	Action string `json:"action"`
	// Kind is "method", "definition", "field", "member" (of a union) or "value"
	// (of an enum or a constant).
	Kind string `json:"kind"`
	// Path is a method's name, or a place such as "Tool.annotations".
	Path string `json:"path"`
	// Direction says who sends a method: "client to server", "server to client"
	// or "both ways".
	Direction string `json:"direction,omitempty"`
	// Old and New describe the item, or what changed about it, for a reader.
	Old string `json:"old,omitempty"`
	New string `json:"new,omitempty"`
	// Breaking reports that a message which the old schema accepts and fully
	// defines may be rejected by the new one, or use something that it lacks.
	Breaking bool `json:"breaking"`
}

// Diff lists what changes from one schema to another, methods first. Each
// argument is a revision that this module knows, such as "2025-06-18", or else
// the path of a schema file. Known errata are corrected first. It needs no checkout.
func Diff(from, to string) ([]Change, error) {
	before, err := openSchema(from)
	if err != nil {
		return nil, err
	}
	after, err := openSchema(to)
	if err != nil {
		return nil, err
	}
	if err := correctErrata(before, after); err != nil {
		return nil, err
	}
	found, err := diff.Compare(before, after)
	var changes []Change
	for _, change := range found {
		changes = append(changes, Change(change))
	}
	return changes, err
}

func correctErrata(schemas ...*model.Schema) error {
	dir, err := fs.Sub(schema.Overlay(), "overlay")
	if err != nil {
		return err
	}
	o, err := overlay.Load(dir)
	if err != nil {
		return err
	}
	for _, s := range schemas {
		resolve.CorrectErrata(s, o)
	}
	return nil
}

func openSchema(name string) (*model.Schema, error) {
	files, err := fs.Glob(schema.Models(), "*/model")
	if err != nil {
		return nil, err
	}
	var revisions []string
	for _, file := range files {
		if path.Dir(file) == name {
			data, err := fs.ReadFile(schema.Models(), file)
			if err != nil {
				return nil, err
			}
			return model.Parse(file, data)
		}
		revisions = append(revisions, path.Dir(file))
	}
	data, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%q is neither a file nor a known revision (%s)", name, strings.Join(revisions, ", "))
	}
	if err != nil {
		return nil, err
	}
	return reader.Read(name, "", data)
}
