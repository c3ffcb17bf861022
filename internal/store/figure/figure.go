// Package figure sums up a pool's polls over spans of time, in a form that can be merged and stored.
package figure

import (
	"math"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

// A Figure is what one pool did from Start for Length. Time that nobody watched has no Figure, or adds nothing to one.
type Figure struct {
	Start  time.Time
	Length time.Duration
	Sums
	Peaks
	Context
	// AgeEstimated and DryRun are true if they held for any of the time.
	AgeEstimated, DryRun bool
}

// Sums add up exactly when figures are merged. Each reading counts until the next.
type Sums struct {
	// CoveredSeconds is the time in which the queue, its age and the workers were all known.
	CoveredSeconds float64
	// OverTargetSeconds is the covered time with an age above target_age, or above alert_age in a pool that has none.
	OverTargetSeconds float64
	// AtMaxSeconds is the covered time with max workers or more.
	AtMaxSeconds float64
	// IdleAtMinSeconds is the covered time at a min above 0, with nothing waiting and nothing known to be in flight.
	IdleAtMinSeconds float64
	// WorkerSeconds was used during CountedSeconds, the time in which the workers were known, even if the queue was not.
	WorkerSeconds, CountedSeconds float64
	// Arrivals is how many messages came during ArrivalSeconds, the time in which that was known.
	Arrivals, ArrivalSeconds float64
	Forecast                 ForecastSums
}

// Peaks are the highest readings. NaN means that there was none.
type Peaks struct {
	// Workers is the count asked for.
	Workers, ReadyWorkers float64
	AgeSeconds            float64
	// Backlog is the messages that were ready.
	Backlog, InFlight float64
	CPUPercent        float64
	// ForecastWorkers is what the forecast wanted, whether or not it was acted on.
	ForecastWorkers float64
}

// Context is what explains the other numbers.
type Context struct {
	// Constraint, Rule and Limit are from the poll with the highest age, or the last of several such.
	Constraint scaler.Constraint
	Rule       scaler.Rule
	Limit      scaler.Limit
	// Min, Max and TargetAgeSeconds are the last in force.
	Min, Max, TargetAgeSeconds float64
	// ServiceSeconds, Concurrency and StartupSeconds are the last learnt, or NaN.
	ServiceSeconds, Concurrency, StartupSeconds float64
}

// Empty returns a Figure in which nothing is known.
func Empty(start time.Time, length time.Duration) Figure {
	unknown := math.NaN()
	return Figure{
		Start: start, Length: length,
		Peaks:   Peaks{unknown, unknown, unknown, unknown, unknown, unknown, unknown},
		Context: Context{ServiceSeconds: unknown, Concurrency: unknown, StartupSeconds: unknown},
	}
}

// End is where the next Figure would start.
func (f *Figure) End() time.Time { return f.Start.Add(f.Length) }

// Add adds other to s.
func (s *Sums) Add(other Sums) { s.addShare(other, 1) }

func (s *Sums) addShare(other Sums, share float64) {
	s.CoveredSeconds += share * other.CoveredSeconds
	s.OverTargetSeconds += share * other.OverTargetSeconds
	s.AtMaxSeconds += share * other.AtMaxSeconds
	s.IdleAtMinSeconds += share * other.IdleAtMinSeconds
	s.WorkerSeconds += share * other.WorkerSeconds
	s.CountedSeconds += share * other.CountedSeconds
	s.Arrivals += share * other.Arrivals
	s.ArrivalSeconds += share * other.ArrivalSeconds
	s.Forecast.addShare(other.Forecast, share)
}

// Merge takes in a later Figure, and leaves Start and Length alone.
func (f *Figure) Merge(later *Figure) {
	f.Add(later.Sums)
	if math.IsNaN(f.AgeSeconds) || later.AgeSeconds >= f.AgeSeconds {
		f.Constraint, f.Rule, f.Limit = later.Constraint, later.Rule, later.Limit
	}
	raise(&f.Workers, later.Workers)
	raise(&f.ReadyWorkers, later.ReadyWorkers)
	raise(&f.AgeSeconds, later.AgeSeconds)
	raise(&f.Backlog, later.Backlog)
	raise(&f.InFlight, later.InFlight)
	raise(&f.CPUPercent, later.CPUPercent)
	raise(&f.ForecastWorkers, later.ForecastWorkers)
	f.Min, f.Max, f.TargetAgeSeconds = later.Min, later.Max, later.TargetAgeSeconds
	replace(&f.ServiceSeconds, later.ServiceSeconds)
	replace(&f.Concurrency, later.Concurrency)
	replace(&f.StartupSeconds, later.StartupSeconds)
	f.AgeEstimated, f.DryRun = f.AgeEstimated || later.AgeEstimated, f.DryRun || later.DryRun
}

func raise(peak *float64, reading float64) {
	if math.IsNaN(*peak) || reading > *peak {
		*peak = reading
	}
}

func replace(last *float64, reading float64) {
	if !math.IsNaN(reading) {
		*last = reading
	}
}

// Append adds f to figures that are step long, merging it into the last of them if it starts within that one.
// A Figure that is longer than step keeps its length.
func Append(figures []Figure, f *Figure, step time.Duration) []Figure {
	if n := len(figures); n > 0 && !f.Start.Before(figures[n-1].Start) && f.Start.Before(figures[n-1].End()) {
		figures[n-1].Merge(f)
		return figures
	}
	figures = append(figures, *f)
	if last := &figures[len(figures)-1]; step > f.Length {
		last.Start, last.Length = f.Start.Truncate(step), step
	}
	return figures
}

// Thin merges figures, oldest first, into ones that are step long. It reuses their memory.
func Thin(figures []Figure, step time.Duration) []Figure {
	thinned := figures[:0]
	for i := range figures {
		thinned = Append(thinned, &figures[i], step)
	}
	return thinned
}

// Known returns nil for NaN.
func Known(value float64) *float64 {
	if math.IsNaN(value) {
		return nil
	}
	return &value
}
