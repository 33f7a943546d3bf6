package diff

import (
	"strings"

	"github.com/mcpmill/mcpmill/gen/internal/model"
)

// describe names a type in the syntax of the model files, without its fields.
func describe(t *model.Type) string {
	if t.Items != nil && t.Items.AnyOf != nil {
		return t.Head() + " items(" + describe(t.Items) + ")"
	}
	members := t.AnyOf
	if members == nil {
		members = t.AllOf
	}
	if members == nil {
		return t.Head()
	}
	var names []string
	for _, member := range members {
		names = append(names, describe(member))
	}
	return t.Head() + "(" + strings.Join(names, ", ") + ")"
}

// label names a member of a union. An unnamed object goes by its first constant field.
func (a alternative) label() string {
	if a.name != "" {
		return a.name
	}
	for _, field := range a.Fields {
		if field.Type.Const != "" {
			return model.FieldStep(field.Name)[1:] + "=" + field.Type.Const
		}
	}
	return describe(a.Type)
}

func constraint(keyword, value string) string {
	if value == "" {
		return "no " + keyword
	}
	return keyword + " " + value
}

func describeBound(bound model.Bound) string {
	if bound.Value == nil {
		return constraint(bound.Keyword, "")
	}
	return constraint(bound.Keyword, model.FormatNumber(*bound.Value))
}
