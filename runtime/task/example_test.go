package task_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/mcpmill/mcpmill/runtime/task"
)

// Of two writers that have read the same version, only the first succeeds.
func Example() {
	ctx, store := context.Background(), task.NewMemoryStore(1<<20)
	if err := store.Create(ctx, task.Record{Owner: "ada", ID: "1", Data: []byte("working")}, time.Hour, 10); err != nil {
		log.Fatal(err)
	}
	record, err := store.Get(ctx, "ada", "1")
	if err != nil {
		log.Fatal(err)
	}
	record.Data = []byte("completed")
	fmt.Println(store.Swap(ctx, record))
	record.Data = []byte("cancelled")
	fmt.Println(errors.Is(store.Swap(ctx, record), task.ErrConflict))
	// Output:
	// <nil>
	// true
}
