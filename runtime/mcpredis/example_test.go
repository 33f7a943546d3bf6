package mcpredis_test

import (
	"context"
	"errors"
	"log"
	"net"
	"os"

	"github.com/redis/go-redis/v9"

	"github.com/mcpmill/mcpmill/runtime/mcpredis"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport/streamable"
)

// Every replica runs this, with the same secret.
func Example() {
	keys, err := server.NewStateKeys([]byte(os.Getenv("STATE_SECRET")))
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:8080")
	if err != nil {
		log.Fatal(err)
	}
	database := redis.NewClient(&redis.Options{Addr: "127.0.0.1:6379"})
	shared := mcpredis.New(database, mcpredis.WithPrefix("notes"))
	srv := server.New("notes", "1.0.0", server.WithBus(shared.Bus()), server.WithTaskStore(shared.Tasks()), server.WithStateKeys(keys))
	err = streamable.NewHandler(srv, streamable.WithSessionStore(shared.Sessions())).Serve(ctx, listener)
	if err := errors.Join(err, shared.Close(), database.Close()); err != nil {
		log.Fatal(err)
	}
}
