package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/simulate"
	"github.com/qscaled/qscaled/internal/simulate/report"
	"github.com/qscaled/qscaled/internal/simulate/trace"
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
		Long:  help.String() + "\n\n" + journalHelp,
		Example: "  qscaled simulate incident --html report.html\n" +
			"  qscaled simulate arrivals.csv --service 8s --config now.toml --config proposed.toml\n" +
			"  qscaled simulate /var/lib/qscaled/journal.jsonl --pool ingest --json",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(scenarioNames(), cobra.ShellCompDirectiveDefault),
		RunE: func(cmd *cobra.Command, args []string) error {
			input := scenarioNames()[0]
			if len(args) == 1 {
				input = args[0]
			}
			return untilInterrupted(cmd.Context(), func() error {
				r, err := a.simulate(cmd.Context(), flags, input, cmd.InOrStdin())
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

func scenarioNames() (names []string) {
	for _, b := range simulate.Builtins() {
		names = append(names, b.Name)
	}
	return names
}

func findScenario(name string) (simulate.Builtin, bool) {
	for _, b := range simulate.Builtins() {
		if strings.EqualFold(b.Name, name) {
			return b, true
		}
	}
	return simulate.Builtin{}, false
}

func (a *app) simulate(ctx context.Context, flags *simulateFlags, input string, stdin io.Reader) (*report.Report, error) {
	if err := flags.check(input); err != nil {
		return nil, err
	}
	builtin, isBuiltin := findScenario(input)
	paths := flags.configs
	// A built-in scenario's own comparison must not depend on what happens to be installed.
	if len(paths) == 0 && !isBuiltin {
		paths = a.usualConfig()
	}
	pools, err := a.loadTrialPools(paths, flags.pools)
	if err != nil {
		return nil, err
	}

	r := &report.Report{Name: builtin.Name, About: builtin.About, Scenario: builtin.Scenario}
	recordedPool := ""
	if isBuiltin {
		flags.apply(&r.Scenario)
		r.Notes = flags.describe(r.Scenario, nil, pools)
	} else {
		recorded, err := readTrace(input, stdin, flags.traceOptions(pools))
		if err != nil {
			return nil, err
		}
		r.Name, r.Scenario, recordedPool = input, assumeTheRest(recorded.Scenario), recorded.Pool
		if input == "-" {
			r.Name = "standard input"
		}
		flags.apply(&r.Scenario)
		r.Notes = slices.Concat(recorded.Notes, flags.describe(r.Scenario, &recorded.Scenario, pools))
		if recorded.Scenario.Service == 0 && !flags.given("service") {
			r.Warning = fmt.Sprintf("The input does not show how long a message takes, so %s is assumed. Every figure below depends on it: give the real time with --service.",
				prose.Duration(r.Scenario.Service))
		}
		builtin = simulate.Custom(r.Scenario)
	}

	for _, name := range flags.pools {
		if name != recordedPool && !pools.has(name) {
			return nil, fmt.Errorf("--pool: no configuration or journal here has a pool %q", name)
		}
	}
	if len(flags.pools) == 0 {
		pools = pools.recordedAs(recordedPool)
	}
	candidates := append(pools.candidates(), builtin.Baseline...)
	if len(pools) == 0 {
		builtin.Scenario = r.Scenario
		candidates = builtin.Candidates()
		r.Notes = append(r.Notes, "To try your own settings, add --config FILE, once for each.")
	}
	if len(candidates) > report.MaxOutcomes {
		return nil, fmt.Errorf("%d pools are too many to compare: choose up to %d with --pool", len(pools), report.MaxOutcomes-len(builtin.Baseline))
	}
	flags.settle(candidates)
	r.Outcomes, err = simulate.Compare(ctx, r.Scenario, candidates)
	return r, err
}

func readTrace(path string, stdin io.Reader, options trace.Options) (*trace.Trace, error) {
	from := stdin
	if path == "-" {
		path = "standard input"
	} else {
		file, err := openRecording(path)
		if errors.Is(err, fs.ErrNotExist) {
			hint := "the scenarios are " + strings.Join(scenarioNames(), ", ")
			if near := setting.Nearest(path, scenarioNames()); near != "" && !strings.ContainsAny(path, "./") {
				hint = fmt.Sprintf("did you mean %q?", near)
			}
			return nil, fmt.Errorf("%s is neither a file nor a scenario: %s", path, hint)
		} else if err != nil {
			return nil, err
		}
		defer file.Close()
		from = file
	}
	recorded, err := trace.Read(from, options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if recorded.Scenario.Load.Before(simulate.LongestRun) == 0 {
		return nil, fmt.Errorf("%s: shows no message arriving, so there is nothing to simulate: give a recording in which messages had to wait, or a CSV of arrivals", path)
	}
	return recorded, nil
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
