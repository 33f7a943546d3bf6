package main

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpmill/mcpmill/protocol"
	"github.com/mcpmill/mcpmill/protocol/transcript"
)

// revisionFlag is a flag that takes a known revision.
type revisionFlag struct{ protocol.Revision }

func (f *revisionFlag) Type() string   { return "date" }
func (f *revisionFlag) String() string { return string(f.Revision) }

func (f *revisionFlag) Set(text string) (err error) {
	f.Revision, err = protocol.ParseRevision(text)
	return err
}

// orLatest is the revision whose names to offer as completions.
func (f *revisionFlag) orLatest() protocol.Revision {
	if f.Revision == "" {
		return protocol.Latest()
	}
	return f.Revision
}

func (f *revisionFlag) addTo(cmd *cobra.Command, usage string) {
	var names []string
	for _, r := range protocol.Revisions() {
		names = append(names, string(r))
	}
	cmd.Flags().VarP(f, "revision", "r", usage+": "+strings.Join(names, ", "))
	complete(cmd, "revision", func() []string { return names })
}

// sizeFlag is a flag that takes a number of bytes, with a unit or without.
type sizeFlag int

var sizeUnits = map[string]int{
	"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9,
	"k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30,
}

func (f *sizeFlag) Type() string { return "size" }

func (f *sizeFlag) String() string {
	if *f%(1<<20) == 0 {
		return strconv.Itoa(int(*f>>20)) + "MiB"
	}
	return strconv.Itoa(int(*f))
}

func (f *sizeFlag) Set(text string) error {
	suffix := strings.TrimLeft(text, "0123456789")
	n, err := strconv.Atoi(strings.TrimSuffix(text, suffix))
	unit, ok := sizeUnits[strings.ToLower(strings.TrimSpace(suffix))]
	if err != nil || !ok || n == 0 || n > math.MaxInt/unit {
		return errors.New("expected a size such as 500000, 512KiB or 128MiB")
	}
	*f = sizeFlag(n * unit)
	return nil
}

func (f *sizeFlag) addTo(cmd *cobra.Command) {
	*f = transcript.DefaultMaxMessageSize
	cmd.Flags().Var(f, "max-message-size", "refuse a message larger than this")
}

// complete offers a flag's values to the shell.
func complete(cmd *cobra.Command, flag string, values func() []string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag,
		func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return values(), cobra.ShellCompDirectiveNoFileComp
		}))
}
