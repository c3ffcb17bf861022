package trial

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/simulate"
)

// assumedModel stands in for what neither a file nor a flag says.
var assumedModel = simulate.WorkerModel{Service: 5 * time.Second, Spread: 0.5, Concurrency: 1, Startup: 30 * time.Second}

// withAssumptions completes a scenario from a file, and lets it run on so that a closing burst counts in full.
func withAssumptions(s simulate.Scenario) simulate.Scenario {
	s.Service, s.Spread = cmp.Or(s.Service, assumedModel.Service), assumedModel.Spread
	s.Concurrency, s.Startup = cmp.Or(s.Concurrency, assumedModel.Concurrency), cmp.Or(s.Startup, assumedModel.Startup)
	s.LateAfter, s.Overtime = simulate.DefaultLateAfter, 24*time.Hour
	return s
}

// describe says what is being simulated and, given what a file recorded, where each figure came from.
func (o Options) describe(s simulate.Scenario, recorded *simulate.Scenario, pools trialPools) []string {
	shown := cmp.Or(recorded, &s)
	origin := func(flag string, measured bool) string {
		switch {
		case recorded == nil || o.Given(flag):
			return ""
		case measured:
			return " (from the journal)"
		}
		return " (assumed: --" + flag + ")"
	}
	notes := []string{
		fmt.Sprintf("A message takes %s%s, with a spread of %s%s.", prose.Duration(s.Service), origin("service", shown.Service > 0), prose.Number(s.Spread), origin("spread", false)),
		fmt.Sprintf("A worker starts in %s%s.", prose.Duration(s.Startup), origin("startup", shown.Startup > 0)),
	}
	if recorded != nil && (len(pools) == 0 || slices.ContainsFunc(pools, func(p trialPool) bool { return p.Concurrency == 0 })) {
		notes = append(notes, fmt.Sprintf("A worker runs %s at once%s.", prose.Count(s.Concurrency), origin("concurrency", shown.Concurrency > 0)))
	}
	if s.Prefetch > 0 {
		shows := "The queue shows them as in flight, and leaves them out of its age."
		if s.Prefetched && !s.NoInFlight {
			shows = "The queue reports them, and counts them in its age."
		}
		notes = append(notes, fmt.Sprintf("A worker fetches %s ahead%s, which still wait. %s", prose.Plural(s.Prefetch, "message"), origin("prefetch", true), shows))
	}
	if s.ReadyAfter > 0 && s.ReadyAfter < s.Startup {
		notes = append(notes, fmt.Sprintf("The platform calls a worker ready after %s, before it takes work.", prose.Duration(s.ReadyAfter)))
	}
	switch {
	case s.MessageCPU > 0:
		notes = append(notes, fmt.Sprintf("A worker uses %s%% CPU idle, and %s%% more for each message%s.", prose.Number(s.IdleCPU), prose.Number(s.MessageCPU), origin("message-cpu", true)))
	case slices.ContainsFunc(pools, func(p trialPool) bool { return p.CPUPercent > 0 }):
		notes = append(notes, fmt.Sprintf("A full worker uses %s%% CPU (assumed: --message-cpu).", prose.Number((100+s.IdleCPU)/2)))
	}
	if s.DependencyLimit > 0 {
		notes = append(notes, fmt.Sprintf("Beyond %s in flight, all slow down in proportion.", prose.Plural(s.DependencyLimit, "message")))
	}
	if o.Scale != 1 {
		notes = append(notes, fmt.Sprintf("Arrivals are multiplied by %g.", o.Scale))
	}
	if s.InitialWorkers == nil {
		notes = append(notes, "The run begins with the workers that its opening load needs, from min to max (--workers).")
	}
	return append(notes, describeVisibility(s.Visibility)...)
}

func describeVisibility(visibility simulate.Visibility) (notes []string) {
	if visibility.StatsDelay > 0 {
		notes = append(notes, fmt.Sprintf("Age and totals come once a minute, %s late.", prose.Duration(visibility.StatsDelay)))
	}
	var lacking []string
	for reading, lacks := range map[string]bool{"totals": visibility.NoTotals, "in_flight": visibility.NoInFlight, "age": visibility.NoAge} {
		if lacks {
			lacking = append(lacking, reading)
		}
	}
	if slices.Sort(lacking); len(lacking) > 0 {
		notes = append(notes, "The policy sees no "+strings.Join(lacking, " and no ")+".")
	}
	return notes
}
