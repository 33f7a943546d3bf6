package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mcpmill/mcpmill/internal/gojson"
	"github.com/mcpmill/mcpmill/internal/rawjson"
	"github.com/mcpmill/mcpmill/internal/toolschema"
	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/internal/payload"
)

var errNoToolName = errors.New("the tool has no name")

// CallTool calls a tool. Args is nil or anything that encodes as a JSON object,
// a [json.RawMessage] included. A tool's own failure is a result with IsError
// set, not an error.
func (c *Client) CallTool(ctx context.Context, name string, args any, options ...CallOption) (*protocol.CallToolResult, error) {
	if name == "" {
		return nil, errNoToolName
	}
	var arguments []byte
	var err error
	if raw, ok := args.(json.RawMessage); ok {
		arguments, err = payload.AppendRaw(nil, raw)
	} else {
		arguments, err = payload.Append(nil, &args)
	}
	if err != nil {
		return nil, fmt.Errorf("arguments of tool %q: %w", name, err)
	}
	return Call(ctx, c, protocol.ToolsCall, &protocol.CallToolRequestParams{Name: name, Arguments: arguments}, options...)
}

// CallListedTool is [Client.CallTool] for a tool from a list. Structured output
// that does not fit the tool's output schema is an [ErrInvalidReply].
func (c *Client) CallListedTool(ctx context.Context, tool protocol.Tool, args any, options ...CallOption) (*protocol.CallToolResult, error) {
	schema := c.session.Load().schemas.known(tool)
	if err := schema.usable(); err != nil {
		return nil, err
	}
	result, err := c.CallTool(ctx, tool.Name, args, options...)
	if err != nil || result.IsError || result.StructuredContent == nil {
		return result, err
	}
	if err := schema.check(result.StructuredContent); err != nil {
		return nil, err
	}
	return result, nil
}

// CallToolAs calls a tool and decodes its output, which gives the same value at
// every revision. Where there is no structured output it reads the JSON in a text
// block, or for a string any text. A tool's own failure is a [*ToolError].
//
// Output that does not fit Out or the tool's output schema is an
// [ErrInvalidReply]. To know the schemas, the first such call lists the tools.
func CallToolAs[Out any](ctx context.Context, c *Client, name string, args any, options ...CallOption) (Out, error) {
	var none Out
	if name == "" {
		return none, errNoToolName
	}
	schema, err := c.outputSchema(ctx, name, nil)
	if err != nil {
		return none, err
	}
	result, err := c.CallTool(ctx, name, args, options...)
	if err != nil {
		return none, err
	}
	if result.IsError {
		return none, &ToolError{Name: name, Result: result}
	}
	out, data, err := decodeOutput[Out](result)
	if err != nil {
		return none, invalidReply(fmt.Sprintf("tool %q", name), err)
	}
	if err = schema.check(data); err != nil { // the tool may have changed since it was listed
		if schema, listErr := c.outputSchema(ctx, name, schema); listErr == nil {
			err = schema.check(data)
		}
	}
	if err != nil {
		return none, err
	}
	return out, nil
}

// decodeOutput returns a tool's output, and the JSON that it came from.
func decodeOutput[Out any](result *protocol.CallToolResult) (out Out, data []byte, err error) {
	if data = result.StructuredContent; !rawjson.IsAbsent(data) {
		return out, data, gojson.Unmarshal(data, &out)
	}
	blocks := texts(result)
	err = errors.New("the result has no structured output, and no text that is JSON")
	for _, text := range slices.Backward(blocks) { // a copy of the output follows the tool's own words
		if text := rawjson.Trim([]byte(text)); rawjson.Check(text) == nil {
			var candidate Out
			if err = gojson.Unmarshal(text, &candidate); err == nil {
				return candidate, text, nil
			}
		}
	}
	if data != nil { // null, and no text says otherwise
		return out, data, nil
	}
	if text, ok := any(&out).(*string); ok && len(blocks) == 1 {
		*text = blocks[0]
		return out, rawjson.Quote(*text), nil
	}
	return out, nil, err
}

func texts(result *protocol.CallToolResult) (texts []string) {
	for _, block := range result.Content {
		if text, ok := block.(*protocol.TextContent); ok {
			texts = append(texts, text.Text)
		}
	}
	return texts
}

// An outputSchema is a tool's, compiled on first use. Nil allows anything.
type outputSchema struct {
	tool    string
	source  []byte
	compile func() (*toolschema.Schema, error)
}

func newOutputSchema(tool protocol.Tool) *outputSchema {
	if rawjson.IsAbsent(tool.OutputSchema) {
		return nil
	}
	source := bytes.Clone(tool.OutputSchema)
	return &outputSchema{tool.Name, source, sync.OnceValues(func() (*toolschema.Schema, error) { return toolschema.Compile(source) })}
}

func (o *outputSchema) usable() error {
	if o != nil {
		if _, err := o.compile(); err != nil {
			return fmt.Errorf("the output schema of tool %q cannot be used: %w", o.tool, err)
		}
	}
	return nil
}

// check takes checked JSON, and needs a schema that is usable.
func (o *outputSchema) check(output []byte) error {
	if o == nil {
		return nil
	}
	schema, _ := o.compile()
	if err := schema.Validate(output); err != nil {
		return invalidReply(fmt.Sprintf("tool %q", o.tool), fmt.Errorf("the output does not fit its schema: %w", err))
	}
	return nil
}

// outputSchemas remembers a session's tools until the server says they changed.
type outputSchemas struct {
	lock   lock // held while listing, so that concurrent calls list once
	listed map[string]*outputSchema
	stale  atomic.Bool
	given  sync.Map // by name, the last *outputSchema that a caller brought along
}

func (o *outputSchemas) known(tool protocol.Tool) *outputSchema {
	if last, ok := o.given.Load(tool.Name); ok && bytes.Equal(last.(*outputSchema).source, tool.OutputSchema) {
		return last.(*outputSchema)
	}
	schema := newOutputSchema(tool)
	if schema != nil {
		o.given.Store(tool.Name, schema)
	}
	return schema
}

// outputSchema returns a tool's usable schema, if it has one. It lists the tools
// again if that would be the doubted one, or if the tool is new to it.
func (c *Client) outputSchema(ctx context.Context, name string, doubted *outputSchema) (*outputSchema, error) {
	s, err := c.current(ctx)
	if err != nil || !s.revision().HasField("Tool", "outputSchema") {
		return nil, err
	}
	o := &s.schemas
	if err := o.lock.acquire(ctx); err != nil {
		return nil, err
	}
	defer o.lock.release()
	schema, known := o.listed[name]
	if stale := o.stale.Swap(false); stale || !known || schema != nil && schema == doubted {
		listed, err := c.listOutputSchemas(ctx, o.listed != nil)
		if o.listed = listed; err != nil {
			return nil, err
		}
		schema = listed[name]
		listed[name] = schema // a tool that no list shows is not looked for again
	}
	return schema, schema.usable()
}

func (c *Client) listOutputSchemas(ctx context.Context, refresh bool) (map[string]*outputSchema, error) {
	schemas := map[string]*outputSchema{}
	for tool, err := range c.Tools(ctx, func(c *callConfig) { c.refresh = refresh }) {
		if refusal, _ := errors.AsType[*protocol.Error](err); refusal != nil && refusal.Code == protocol.CodeMethodNotFound {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("list the tools for their output schemas: %w", err)
		}
		schemas[tool.Name] = newOutputSchema(tool)
	}
	return schemas, nil
}
