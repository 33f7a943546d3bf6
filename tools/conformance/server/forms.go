package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/server"
)

func addFormTools(srv *server.Server) error {
	return errors.Join(
		addTool(srv, "test_elicitation", "Ask for a user name and an email address", askAccount),
		addTool(srv, "test_elicitation_sep1034_defaults", "Show a form with a default of each type", askWithDefaults),
		addTool(srv, "test_elicitation_sep1330_enums", "Show a form with each kind of choice", askChoices),
	)
}

func outcome(action protocol.ElicitAction, content any) string {
	return fmt.Sprintf("action=%s, content=%s", action, asJSON(content))
}

type notice struct {
	Message string `json:"message" jsonschema:"What to show the user"`
}

func askAccount(ctx context.Context, req *server.Request, in notice) (string, error) {
	type account struct {
		Username string `json:"username" jsonschema:"User's response"`
		Email    string `json:"email" jsonschema:"User's email address"`
	}
	form, err := server.Elicit[account](req, "account", in.Message).Answer(ctx)
	return "User response: " + outcome(form.Action, form.Value), err
}

func askWithDefaults(ctx context.Context, req *server.Request, _ none) (string, error) {
	type profile struct {
		Name     string  `json:"name,omitempty" default:"John Doe"`
		Age      int     `json:"age,omitempty" default:"30"`
		Score    float64 `json:"score,omitempty" default:"95.5"`
		Status   string  `json:"status,omitempty" enum:"active,inactive,pending" default:"active"`
		Verified bool    `json:"verified,omitempty" default:"true"`
	}
	form, err := server.Elicit[profile](req, "profile", "Review your profile").Answer(ctx)
	return "Elicitation completed: " + outcome(form.Action, form.Value), err
}

func askChoices(ctx context.Context, req *server.Request, _ none) (string, error) {
	options := []string{"option1", "option2", "option3"}
	titled := func(noun string) []protocol.EnumOption {
		return []protocol.EnumOption{
			{Const: "value1", Title: "First " + noun}, {Const: "value2", Title: "Second " + noun}, {Const: "value3", Title: "Third " + noun},
		}
	}
	var params protocol.ElicitRequestParams = &protocol.ElicitRequestFormParams{
		Message: "Make your choices",
		RequestedSchema: protocol.FormSchema{Properties: map[string]protocol.PrimitiveSchemaDefinition{
			"untitledSingle": &protocol.UntitledSingleSelectEnumSchema{Enum: options},
			"titledSingle":   &protocol.TitledSingleSelectEnumSchema{OneOf: titled("Option")},
			"legacyEnum": &protocol.LegacyTitledEnumSchema{
				Enum: []string{"opt1", "opt2", "opt3"}, EnumNames: []string{"Option One", "Option Two", "Option Three"},
			},
			"untitledMulti": &protocol.UntitledMultiSelectEnumSchema{Items: protocol.UntitledMultiSelectEnumSchemaItems{Enum: options}},
			"titledMulti":   &protocol.TitledMultiSelectEnumSchema{Items: protocol.TitledMultiSelectEnumSchemaItems{AnyOf: titled("Choice")}},
		}},
	}
	result, err := server.Ask(req, "choices", protocol.ElicitationCreate, &params).Answer(ctx)
	return "Elicitation completed: " + outcome(result.Action, result.Content), err
}
