// Package trial sets up and runs one comparison of policies: it chooses the scenario and the pools, and notes what it assumed.
package trial

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/simulate"
	"github.com/qscaled/qscaled/internal/simulate/report"
	"github.com/qscaled/qscaled/internal/simulate/trace"
)

// ScenarioNames lists the built-in scenarios.
func ScenarioNames() (names []string) {
	for _, b := range simulate.Builtins() {
		names = append(names, b.Name)
	}
	return names
}

// Run compares the policies on a built-in scenario or a file. The input "-" is stdin.
func Run(ctx context.Context, input string, stdin io.Reader, o Options) (*report.Report, error) {
	at := slices.IndexFunc(ScenarioNames(), func(name string) bool { return strings.EqualFold(name, input) })
	isBuiltin := at >= 0
	paths := o.Configs
	// A built-in scenario's own comparison must not depend on what happens to be installed.
	if len(paths) == 0 && !isBuiltin {
		paths = o.DefaultConfigs
	}
	pools, err := o.loadPools(paths)
	if err != nil {
		return nil, err
	}

	r, recordedPool := &report.Report{}, ""
	var builtin simulate.Builtin
	if isBuiltin {
		builtin = simulate.Builtins()[at]
		r.Name, r.About, r.Scenario = builtin.Name, builtin.About, builtin.Scenario
		o.apply(&r.Scenario)
		r.Notes = o.describe(r.Scenario, nil, pools)
	} else {
		recorded, err := readTrace(input, stdin, o.traceOptions(pools))
		if err != nil {
			return nil, err
		}
		r.Name, r.Scenario, recordedPool = input, withAssumptions(recorded.Scenario), recorded.Pool
		r.Began = recorded.Began
		if input == "-" {
			r.Name = "standard input"
		}
		o.apply(&r.Scenario)
		r.Notes = slices.Concat(recorded.Notes, o.describe(r.Scenario, &recorded.Scenario, pools))
		if recorded.Scenario.Service == 0 && !o.Given("service") {
			r.Warning = fmt.Sprintf("The input does not show how long a message takes, so %s is assumed. Every figure below depends on it: give the real time with --service.",
				prose.Duration(r.Scenario.Service))
		}
		builtin = simulate.Custom(r.Scenario)
	}

	for _, name := range o.Pools {
		if name != recordedPool && !pools.has(name) {
			return nil, fmt.Errorf("--pool: no configuration or journal here has a pool %q", name)
		}
	}
	if len(o.Pools) == 0 {
		pools = pools.narrowTo(recordedPool)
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
	o.fillCandidates(candidates)
	r.Outcomes, err = simulate.Compare(ctx, r.Scenario, candidates)
	return r, err
}

func readTrace(path string, stdin io.Reader, options trace.Options) (*trace.Trace, error) {
	from := stdin
	if path == "-" {
		path = "standard input"
	} else {
		file, err := trace.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			hint := "the scenarios are " + strings.Join(ScenarioNames(), ", ")
			if near := setting.Nearest(path, ScenarioNames()); near != "" && !strings.ContainsAny(path, "./") {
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
