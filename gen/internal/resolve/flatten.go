package resolve

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/mcpmill/mcpmill/gen/internal/model"
	"github.com/mcpmill/mcpmill/gen/internal/overlay"
)

// flatten replaces each allOf with the one object that it amounts to.
func (r *Revision) flatten(*overlay.Overlay) error {
	for _, name := range r.Names() {
		var err error
		r.Defs[name].Walk(func(t *model.Type) {
			if err == nil {
				err = r.flattenType(t)
			}
		})
		if err != nil {
			return r.Errorf(name, "", "unsupported allOf: %w", err)
		}
	}
	return nil
}

func (r *Revision) flattenType(t *model.Type) error {
	if t.AllOf == nil {
		return nil
	}
	flat := model.Type{Kind: model.Object}
	for _, part := range t.AllOf {
		part = r.Resolve(part)
		if err := r.flattenType(part); err != nil {
			return err
		}
		if err := r.absorb(&flat, part.Clone()); err != nil {
			return err
		}
	}
	*t = flat
	return nil
}

func (r *Revision) absorb(flat, part *model.Type) error {
	if part.Kind != model.Object || part.Values != nil && !part.Values.IsAny() {
		return errors.New("a part is not an object with properties")
	}
	if part.Values != nil {
		flat.Values, flat.Notes = part.Values, part.Notes
	}
	for _, field := range part.Fields {
		existing := flat.Field(field.Name)
		if existing == nil {
			flat.AddField(field)
			continue
		}
		existing.Required = existing.Required || field.Required
		switch {
		case r.narrows(field.Type, existing.Type):
			existing.Type = field.Type
		case !r.narrows(existing.Type, field.Type):
			return fmt.Errorf("two parts constrain %q, and neither includes the other", field.Name)
		}
	}
	return nil
}

// narrows reports whether every value of type narrow plainly is of type wide.
func (r *Revision) narrows(narrow, wide *model.Type) bool {
	narrow, wide = r.Resolve(narrow), r.Resolve(wide)
	unconstrained := wide.IsFree() || reflect.DeepEqual(wide, &model.Type{Kind: wide.Kind})
	return wide.IsAny() || unconstrained && narrow.Kind == wide.Kind || reflect.DeepEqual(narrow, wide)
}
