package task_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmill/mcpmill/runtime/internal/tasktest"
	"github.com/mcpmill/mcpmill/runtime/task"
)

func TestTheMemoryStoreKeepsTheContract(t *testing.T) {
	tasktest.Contract(t, func(*testing.T) task.Store { return task.NewMemoryStore(1 << 20) })
}

func TestTheMemoryStoreHoldsNoMoreThanItsSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, store := t.Context(), task.NewMemoryStore(8<<10)
		sized := func(id string, version int64, size int) task.Record {
			return task.Record{Owner: id, ID: id, Version: version, Data: make([]byte, size)}
		}
		expect := func(got, want error) {
			t.Helper()
			if !errors.Is(got, want) {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
		expect(store.Create(ctx, sized("a", 0, 6<<10), time.Minute, 1), nil)
		expect(store.Create(ctx, sized("b", 0, 1), time.Hour, 1), nil)
		expect(store.Create(ctx, sized("c", 0, 1), time.Hour, 1), task.ErrFull)
		expect(store.Swap(ctx, sized("b", 1, 3<<10)), task.ErrFull)
		expect(store.Swap(ctx, sized("b", 1, 2<<10)), nil)
		time.Sleep(time.Minute)
		expect(store.Swap(ctx, sized("b", 2, 8<<10)), nil)
	})
}
