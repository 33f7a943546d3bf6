package server

import (
	"cmp"
	"time"

	"github.com/mcpmill/mcpmill/runtime/task"
)

const defaultTaskStoreSize = 256 << 20

// WithTaskStore replaces the server's own store of 256 MiB, for example with one
// that replicas share. They should share a bus too: see [WithBus].
func WithTaskStore(store task.Store) Option { return func(c *config) { c.taskStore = store } }

// WithTaskLimits replaces the default limits on tasks with those that are positive.
func WithTaskLimits(limits TaskLimits) Option { return func(c *config) { c.taskLimits = limits } }

// TaskLimits bound long-running tasks. A call that would exceed Running,
// RunningBytes or PerPrincipal is refused with [CodeOverloaded].
type TaskLimits struct {
	// Lifetime is how long a task is kept from its creation. One that is still
	// running then is stopped. A client may ask for less. The default is an hour.
	Lifetime time.Duration
	// Running is how many tasks this server runs at once. The default is 1,024.
	Running int
	// RunningBytes is how large their requests may be together. The default is 64 MiB.
	RunningBytes int
	// PerPrincipal is how many tasks the store keeps for one principal, finished
	// ones included. Callers without a principal count as one. The default is 10,000.
	PerPrincipal int
	// Bytes is how large a stored task may be, with its result or its questions and
	// answers. A task that outgrows it fails. The default is 8 MiB, the least 2 KiB.
	Bytes int
	// PollInterval is the longest pause between polls that clients are told to make.
	// Young tasks suggest less. The default is two seconds.
	PollInterval time.Duration
}

func (l TaskLimits) withDefaults() TaskLimits {
	return TaskLimits{
		Lifetime:     cmp.Or(max(0, l.Lifetime), time.Hour),
		Running:      cmp.Or(max(0, l.Running), 1024),
		RunningBytes: cmp.Or(max(0, l.RunningBytes), 64<<20),
		PerPrincipal: cmp.Or(max(0, l.PerPrincipal), 10_000),
		Bytes:        max(2<<10, cmp.Or(max(0, l.Bytes), 8<<20)),
		PollInterval: cmp.Or(max(0, l.PollInterval), 2*time.Second),
	}
}
