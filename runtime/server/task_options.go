package server

import "github.com/mcpmill/mcpmill/runtime/task"

// WithTaskStore replaces the server's own store of 256 MiB, for example with one
// that replicas share. They should share a bus too: see [WithBus].
func WithTaskStore(store task.Store) Option { return func(c *config) { c.taskStore = store } }
