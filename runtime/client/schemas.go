package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/mcpmill/mcpmill/internal/rawjson"
	"github.com/mcpmill/mcpmill/internal/toolschema"
	"github.com/mcpmill/mcpmill/protocol"
)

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
	if err := schema.Validate(output); errors.Is(err, toolschema.ErrTooCostly) {
		return invalidReply(fmt.Sprintf("tool %q", o.tool), fmt.Errorf("the output could not be checked: %w", err))
	} else if err != nil {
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
	// longRunning has, by name, whether a listed tool can be called as a task.
	longRunning sync.Map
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
	if err != nil || !hasStructuredOutput(s.revision()) {
		return nil, err
	}
	o := &s.schemas
	if err := o.lock.acquire(ctx); err != nil {
		return nil, err
	}
	defer o.lock.release()
	schema, known := o.listed[name]
	if stale := o.stale.Swap(false); stale || !known || schema != nil && schema == doubted {
		listed, err := o.list(ctx, c, o.listed != nil)
		if err != nil {
			o.stale.Store(true)
			return nil, err
		}
		if stale || o.listed == nil {
			o.listed = listed
		} else {
			maps.Copy(o.listed, listed)
		}
		schema = listed[name]
		o.listed[name] = schema // a tool that no list shows is not looked for again
	}
	return schema, schema.usable()
}

func (o *outputSchemas) list(ctx context.Context, c *Client, refresh bool) (map[string]*outputSchema, error) {
	schemas := map[string]*outputSchema{}
	for tool, err := range c.Tools(ctx, func(c *callConfig) { c.refresh = refresh }) {
		if refusal, _ := errors.AsType[*protocol.Error](err); refusal != nil && refusal.Code == protocol.CodeMethodNotFound {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("list the tools for their output schemas: %w", err)
		}
		schemas[tool.Name] = newOutputSchema(tool)
		o.longRunning.Store(tool.Name, isLongRunning(tool))
	}
	return schemas, nil
}
