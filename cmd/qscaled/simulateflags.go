package main

import (
	"cmp"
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
	"github.com/qscaled/qscaled/internal/simulate"
	"github.com/qscaled/qscaled/internal/simulate/trace"
)

var (
	timeUnits = map[string]time.Duration{
		"ns": time.Nanosecond, "us": time.Microsecond, "ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour,
	}
	decimalMarks = map[string]rune{"point": '.', "comma": ','}
)

type simulateFlags struct {
	// given reports whether a flag was on the command line.
	given func(name string) bool

	configs, pools []string
	json           bool
	html           string

	// scenario holds the values of the flags that replace its fields.
	scenario simulate.Scenario
	workers  int
	scale    float64
	withhold []string

	timeColumn, countColumn, timeUnit, dateOrder, decimal string
}

// A spokenDuration is a flag that takes a length of time as the configuration does.
type spokenDuration struct{ value *time.Duration }

func (spokenDuration) Type() string { return "duration" }

func (d spokenDuration) String() string {
	if *d.value == 0 {
		return ""
	}
	return prose.Duration(*d.value)
}

func (d spokenDuration) Set(text string) (err error) {
	*d.value, err = config.ParseDuration(text)
	return err
}

func (f *simulateFlags) register(cmd *cobra.Command) {
	flags, s := cmd.Flags(), &f.scenario
	flags.SortFlags, f.given = false, flags.Changed
	flags.StringArrayVarP(&f.configs, "config", "c", nil, "a configuration `FILE` whose pools to try; repeat it to compare several")
	flags.StringArrayVar(&f.pools, "pool", nil, "use only this `POOL` of the configurations and the journal; may be repeated")
	flags.BoolVar(&f.json, "json", false, "print JSON instead of a table")
	flags.StringVar(&f.html, "html", "", "also write a report with charts to `FILE`")

	flags.Var(spokenDuration{&s.Service}, "service", "mean `TIME` that one message takes")
	flags.Float64Var(&s.Spread, "spread", 0, "that time's standard deviation over its mean; 0 makes all alike")
	flags.Var(spokenDuration{&s.Startup}, "startup", "`TIME` that a new worker takes to become ready")
	flags.IntVar(&s.Concurrency, "concurrency", 0, "messages that a worker really holds at once (default the pool's concurrency)")
	flags.IntVar(&s.DependencyLimit, "dependency-limit", 0, "messages in flight beyond which all slow down in proportion")
	flags.Float64Var(&s.MessageCPU, "message-cpu", 0, "`PERCENT` of a worker's CPU that each message in flight uses")
	flags.Float64Var(&s.IdleCPU, "idle-cpu", 0, "`PERCENT` of its CPU that an idle worker uses")
	flags.IntVar(&f.workers, "workers", 0, "workers at the start (default what the opening load needs)")

	flags.Var(spokenDuration{&s.Interval}, "interval", "`TIME` between polls (default the pool's interval)")
	flags.Var(spokenDuration{&s.StatsDelay}, "stats-delay", "age and totals come once a minute, this `TIME` late, as on SQS")
	flags.StringSliceVar(&f.withhold, "withhold", nil, "`READINGS` that the queue lacks: any of totals, in_flight, age")

	flags.Float64Var(&f.scale, "scale", 1, "multiply the arrivals")
	flags.Var(spokenDuration{&s.Duration}, "duration", "`TIME` to simulate (default all of the input)")
	flags.Var(spokenDuration{&s.LateAfter}, "late-after", "a wait over this `TIME` is late (default the pool's target_age)")
	flags.Uint64Var(&s.Seed, "seed", 1, "fixes the random arrivals and service times")

	flags.StringVar(&f.timeColumn, "time-column", "", "the CSV's `COLUMN` of times, by name or position")
	flags.StringVar(&f.countColumn, "count-column", "", "the CSV's `COLUMN` of counts, or none if each row is one message")
	flags.StringVar(&f.timeUnit, "time-unit", "", "the `UNIT` of times that are plain numbers: ns, us, ms, s, m, h or d")
	flags.StringVar(&f.dateOrder, "date-order", "", "the `ORDER` of a date such as 01/02/2026: dmy or mdy")
	flags.StringVar(&f.decimal, "decimal", "", "the decimal `MARK` in a number such as 1,234: point or comma")
	completeFlag(cmd, "withhold", "totals", "in_flight", "age")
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
	oneOf("date-order", f.dateOrder, string(trace.DayFirst), string(trace.MonthFirst))
	oneOf("decimal", f.decimal, "point", "comma")
	for i, reading := range f.withhold {
		f.withhold[i] = strings.ReplaceAll(strings.TrimSpace(reading), "-", "_")
		oneOf("withhold", f.withhold[i], "totals", "in_flight", "age")
	}
	s := f.scenario
	for _, bound := range []struct {
		flag     string
		positive bool
	}{
		{"service", s.Service > 0}, {"concurrency", s.Concurrency > 0}, {"message-cpu", s.MessageCPU > 0}, {"interval", s.Interval > 0},
		{"scale", f.scale > 0 && !math.IsInf(f.scale, 0)}, {"duration", s.Duration > 0}, {"late-after", s.LateAfter > 0},
	} {
		if f.given(bound.flag) && !bound.positive {
			problems.Add("--"+bound.flag, "must be above 0")
		}
	}
	if f.workers < 0 {
		problems.Add("--workers", "must not be negative")
	}
	if f.html == "-" && f.json {
		problems.Add("--html", "cannot share standard output with --json: name a file")
	}
	if out, err := os.Stat(f.html); err == nil && slices.ContainsFunc(append([]string{input}, f.configs...), func(path string) bool {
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

func (f *simulateFlags) traceOptions(pools trialPools) trace.Options {
	options := trace.Options{
		TimeColumn: f.timeColumn, CountColumn: f.countColumn, TimeUnit: timeUnits[f.timeUnit],
		DateOrder: trace.DateOrder(f.dateOrder), Decimal: decimalMarks[f.decimal],
		Pools: slices.Clone(f.pools), Service: cmp.Or(f.scenario.Service, assumedModel.Service), Concurrency: f.scenario.Concurrency,
		ServiceIsAssumed: !f.given("service"),
	}
	for _, pool := range pools {
		if len(f.pools) == 0 {
			options.Pools = append(options.Pools, pool.Name)
		}
		options.Concurrency = cmp.Or(options.Concurrency, pool.Concurrency)
	}
	options.Concurrency = cmp.Or(options.Concurrency, assumedModel.Concurrency)
	return options
}

// apply puts what the command line says over what the scenario or the file does.
func (f *simulateFlags) apply(s *simulate.Scenario) {
	from := f.scenario
	s.Seed, s.Load = from.Seed, s.Load.Scaled(f.scale)
	s.Service, s.Concurrency, s.MessageCPU = cmp.Or(from.Service, s.Service), cmp.Or(from.Concurrency, s.Concurrency), cmp.Or(from.MessageCPU, s.MessageCPU)
	s.Interval, s.LateAfter = cmp.Or(from.Interval, s.Interval), cmp.Or(from.LateAfter, s.LateAfter)
	for flag, set := range map[string]func(){
		"spread":           func() { s.Spread = from.Spread },
		"startup":          func() { s.Startup = from.Startup },
		"dependency-limit": func() { s.DependencyLimit = from.DependencyLimit },
		"idle-cpu":         func() { s.IdleCPU = from.IdleCPU },
		"stats-delay":      func() { s.StatsDelay = from.StatsDelay },
		"workers":          func() { s.InitialWorkers = &f.workers },
		"duration":         func() { s.Duration, s.Overtime = from.Duration, 0 },
	} {
		if f.given(flag) {
			set()
		}
	}
	s.NoTotals = s.NoTotals || slices.Contains(f.withhold, "totals")
	s.NoInFlight = s.NoInFlight || slices.Contains(f.withhold, "in_flight")
	s.NoAge = s.NoAge || slices.Contains(f.withhold, "age")
}

// settle gives each candidate what its own settings imply, unless a flag says otherwise.
// One with no target age is held to the strictest of the others', so that their shares compare.
func (f *simulateFlags) settle(candidates []simulate.Candidate) {
	var strictest time.Duration
	for _, c := range candidates {
		if age := c.Policy.TargetAge; age > 0 && (strictest == 0 || age < strictest) {
			strictest = age
		}
	}
	for i := range candidates {
		c := &candidates[i]
		c.Concurrency = cmp.Or(c.Concurrency, f.scenario.Concurrency, c.Policy.Concurrency)
		c.Interval = cmp.Or(f.scenario.Interval, c.Interval)
		c.LateAfter = cmp.Or(f.scenario.LateAfter, c.Policy.TargetAge, strictest)
	}
}
