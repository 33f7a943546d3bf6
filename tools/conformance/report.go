package main

import (
	"errors"
	"fmt"
	"io"
	"text/tabwriter"
)

type total struct{ runs, passed, succeeded, skipped int }

func (t *total) add(r result) {
	t.runs, t.succeeded, t.skipped = t.runs+1, t.succeeded+r.succeeded, t.skipped+r.skipped
	if len(r.faults) == 0 {
		t.passed++
	}
}

func (t total) String() string {
	return fmt.Sprintf("%d of %d passed\t%d checks succeeded\t%d skipped", t.passed, t.runs, t.succeeded, t.skipped)
}

// report prints the results, the totals and the faults, and returns an error unless all passed.
func report(w io.Writer, results []result) error {
	if len(results) == 0 {
		return errors.New("no scenario matches")
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	printRuns(table, results)
	all := printTotals(table, results)
	if err := table.Flush(); err != nil {
		return err
	}
	for _, r := range results {
		printFaults(w, r)
	}
	if all.passed < all.runs {
		return fmt.Errorf("%d of %d scenario runs failed", all.runs-all.passed, all.runs)
	}
	return nil
}

func printRuns(table io.Writer, results []result) {
	fmt.Fprintln(table, "REVISION\tSIDE\tSCENARIO\tSUCCEEDED\tSKIPPED\tRESULT")
	for _, r := range results {
		verdict := "ok"
		if len(r.faults) > 0 {
			verdict = "FAIL"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d\t%s\n", r.revision, r.side, r.scenario, r.succeeded, r.skipped, verdict)
	}
}

func printTotals(table io.Writer, results []result) (all total) {
	fmt.Fprintln(table)
	for _, set := range sets {
		for _, side := range []side{clientSide, serverSide} {
			var part total
			for _, r := range results {
				if r.revision == set.revision && r.side == side {
					part.add(r)
				}
			}
			if part.runs > 0 {
				fmt.Fprintf(table, "%s %s\t%s\n", set.revision, side, part)
			}
		}
	}
	for _, r := range results {
		all.add(r)
	}
	fmt.Fprintf(table, "total\t%s\n", all)
	return all
}

func printFaults(w io.Writer, r result) {
	if len(r.faults) == 0 {
		return
	}
	fmt.Fprintf(w, "\nFAIL %s\n", r.run)
	for _, fault := range r.faults {
		fmt.Fprintf(w, "    %s\n", fault)
	}
	if r.dir != "" {
		fmt.Fprintf(w, "    see %s\n", r.dir)
	}
}
