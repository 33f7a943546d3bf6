package main

import (
	"context"
	"errors"
	"net/url"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/server"
)

func addResources(srv *server.Server) error {
	add := func(name, description, mimeType string, body protocol.ResourceBody) error {
		resource := protocol.Resource{URI: "test://" + name, Name: name, Description: description, MIMEType: mimeType}
		return srv.AddResource(resource, func(context.Context, *server.Request, string, url.Values) (*protocol.ReadResourceResult, error) {
			return &protocol.ReadResourceResult{Contents: []protocol.ResourceBody{body}}, nil
		})
	}
	return errors.Join(
		add("static-text", "Fixed text", "text/plain", &protocol.TextResourceContents{Text: "This is the content of the static text resource."}),
		add("static-binary", "A fixed image", "image/png", &protocol.BlobResourceContents{Blob: picture().Data}),
		add("watched-resource", "Text to subscribe to", "text/plain", &protocol.TextResourceContents{Text: "Nothing has changed."}),
		srv.AddResourceTemplate(protocol.ResourceTemplate{
			URITemplate: "test://template/{id}/data", Name: "record", Description: "The data of an id", MIMEType: "application/json",
		}, readRecord),
	)
}

func readRecord(_ context.Context, _ *server.Request, _ string, variables url.Values) (*protocol.ReadResourceResult, error) {
	id := variables.Get("id")
	record := struct {
		ID           string `json:"id"`
		TemplateTest bool   `json:"templateTest"`
		Data         string `json:"data"`
	}{id, true, "Data for ID: " + id}
	return &protocol.ReadResourceResult{Contents: []protocol.ResourceBody{&protocol.TextResourceContents{Text: asJSON(record)}}}, nil
}
