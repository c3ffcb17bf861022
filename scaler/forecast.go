package scaler

import (
	"fmt"
	"math"
	"time"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler/internal/forecast"
	"github.com/qscaled/qscaled/scaler/internal/learn"
	"github.com/qscaled/qscaled/scaler/internal/plan"
)

// A ForecastMode says what is done about load that repeats.
type ForecastMode string

// The modes.
const (
	// ForecastAuto starts workers ahead of it.
	ForecastAuto ForecastMode = "auto"
	// ForecastObserve learns and shows it, and changes no count.
	ForecastObserve ForecastMode = "observe"
	ForecastOff     ForecastMode = "off"
)

// A Forecast is what the load that repeats calls for at one decision.
type Forecast struct {
	Mode ForecastMode `json:"mode"`
	// Workers is how many it takes to be ready for what is about to arrive, and zero if nothing is.
	// With ForecastAuto, this and Reason are the forecast rule's proposal.
	Workers int    `json:"workers,omitempty"`
	Reason  string `json:"reason,omitempty"`

	// ExpectedPerSecond is what was forecast, one start-up earlier, for the time since the last poll.
	// ArrivedPerSecond is what came. Without fresh totals it is an estimate, and only its mean over several polls is of use.
	ExpectedPerSecond *float64 `json:"expected_per_second,omitempty"`
	ArrivedPerSecond  *float64 `json:"arrived_per_second,omitempty"`
}

// ahead is what the forecast's figures are worked out from.
type ahead struct {
	// step is what arrived since the last poll.
	step forecast.Step
	// estimate is nil unless the last decision could read the whole queue.
	estimate *learn.Estimate
}

// lead is how long before they are needed workers must be proposed. More than an hour would be a standing reserve.
func (s *Scaler) lead(startup, interval float64) float64 {
	return min(plan.Lead(startup, interval)+s.policy.ScaleUpWindow.Seconds(), time.Hour.Seconds())
}

// foresee shows a step to the forecast, and returns how much of it the pool was made ready for.
func (s *Scaler) foresee(at time.Time, step forecast.Step) forecast.Foreseen {
	mode := s.policy.ForecastMode()
	if s.ahead.step = step; mode == ForecastOff {
		return forecast.Foreseen{}
	}
	foreseen := s.memory.Forecast.Observe(unix(at), step, s.lead(step.Startup, step.Interval))
	if mode != ForecastAuto {
		return forecast.Foreseen{}
	}
	return foreseen
}

// lookAhead expects nothing of a queue that cannot be read: nothing could show that a timer had stopped.
func (s *Scaler) lookAhead(seen Observation, e *learn.Estimate) *Forecast {
	mode, learnt, step := s.policy.ForecastMode(), &s.memory.Forecast, s.ahead.step
	if s.ahead.estimate = nil; mode == ForecastOff || !readsWhole(seen) {
		return nil
	}
	s.ahead.estimate = e
	if !learnt.Trusted() {
		return nil
	}
	f, now, lead := &Forecast{Mode: mode}, unix(seen.Time), s.lead(e.Startup, e.Interval)
	if from := now - step.Seconds; from < now {
		expected := learnt.Load(from, from-lead, step.Each)/step.Each + learnt.BatchRate(from, now, e.Interval)
		f.ExpectedPerSecond, f.ArrivedPerSecond = rounded(expected), rounded(step.Arrived/step.Seconds)
	}
	outlook := learnt.Outlook(now, lead, e.Interval, step.Each)
	if f.Workers = s.workersFor(outlook, e); f.Workers > 0 {
		f.Reason = s.describeOutlook(outlook, f.Workers, seen.Time)
	}
	return f
}

// workersFor is the workers that an outlook calls for.
func (s *Scaler) workersFor(o forecast.Outlook, e *learn.Estimate) int {
	need := 0.0
	if o.Rise.Load > 0 {
		need = plan.ForLoad(e, o.Rise.Load)
	}
	if len(o.Batches) > 0 {
		wait := e.Target
		if s.policy.TargetAge == 0 && s.policy.BacklogPerWorker > 0 {
			wait = s.policy.BacklogPerWorker * s.ahead.step.Each
		}
		need = max(need, plan.ForBatches(e, o.Batches, max(o.Rise.Load, s.memory.Forecast.Detector.Load), wait))
	}
	return plan.Whole(need)
}

// describeOutlook says what is expected, on what evidence, and what that calls for. Times are in the zone of now.
func (s *Scaler) describeOutlook(o forecast.Outlook, workers int, now time.Time) string {
	clock := func(at float64) string { return fromUnix(at).In(now.Location()).Format("15:04") }
	zone := now.Format(" -07:00")
	if zone == " +00:00" {
		zone = " UTC"
	}
	var what string
	ready := o.Rise.At
	if len(o.Batches) == 0 {
		what = fmt.Sprintf("about %s/s expected from %s%s, as on %d of the last %d days",
			prose.Number(twoDigits(o.Rise.Load/s.ahead.step.Each)), clock(o.Rise.At), zone, o.Rise.Days, o.Rise.Of)
	} else {
		main, messages := o.Batches[0], 0.0
		ready = main.Earliest
		for _, b := range o.Batches {
			if messages, ready = messages+b.Usual.Whole.Messages, min(ready, b.Earliest); b.Usual.Work > main.Usual.Work {
				main = b
			}
		}
		// A batch is dated by the poll before it.
		start := main.Usual.At + s.ahead.step.Interval
		what = fmt.Sprintf("about %s expected at %s%s, as in %d of the last %d %s",
			prose.Number(math.Ceil(twoDigits(messages))), clock(start), zone, main.Came, main.Of, turnsOf(main.Period))
	}
	return what + ": " + prose.Plural(workers, "worker") + " by " + clock(ready)
}

// turnsOf names a timer's periods.
func turnsOf(period float64) string {
	switch time.Duration(period) * time.Second {
	case time.Hour:
		return "hours"
	case 24 * time.Hour:
		return "days"
	}
	return "times, " + prose.Seconds(period) + " apart"
}

func twoDigits(x float64) float64 {
	if x <= 0 {
		return 0
	}
	unit := math.Pow(10, math.Floor(math.Log10(x))-1)
	return math.Round(x/unit) * unit
}

func unix(t time.Time) float64 { return float64(t.UnixMilli()) / 1e3 }

func fromUnix(seconds float64) time.Time {
	return time.UnixMilli(int64(math.Round(seconds * 1e3))).UTC()
}
