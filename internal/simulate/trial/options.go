package trial

import (
	"cmp"
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/simulate"
	"github.com/qscaled/qscaled/internal/simulate/trace"
)

// Options are what the flags of `qscaled simulate` say. Errors and notes name them by their flags.
type Options struct {
	// Given reports whether a flag was on the command line.
	Given func(flag string) bool

	// Configs are the files whose pools to try. If there are none, a recording is tried with DefaultConfigs.
	Configs, DefaultConfigs []string
	Load                    func(path string) (*config.Config, error)
	// Pools, if any, are the only pools to use.
	Pools []string

	// Scenario holds the values of the flags that replace its fields.
	Scenario simulate.Scenario
	Workers  int
	Scale    float64
	Withhold []string
	// Trace says how to read a CSV.
	Trace trace.Options
}

func (o Options) traceOptions(pools trialPools) trace.Options {
	options := o.Trace
	options.Pools, options.Concurrency = slices.Clone(o.Pools), o.Scenario.Concurrency
	options.Service, options.ServiceIsAssumed = cmp.Or(o.Scenario.Service, assumedModel.Service), !o.Given("service")
	for _, pool := range pools {
		if len(o.Pools) == 0 {
			options.Pools = append(options.Pools, pool.Name)
		}
		options.Concurrency = cmp.Or(options.Concurrency, pool.Concurrency)
	}
	options.Concurrency = cmp.Or(options.Concurrency, assumedModel.Concurrency)
	return options
}

// apply puts what the command line says over what the scenario or the file does.
func (o Options) apply(s *simulate.Scenario) {
	from := o.Scenario
	s.Seed, s.Load = from.Seed, s.Load.Scaled(o.Scale)
	s.Service, s.Concurrency, s.MessageCPU = cmp.Or(from.Service, s.Service), cmp.Or(from.Concurrency, s.Concurrency), cmp.Or(from.MessageCPU, s.MessageCPU)
	s.Interval, s.LateAfter = cmp.Or(from.Interval, s.Interval), cmp.Or(from.LateAfter, s.LateAfter)
	for flag, set := range map[string]func(){
		"spread":   func() { s.Spread = from.Spread },
		"startup":  func() { s.Startup = from.Startup },
		"prefetch": func() { s.Prefetch = from.Prefetch },
		// To the model, zero would mean that there is a health check.
		"ready-after":      func() { s.ReadyAfter = max(from.ReadyAfter, time.Microsecond) },
		"dependency-limit": func() { s.DependencyLimit = from.DependencyLimit },
		"idle-cpu":         func() { s.IdleCPU = from.IdleCPU },
		"stats-delay":      func() { s.StatsDelay = from.StatsDelay },
		"workers":          func() { s.InitialWorkers = &o.Workers },
		"duration":         func() { s.Duration, s.Overtime = from.Duration, 0 },
	} {
		if o.Given(flag) {
			set()
		}
	}
	s.Prefetched = (s.Prefetched || from.Prefetched) && !slices.Contains(o.Withhold, "prefetched")
	s.NoTotals = s.NoTotals || slices.Contains(o.Withhold, "totals")
	s.NoInFlight = s.NoInFlight || slices.Contains(o.Withhold, "in_flight")
	s.NoAge = s.NoAge || slices.Contains(o.Withhold, "age")
}

// fillCandidates gives each candidate what its own settings imply, unless a flag says otherwise.
// One with no target age is held to the strictest of the others', so that the late percentages can be compared.
func (o Options) fillCandidates(candidates []simulate.Candidate) {
	var strictest time.Duration
	for _, c := range candidates {
		if age := c.Policy.TargetAge; age > 0 && (strictest == 0 || age < strictest) {
			strictest = age
		}
	}
	for i := range candidates {
		c := &candidates[i]
		c.Concurrency = cmp.Or(c.Concurrency, o.Scenario.Concurrency, c.Policy.Concurrency)
		c.Interval = cmp.Or(o.Scenario.Interval, c.Interval)
		c.LateAfter = cmp.Or(o.Scenario.LateAfter, c.Policy.TargetAge, strictest)
	}
}
