package main

import (
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/simulate/trace"
	"github.com/qscaled/qscaled/internal/simulate/trial"
)

var (
	timeUnits = map[string]time.Duration{
		"ns": time.Nanosecond, "us": time.Microsecond, "ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour,
	}
	decimalMarks = map[string]rune{"point": '.', "comma": ','}
	valueKinds   = []string{string(trace.Count), string(trace.Rate), string(trace.Total)}
	readings     = []string{"totals", "in_flight", "age", "prefetched"}
)

type simulateFlags struct {
	trial.Options
	json                         bool
	html, timeUnit, decimal, per string
}

// A durationFlag takes a length of time as the configuration does.
type durationFlag struct{ value *time.Duration }

func (durationFlag) Type() string { return "duration" }

// String is empty for zero, which keeps "(default 0s)" out of the help.
func (d durationFlag) String() string {
	if *d.value == 0 {
		return ""
	}
	return prose.Duration(*d.value)
}

func (d durationFlag) Set(text string) (err error) {
	*d.value, err = config.ParseDuration(text)
	return err
}

func (f *simulateFlags) register(cmd *cobra.Command) {
	flags, s := cmd.Flags(), &f.Scenario
	flags.SortFlags, f.Given = false, flags.Changed
	flags.StringArrayVarP(&f.Configs, "config", "c", nil, "a configuration `FILE` whose pools to try; repeat it to compare several")
	flags.StringArrayVar(&f.Pools, "pool", nil, "use only this `POOL` of the configurations and the journal; may be repeated")
	flags.BoolVar(&f.json, "json", false, "print JSON instead of a table")
	flags.StringVar(&f.html, "html", "", "also write a report with charts to `FILE`")

	flags.Var(durationFlag{&s.Service}, "service", "mean `TIME` that one message takes")
	flags.Float64Var(&s.Spread, "spread", 0, "that time's standard deviation over its mean; 0 makes all alike")
	flags.Var(durationFlag{&s.Startup}, "startup", "`TIME` that a new worker needs before it takes work")
	flags.Var(durationFlag{&s.ReadyAfter}, "ready-after", "`TIME` after which a platform with no health check calls it ready")
	flags.IntVar(&s.Concurrency, "concurrency", 0, "messages that a worker really runs at once (default the pool's concurrency)")
	flags.IntVar(&s.Prefetch, "prefetch", 0, "messages that a worker fetches ahead, beyond those it runs")
	flags.IntVar(&s.DependencyLimit, "dependency-limit", 0, "messages in flight beyond which all slow down in proportion")
	flags.Float64Var(&s.MessageCPU, "message-cpu", 0, "`PERCENT` of a worker's CPU that each message in flight uses")
	flags.Float64Var(&s.IdleCPU, "idle-cpu", 0, "`PERCENT` of its CPU that an idle worker uses")
	flags.IntVar(&f.Workers, "workers", 0, "workers at the start (default what the opening load needs)")

	flags.Var(durationFlag{&s.Interval}, "interval", "`TIME` between polls (default the pool's interval)")
	flags.Var(durationFlag{&s.StatsDelay}, "stats-delay", "age and totals come once a minute, this `TIME` late, as on SQS")
	flags.BoolVar(&s.Prefetched, "show-prefetched", false, "the queue reports prefetched messages, and counts them in its age")
	flags.StringSliceVar(&f.Withhold, "withhold", nil, "`READINGS` that the queue lacks: any of "+strings.Join(readings, ", "))

	flags.Float64Var(&f.Scale, "scale", 1, "multiply the arrivals")
	flags.Var(durationFlag{&s.Duration}, "duration", "`TIME` to simulate (default all of the input)")
	flags.Var(durationFlag{&s.LateAfter}, "late-after", "a wait over this `TIME` is late (default the pool's target_age)")
	flags.Uint64Var(&s.Seed, "seed", 1, "fixes the random arrivals and service times")

	flags.StringVar(&f.Trace.TimeColumn, "time-column", "", "the CSV's `COLUMN` of times, by name or position")
	flags.StringVar(&f.Trace.CountColumn, "count-column", "", "the CSV's `COLUMN` of counts, or none if each row is one message")
	flags.StringVar((*string)(&f.Trace.Values), "values", "", "the `KIND` of the CSV's numbers: count, rate or total")
	flags.StringVar(&f.per, "per", "", "the `TIME` that a rate is per, such as 1s or 5m")
	flags.StringVar(&f.Trace.Series, "series", "", "read only the CSV's rows that hold this `TEXT`")
	flags.StringVar(&f.timeUnit, "time-unit", "", "the `UNIT` of times that are plain numbers: ns, us, ms, s, m, h or d")
	flags.StringVar((*string)(&f.Trace.DateOrder), "date-order", "", "the `ORDER` of a date such as 01/02/2026: dmy or mdy")
	flags.StringVar(&f.decimal, "decimal", "", "the decimal `MARK` in a number such as 1,234: point or comma")
	completeFlag(cmd, "withhold", readings...)
	completeFlag(cmd, "values", valueKinds...)
	completeFlag(cmd, "time-unit", slices.Sorted(maps.Keys(timeUnits))...)
	completeFlag(cmd, "date-order", string(trace.DayFirst), string(trace.MonthFirst))
	completeFlag(cmd, "decimal", slices.Sorted(maps.Keys(decimalMarks))...)
}

func (f *simulateFlags) check(input string) error {
	var problems setting.Problems
	oneOf := func(flag, value string, choices ...string) {
		if value != "" {
			problems.OneOf("--"+flag, value, choices...)
		}
	}
	oneOf("time-unit", f.timeUnit, slices.Sorted(maps.Keys(timeUnits))...)
	oneOf("date-order", string(f.Trace.DateOrder), string(trace.DayFirst), string(trace.MonthFirst))
	oneOf("decimal", f.decimal, "point", "comma")
	oneOf("values", string(f.Trace.Values), valueKinds...)
	if f.Given("per") {
		// A unit alone, as in --per minute, means one of it.
		per, err := config.ParseDuration(f.per)
		if err != nil {
			per, err = config.ParseDuration("1" + f.per)
		}
		if f.Trace.Per = per; err != nil || per <= 0 {
			problems.Add("--per", "must be a time above 0, such as 1s or 5m")
		} else if f.Trace.Values != "" && f.Trace.Values != trace.Rate {
			problems.Add("--per", "goes only with --values rate")
		}
	}
	for i, reading := range f.Withhold {
		f.Withhold[i] = strings.ReplaceAll(strings.TrimSpace(reading), "-", "_")
		oneOf("withhold", f.Withhold[i], readings...)
	}
	s := f.Scenario
	for _, bound := range []struct {
		flag     string
		positive bool
	}{
		{"service", s.Service > 0}, {"concurrency", s.Concurrency > 0}, {"message-cpu", s.MessageCPU > 0}, {"interval", s.Interval > 0},
		{"scale", f.Scale > 0 && !math.IsInf(f.Scale, 0)}, {"duration", s.Duration > 0}, {"late-after", s.LateAfter > 0},
	} {
		if f.Given(bound.flag) && !bound.positive {
			problems.Add("--"+bound.flag, "must be above 0")
		}
	}
	if f.Workers < 0 {
		problems.Add("--workers", "must not be negative")
	}
	if f.html == "-" && f.json {
		problems.Add("--html", "cannot share standard output with --json: name a file")
	}
	if out, err := os.Stat(f.html); err == nil && slices.ContainsFunc(append([]string{input}, f.Configs...), func(path string) bool {
		in, err := os.Stat(path)
		return err == nil && os.SameFile(in, out)
	}) {
		problems.Add("--html", "%s is being read: name another file", f.html)
	}
	if ext := strings.ToLower(filepath.Ext(f.html)); slices.Contains([]string{".csv", ".tsv", ".jsonl", ".toml"}, ext) {
		problems.Add("--html", "names the report to write, and %s looks like an input: write --html report.html", f.html)
	}
	return problems.Err()
}
