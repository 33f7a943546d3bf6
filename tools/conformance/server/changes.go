package main

import (
	"context"
	"errors"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/server"
)

func addChangeTools(srv *server.Server) error {
	const name, description = "test_transient", "Comes and goes"
	return errors.Join(
		addTool(srv, "test_trigger_tool_change", "Add a tool, or remove it again", toggle(name, srv.RemoveTool, func() error {
			return addTool(srv, name, description, returns(text(description)))
		})),
		addTool(srv, "test_trigger_prompt_change", "Add a prompt, or remove it again", toggle(name, srv.RemovePrompt, func() error {
			return srv.AddPrompt(protocol.Prompt{Name: name, Description: description}, says(text(description)))
		})),
	)
}

func toggle(name string, remove func(name string) bool, add func() error) func(context.Context, *server.Request, none) (string, error) {
	return func(context.Context, *server.Request, none) (string, error) {
		if remove(name) {
			return "Removed " + name, nil
		}
		return "Added " + name, add()
	}
}
