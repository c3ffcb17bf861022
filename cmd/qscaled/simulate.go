package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qscaled/qscaled/internal/simulate"
	"github.com/qscaled/qscaled/internal/simulate/report"
	"github.com/qscaled/qscaled/internal/simulate/trace"
	"github.com/qscaled/qscaled/internal/simulate/trial"
)

func (a *app) simulateCommand() *cobra.Command {
	flags := &simulateFlags{}
	var help strings.Builder
	help.WriteString("Runs each policy against a model of a queue and its workers, in virtual time, and compares\n" +
		"waits and cost. It opens no connection and touches no state.\n\n" +
		"FILE is a journal, or a CSV with a time and a count in each row, or with one row for each\n" +
		"message. \"-\" is standard input. SCENARIO is one of these, by default the first:\n")
	for _, b := range simulate.Builtins() {
		fmt.Fprintf(&help, "\n  %-16s %s", b.Name, b.About)
	}
	cmd := &cobra.Command{
		Use:   "simulate [SCENARIO | FILE]",
		Short: "Try policies on a built-in scenario, a CSV of arrivals or a journal",
		Long:  help.String() + "\n\n" + trace.JournalHelp,
		Example: "  qscaled simulate incident --html report.html\n" +
			"  qscaled simulate arrivals.csv --service 8s --config now.toml --config proposed.toml\n" +
			"  qscaled simulate /var/lib/qscaled/journal.jsonl --pool ingest --json",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(trial.ScenarioNames(), cobra.ShellCompDirectiveDefault),
		RunE: func(cmd *cobra.Command, args []string) error {
			input := trial.ScenarioNames()[0]
			if len(args) == 1 {
				input = args[0]
			}
			if err := flags.check(input); err != nil {
				return usageError{err}
			}
			flags.DefaultConfigs, flags.Load = a.usualConfig(), a.loadPolicies
			flags.Trace.TimeUnit, flags.Trace.Decimal = timeUnits[flags.timeUnit], decimalMarks[flags.decimal]
			return untilInterrupted(cmd.Context(), func() error {
				r, err := trial.Run(cmd.Context(), input, cmd.InOrStdin(), flags.Options)
				if errors.Is(err, context.Canceled) {
					return errors.New("interrupted")
				} else if err != nil {
					return usageError{err}
				}
				return flags.write(r, cmd.OutOrStdout())
			})
		},
	}
	flags.register(cmd)
	return cmd
}

// usualConfig returns the configuration that other commands would read, if there is one.
func (a *app) usualConfig() []string {
	path := a.findConfig()
	if path == "" && !slices.ContainsFunc(a.environ, func(entry string) bool { return strings.HasPrefix(entry, "QSCALED_POOLS__") }) {
		return nil
	}
	return []string{path}
}

func (f *simulateFlags) write(r *report.Report, stdout io.Writer) error {
	if f.html == "-" {
		return r.WriteHTML(stdout)
	}
	write := r.WriteTable
	if f.json {
		write = r.WriteJSON
	}
	if err := write(stdout); err != nil || f.html == "" {
		return err
	}
	var page bytes.Buffer
	if err := r.WriteHTML(&page); err != nil {
		return err
	}
	if err := os.WriteFile(f.html, page.Bytes(), 0o666); err != nil {
		return fmt.Errorf("--html: %w", err)
	}
	return nil
}
