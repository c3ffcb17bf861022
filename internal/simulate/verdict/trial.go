package verdict

import (
	"context"
	"math"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/simulate"
	"github.com/qscaled/qscaled/internal/store/figure"
	"github.com/qscaled/qscaled/scaler"
)

const (
	// longestBridged is the longest gap that a run goes on through. After a longer one it starts again from what was measured.
	longestBridged = 2 * time.Minute
	// serviceStep is how far the measured time of a message must move for the model to follow it.
	serviceStep = 0.2
	// A run rests this often. On one core, a goroutine that never sleeps delays each step of a poll by 10 ms or more.
	restEvery, restFor = 2 * time.Millisecond, 100 * time.Microsecond
)

// A trial plays the figures' arrivals to a model of the workers.
type trial struct {
	figures    []figure.Figure
	model      simulate.WorkerModel
	visibility simulate.Visibility
	target     float64
	// suddenBursts makes a burst arrive at one instant, and not over the length of its Figure.
	suddenBursts bool
}

// burst returns how many of a Figure's arrivals are a sharp rise from the one before.
func burst(figures []figure.Figure, i int) float64 {
	const sharpRise = 3
	f, before := &figures[i], &figures[max(0, i-1)]
	if usual := before.Arrivals / before.ArrivalSeconds * f.Length.Seconds(); arrivals(f) > sharpRise*usual {
		return arrivals(f) - usual
	}
	return 0
}

func (t trial) hasBursts() bool {
	for i := range t.figures {
		if burst(t.figures, i) > 0 {
			return true
		}
	}
	return false
}

func (t trial) underPolicy(ctx context.Context, policy scaler.Policy) (*api.Outcome, error) {
	return t.play(ctx, policy, nil)
}

// asMeasured pins the model to the counts that the pool really had.
func (t trial) asMeasured(ctx context.Context) (*api.Outcome, error) {
	t.visibility.Interval = max(t.visibility.Interval, min(checkInterval, duration(t.target/4)))
	policy := scaler.Policy{Max: 1, BacklogPerWorker: 1}
	for i := range t.figures {
		policy.Max = max(policy.Max, int(math.Ceil(meanWorkers(&t.figures[i]))))
	}
	// Carrying the rounding forward keeps the mean.
	carried := 0.0
	return t.play(ctx, policy, func(f *figure.Figure) *scaler.Override {
		count := math.Floor(meanWorkers(f) + carried + 1e-6)
		carried = max(0, carried+meanWorkers(f)-count)
		return &scaler.Override{Pin: new(min(int(count), policy.Max))}
	})
}

func (t trial) play(ctx context.Context, policy scaler.Policy, override func(*figure.Figure) *scaler.Override) (*api.Outcome, error) {
	outcome := &api.Outcome{}
	for rest := t.figures; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Start.Sub(rest[n-1].End()) <= longestBridged {
			n++
		}
		scenario := t.scenario(rest[:n])
		t.score(&scenario, rest[:n], outcome, override)
		if _, err := simulate.Run(ctx, scenario, policy); err != nil {
			return nil, err
		}
		rest = rest[n:]
	}
	return outcome, nil
}

func (t trial) scenario(stretch []figure.Figure) simulate.Scenario {
	first := &stretch[0]
	s := simulate.Scenario{
		Load:        simulate.Load{Start: first.Start, Length: stretch[len(stretch)-1].End().Sub(first.Start)},
		WorkerModel: t.model, Visibility: t.visibility, InitialWorkers: new(int(math.Round(meanWorkers(first)))), Seed: 1,
	}
	// Only the peak backlog is stored. What that minute's own arrivals cannot explain was there already.
	s.Load.Spans = []simulate.Span{{Count: max(0, first.Backlog-first.Arrivals)}}
	service, from := t.model.Service.Seconds(), time.Duration(0)
	for i := range stretch {
		f := &stretch[i]
		to := max(from, f.End().Sub(first.Start))
		count := f.Arrivals / f.ArrivalSeconds * (to - from).Seconds()
		if atOnce := min(count, burst(stretch, i)); t.suddenBursts && atOnce > 0 {
			s.Load.Spans, count = append(s.Load.Spans, simulate.Span{From: from, To: from, Count: atOnce}), count-atOnce
		}
		s.Load.Spans = append(s.Load.Spans, simulate.Span{From: from, To: to, Count: count})
		if f.ServiceSeconds > 0 && math.Abs(f.ServiceSeconds/service-1) > serviceStep {
			service = f.ServiceSeconds
			// Near the typical time, the difference is the estimate's own noise.
			if math.Abs(service/t.model.Service.Seconds()-1) <= serviceStep {
				service = t.model.Service.Seconds()
			}
			length := duration(service)
			s.Changes = append(s.Changes, simulate.Change{At: from, Apply: func(m *simulate.WorkerModel) { m.Service = length }})
		}
		from = to
	}
	return s
}

// score makes a run add to outcome as the daemon adds to its figures, and only for the time that was covered.
func (t trial) score(s *simulate.Scenario, stretch []figure.Figure, outcome *api.Outcome, override func(*figure.Figure) *scaler.Override) {
	hideAge, seconds := s.NoAge, 0.0
	s.NoAge = false
	s.Alter = func(_ time.Duration, seen *scaler.Observation) {
		for len(stretch) > 1 && !seen.Time.Before(stretch[1].Start) {
			stretch = stretch[1:]
		}
		f := &stretch[0]
		if seconds = 0; seen.Time.Before(f.End()) {
			seconds = s.Interval.Seconds() * f.CoveredSeconds / f.Length.Seconds()
		}
		if age := seen.Queue.OldestAgeSeconds; age != nil && *age > t.target {
			outcome.OverTargetSeconds += seconds
		}
		if hideAge {
			seen.Queue.OldestAgeSeconds = nil
		}
		if override != nil {
			seen.Override = override(f)
		}
	}
	rested := time.Now()
	s.Watch = func(_ time.Duration, _ scaler.Observation, d scaler.Decision) {
		outcome.WorkerHours += float64(*d.Replicas) * seconds / 3600
		if time.Since(rested) > restEvery {
			time.Sleep(restFor)
			rested = time.Now()
		}
	}
}
