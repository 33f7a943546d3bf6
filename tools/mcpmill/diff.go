package main

import (
	"bufio"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/mcpmill/mcpmill/gen"
	"github.com/mcpmill/mcpmill/tools/mcpmill/internal/report"
)

func newDiffCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:   "diff A B",
		Short: "List what changes between two revisions or schema files",
		Long: `List the methods, fields, union members and enum values that are added, removed
or changed from A to B. Each is a revision, or the path of a schema.json.
Types are compared by structure: naming or renaming one is no change.

A change is breaking if a message that is exact at A may not be exact at B:
something is removed, a field becomes required, or a type or a bound narrows.
Swap A and B to see what a peer at A would miss in the messages of B.

Exit status: 0 if nothing is breaking, 1 if there are breaking changes, 2 for
bad usage or an unreadable schema.`,
		Example: `  mcpmill diff 2025-06-18 2025-11-25
  mcpmill diff --format json 2026-07-28 draft/schema.json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return fmt.Errorf("diff takes two revisions or schema files, not %d (see 'mcpmill diff --help')", len(args))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return runDiff(cmd.OutOrStdout(), format, args[0], args[1])
		},
	}
	cmd.Flags().StringVarP(&format, "format", "f", "text", "text, or json for one object a line")
	complete(cmd, "format", func() []string { return []string{"text", "json"} })
	return cmd
}

func runDiff(stdout io.Writer, format, from, to string) error {
	if format != "text" && format != "json" {
		return fmt.Errorf("unknown format %q: expected text or json", format)
	}
	changes, err := gen.Diff(from, to)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(stdout)
	breaking := 0
	for _, change := range changes {
		if change.Breaking {
			breaking++
		}
		if format == "text" {
			fmt.Fprintln(out, report.Printable(changeLine(change)))
		} else if err := report.WriteJSON(out, change, ""); err != nil {
			return err
		}
	}
	if format == "text" {
		fmt.Fprintln(out, diffSummary(len(changes), breaking))
	}
	if err := out.Flush(); err != nil || breaking == 0 {
		return err
	}
	return errFindings
}

func changeLine(c gen.Change) string {
	line := fmt.Sprintf("%-7s %s %s: %s", c.Action, c.Kind, c.Path, c.Old)
	if c.Old != "" && c.New != "" {
		line += " -> "
	}
	line += c.New
	if c.Breaking {
		line += " [breaking]"
	}
	return line
}

func diffSummary(changes, breaking int) string {
	switch changes {
	case 0:
		return "no changes"
	case 1:
		return fmt.Sprintf("1 change, %d breaking", breaking)
	}
	return fmt.Sprintf("%d changes, %d breaking", changes, breaking)
}
