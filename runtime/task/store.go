// Package task defines where a server keeps its long-running tasks. Replicas that
// share a [Store] and an event bus can each serve any task.
package task

import (
	"context"
	"errors"
	"time"
)

// The errors that a [Store] must tell apart, by [errors.Is]. Any other means that
// the store is unavailable, and that a write may or may not have happened.
var (
	// ErrNotFound says that there is no such record, or that it has expired.
	ErrNotFound = errors.New("no such task")
	// ErrConflict says that another write came first.
	ErrConflict = errors.New("the task has changed")
	// ErrFull says that there is no room for a record.
	ErrFull = errors.New("the task store is full")
)

// A Record is one task. Owner and ID together are its key.
type Record struct {
	// Owner stands for the principal, and is empty for callers without one.
	// Like ID it may be any text, and an ID may come straight from a client.
	Owner string
	ID    string
	// Version is 1 in a new record, and grows by one with each swap.
	Version int64
	// Data means nothing to the store. Neither side changes it once handed over.
	Data []byte
}

// A Store keeps records until they expire. Each method is atomic, sees every write
// that has returned on any replica, and gives up when its context ends.
type Store interface {
	// Create adds a record at version 1, whatever its Version says, for the given
	// lifetime. It fails with [ErrConflict] if the key is taken, and with [ErrFull]
	// if the owner already has limit records that have not expired.
	Create(ctx context.Context, r Record, lifetime time.Duration, limit int) error

	// Get returns a record, or [ErrNotFound].
	Get(ctx context.Context, owner, id string) (Record, error)

	// Swap stores r.Data at the version after r.Version, and keeps the expiry. It
	// fails with [ErrConflict] unless the record is at r.Version, and with
	// [ErrNotFound] if there is none. It may refuse large data with [ErrFull].
	Swap(ctx context.Context, r Record) error

	// List returns the ids of an owner's records that come after the given one, in
	// byte order. It returns limit of them unless there are no more.
	List(ctx context.Context, owner, after string, limit int) ([]string, error)
}
