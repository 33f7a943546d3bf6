// Command calls uses stubs that the test generates. Its arguments are the
// scripts of server-everything and server-filesystem, and an empty folder.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/runtime/client"
	"github.com/mcpmill/mcpmill/runtime/transport/stdio"
	"github.com/mcpmill/mcpmill/tools/mcpmill/internal/stubs/testdata/everything"
	"github.com/mcpmill/mcpmill/tools/mcpmill/internal/stubs/testdata/filesystem"
)

func main() {
	ctx := context.Background()
	callEverything(ctx, os.Args[1])
	callFilesystem(ctx, os.Args[2], os.Args[3])
}

func callEverything(ctx context.Context, script string) {
	conn := must(client.Connect(ctx, stdio.Command("node", script)))
	defer conn.Close()
	c := everything.NewClient(conn)

	sum := must(c.GetSum(ctx, everything.GetSumArgs{A: 40, B: 2.5}))
	check(strings.Contains(sum.Content[0].(*protocol.TextContent).Text, "42.5"), "sum", sum.Content[0])

	weather := must(c.GetStructuredContent(ctx, everything.GetStructuredContentArgs{Location: everything.GetStructuredContentArgsLocationNewYork}))
	check(weather.Conditions != "" && weather.Humidity > 0, "weather", weather)

	image := must(c.GetTinyImage(ctx))
	check(len(image.Content) > 1, "image", image)
}

func callFilesystem(ctx context.Context, script, folder string) {
	conn := must(client.Connect(ctx, stdio.Command("node", script, folder)))
	defer conn.Close()
	c, path := filesystem.NewClient(conn), filepath.Join(folder, "note.txt")

	must(c.WriteFile(ctx, filesystem.WriteFileArgs{Path: path, Content: "one\ntwo\n"}))
	must(c.EditFile(ctx, filesystem.EditFileArgs{Path: path, DryRun: new(false), Edits: []filesystem.EditFileArgsEditsItem{{OldText: "two", NewText: "2"}}}))
	head := must(c.ReadTextFile(ctx, filesystem.ReadTextFileArgs{Path: path, Head: new(1.0)}))
	check(head.Content == "one", "first line", head)

	_, err := c.ReadTextFile(ctx, filesystem.ReadTextFileArgs{Path: filepath.Join(folder, "absent.txt")})
	_, failed := errors.AsType[*client.ToolError](err)
	check(failed, "reading an absent file", err)
}

func check(ok bool, what string, got any) {
	if !ok {
		log.Panicf("%s: got %+v", what, got)
	}
}

func must[T any](value T, err error) T {
	check(err == nil, "a call", err)
	return value
}
