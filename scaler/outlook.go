package scaler

import (
	"fmt"
	"math"
	"time"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler/internal/forecast"
	"github.com/qscaled/qscaled/scaler/internal/plan"
)

const (
	// An Outlook has at most outlookPoints, which are at least shortestOutlookStep apart.
	outlookPoints, shortestOutlookStep = 240, 5 * time.Second
	// longestOutlook stops short of a day, as yesterday's load is needed for each moment of it.
	longestOutlook = 23 * time.Hour
)

// An Outlook is what has been found to repeat in a pool's load, and what that means for the time ahead.
type Outlook struct {
	Mode ForecastMode `json:"mode"`
	// Patterns is empty until something has repeated.
	Patterns []Pattern `json:"patterns,omitempty"`
	// Ahead has a point for each StepSeconds from the last decision. It is empty unless a pattern is trusted.
	Ahead       []Expectation `json:"ahead,omitempty"`
	StepSeconds float64       `json:"step_seconds,omitempty"`
}

// A Pattern is a timer, or one kind of rise in the load over days and weeks.
type Pattern struct {
	// PeriodSeconds is zero unless it is a timer.
	PeriodSeconds float64 `json:"period_seconds,omitempty"`
	// Trusted says that it has lately beaten expecting no change. Only then can it start workers.
	Trusted bool `json:"trusted"`
	// Came is how many of the last Of batches or rises that it expected did come.
	Came int `json:"came"`
	Of   int `json:"of"`
	// Summary says what it is and how it has done. Next, if there is one, says what it expects next.
	Summary string `json:"summary"`
	Next    string `json:"next,omitempty"`
}

// An Expectation is the mean rate of arrivals in the step that begins at Time, and the workers to be asked for by its end.
// It knows nothing of limits or of a backlog.
type Expectation struct {
	Time              time.Time `json:"time"`
	ArrivalsPerSecond float64   `json:"arrivals_per_second"`
	Workers           int       `json:"workers"`
}

// Outlook returns the forecast as of the last decision, for a span of up to 23 hours, which may be zero.
// It is nil if the forecast is off, or that decision could not read the queue and its workers.
func (s *Scaler) Outlook(span time.Duration) *Outlook {
	if s.ahead.estimate == nil {
		return nil
	}
	learnt := &s.memory.Forecast
	o := &Outlook{Mode: s.policy.ForecastMode()}
	for i := range learnt.Timers {
		o.Patterns = append(o.Patterns, s.timerPattern(i))
	}
	if score := learnt.Shape.Steps; score.Judged() {
		o.Patterns = append(o.Patterns, shapePattern("steep", score))
	}
	if score := learnt.Shape.Slopes; score.Judged() {
		o.Patterns = append(o.Patterns, shapePattern("gradual", score))
	}
	if span = min(span, longestOutlook); span > 0 && learnt.Trusted() {
		step := max(span/outlookPoints, shortestOutlookStep)
		o.Ahead, o.StepSeconds = s.expectations(span, step), step.Seconds()
	}
	return o
}

func (s *Scaler) timerPattern(i int) Pattern {
	learnt, e := &s.memory.Forecast, s.ahead.estimate
	t := &learnt.Timers[i]
	usual := t.Usual()
	p := Pattern{PeriodSeconds: t.Period, Trusted: t.Record.Trusted(), Came: t.Record.Came(), Of: t.Record.Of}
	p.Summary = fmt.Sprintf("a batch of about %s every %s, which came %d of the last %d times",
		prose.Number(math.Ceil(twoDigits(usual.Whole.Messages))), prose.Seconds(t.Period), p.Came, p.Of)
	if !p.Trusted {
		p.Summary += "; it is not expected until it has come again"
	} else if next, ok := learnt.NextBatch(i, unix(s.memory.LastSeen), e.Interval); ok {
		o := forecast.Outlook{Batches: []forecast.Expected{next}}
		p.Next = s.describeOutlook(o, s.workersFor(o, e), s.memory.LastSeen)
	}
	return p
}

func shapePattern(kind string, score forecast.Score) Pattern {
	p := Pattern{Trusted: score.Trusted(), Came: int(math.Round(score.Came)), Of: int(math.Round(score.Of))}
	p.Summary = fmt.Sprintf("%s rises by time of day and weekday, of which %s of about the last %s came", kind, prose.Count(p.Came), prose.Count(p.Of))
	if p.Trusted {
		p.Summary += fmt.Sprintf(", with errors %.0f%% smaller than from expecting no change", 100*(1-math.Sqrt(score.Error/score.Baseline)))
	} else {
		p.Summary += "; it is not acted on until it clearly beats expecting no change"
	}
	return p
}

func (s *Scaler) expectations(span, step time.Duration) []Expectation {
	learnt, e, each := &s.memory.Forecast, s.ahead.estimate, s.ahead.step.Each
	now, lead, seconds := unix(s.memory.LastSeen), s.lead(e.Startup, e.Interval), step.Seconds()
	batches := learnt.Batches(now, now+span.Seconds()+lead, e.Interval)
	points := make([]Expectation, span/step)
	for i := range points {
		from := now + float64(i)*seconds
		load := learnt.Load(from+seconds/2, now, each)
		o := forecast.Outlook{Rise: forecast.Rise{Load: max(load, learnt.Load(from+seconds+lead, now, each))}}
		for _, b := range batches {
			if b.Earliest-lead <= from+seconds && from <= b.Usual.At+b.Usual.Whole.Seconds {
				o.Batches = append(o.Batches, b)
			}
		}
		rate := load/each + learnt.BatchRate(from, from+seconds, e.Interval)
		points[i] = Expectation{fromUnix(from), *rounded(rate), max(s.workersFor(o, e), plan.Whole(load))}
	}
	return points
}
