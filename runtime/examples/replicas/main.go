// Replicas is a server of counters that runs as any number of copies behind a
// balancer. Give each the same Redis, and the same STATE_SECRET of 32 bytes or more.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/redis/go-redis/v9"

	"github.com/mcpmill/mcpmill/runtime/mcpredis"
	"github.com/mcpmill/mcpmill/runtime/server"
	"github.com/mcpmill/mcpmill/runtime/transport/streamable"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "where to listen")
	redisAddress := flag.String("redis", "127.0.0.1:6379", "where Redis listens")
	flag.Parse()
	if err := run(*address, *redisAddress); err != nil {
		log.Fatal(err)
	}
}

func run(address, redisAddress string) error {
	keys, err := server.NewStateKeys([]byte(os.Getenv("STATE_SECRET")))
	if err != nil {
		return fmt.Errorf("STATE_SECRET: %w", err)
	}
	db := redis.NewClient(&redis.Options{Addr: redisAddress})
	defer db.Close()

	shared := mcpredis.New(db, mcpredis.WithPrefix("counters"))
	srv := server.New("counters", "1.0.0",
		server.WithBus(shared.Bus()), server.WithTaskStore(shared.Tasks()), server.WithStateKeys(keys))
	handler := streamable.NewHandler(srv, streamable.WithSessionStore(shared.Sessions()))

	if err := (counters{srv, db}).register(); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	fmt.Printf("http://%s/mcp\n", listener.Addr())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return errors.Join(handler.Serve(ctx, listener), shared.Close())
}
