package history

import (
	"cmp"
	"math"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/store/figure"
)

// gapSeconds is how much of a step must be uncovered for it to count as a gap. Less is rounding.
const gapSeconds = 0.5

// History returns a pool's points, at least leastStep apart, and its changes. With an error it still returns what could be read.
func (s *Store) History(pool string, span api.Range, leastStep time.Duration) (api.History, error) {
	// The range can overlap a step at either end.
	stepFor := func(length time.Duration) time.Duration { return figure.Step(max(leastStep, length/(api.MaxPoints-2))) }
	step := stepFor(span.Until.Sub(span.Since))
	figures, figuresErr := s.Figures(pool, span.Since, span.Until, step)
	// A pool that is younger than the range can be shown in more detail.
	if n := len(figures); n > 0 && stepFor(figures[n-1].End().Sub(figures[0].Start)) < step {
		step = stepFor(figures[n-1].End().Sub(figures[0].Start))
		figures, figuresErr = s.Figures(pool, span.Since, span.Until, step)
	}
	history := api.History{StepSeconds: step.Seconds(), Points: make([]api.Point, len(figures)), Changes: []api.Change{}}
	for i := range figures {
		f := &figures[i]
		history.StepSeconds = max(history.StepSeconds, f.Length.Seconds())
		history.Points[i] = api.Point{
			Time:  f.Start,
			Ready: figure.Known(f.Backlog), InFlight: figure.Known(f.InFlight), OldestAgeSeconds: figure.Known(f.AgeSeconds),
			WorkersDesired: figure.Known(f.Workers), WorkersReady: figure.Known(f.ReadyWorkers), CPUPercent: figure.Known(f.CPUPercent),
			OldestAgeEstimated: f.AgeEstimated, Rule: f.Rule, Limit: f.Limit, Constraint: f.Constraint,
			// The first and the last step are cut short by the range, or by the present.
			Gap: i > 0 && i < len(figures)-1 && f.Length.Seconds()-f.CoveredSeconds > gapSeconds,
		}
		point := &history.Points[i]
		point.ExpectedPerSecond, point.ArrivedPerSecond = f.Forecast.Rates()
		point.ForecastWorkers = figure.Known(f.ForecastWorkers)
	}
	events, eventsErr := s.Events([]string{pool}, span.Since, span.Until, math.MaxInt)
	for _, event := range events {
		if event.Kind == api.EventScaled && event.From != nil && event.To != nil {
			history.Changes = append(history.Changes, api.Change{Time: event.Time, From: *event.From, To: *event.To, Reason: event.Message, Outside: event.Outside})
		}
	}
	return history, cmp.Or(figuresErr, eventsErr)
}
