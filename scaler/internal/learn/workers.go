package learn

import (
	"math"
	"slices"

	"github.com/qscaled/qscaled/scaler/internal/fading"
)

const (
	// mostBatches bounds the memory. Beyond it, new workers join the newest batch.
	mostBatches = 12
	// assumedStartup is how many seconds a start is taken to last until one has been timed.
	assumedStartup = 60.0
	// instantReady is how many seconds a platform needs to run a process. One that calls a worker ready this soon has no health check.
	instantReady = 10.0
	// longestWarmUp is the most seconds that such a worker is assumed to need, until one has been seen to take work.
	longestWarmUp = 120.0
	// longestStartup is how many seconds a ready worker may take no work before that is put down to something other than its start.
	longestStartup = 300.0
	// A slow start moves the figure further than a quick one does, since believing the quick one makes messages late.
	slowStartWeight, quickStartWeight = 1.0 / 3, 1.0 / 4
	// laterThanReady is the ratio of the two start-up times beyond which the platform's word is not taken.
	laterThanReady = 1.5
	// lingerServices is how many service times it takes for stopped workers to finish even their slower messages.
	lingerServices = 3.0
)

const (
	// warmUpShare is the share of the target that a worker with no health check is assumed to need. People set targets that their workers can meet.
	warmUpShare = 0.25
)

// Workers follows each worker from being asked for until it takes messages, which can be well after the platform calls it ready.
type Workers struct {
	// ReadySeconds and WorkSeconds are the times until a worker is called ready and until it takes work. Zero is not yet timed.
	ReadySeconds float64 `json:"ready_seconds,omitempty"`
	WorkSeconds  float64 `json:"work_seconds,omitempty"`
	// Batches holds the workers that have not been seen to take work, oldest first.
	Batches []Batch `json:"batches,omitempty"`
	// Desired is the last count asked for. Counted is false after an interruption.
	Desired int  `json:"desired,omitempty"`
	Counted bool `json:"counted,omitempty"`
	// Holders is the workers that hold messages: those working, and those stopped but still finishing.
	// Lingering is the most that it could be.
	Holders   float64 `json:"holders,omitempty"`
	Lingering float64 `json:"lingering,omitempty"`
}

// A Batch is workers that were asked for together.
type Batch struct {
	At      float64 `json:"at"`
	Workers int     `json:"workers"`
	// Ready is how many of them the platform calls ready, and Working how many are assumed to take work.
	Ready   int `json:"ready,omitempty"`
	Working int `json:"working,omitempty"`
	// Idle says that at the last reading they took nothing from a backlog.
	Idle bool `json:"idle,omitempty"`
	// Untimed means that At is only when they were first missed.
	Untimed bool `json:"untimed,omitempty"`
}

// Interrupt says that time has passed unwatched, so the workers now starting cannot be timed.
func (w *Workers) Interrupt() {
	w.Counted = false
	for i := range w.Batches {
		w.Batches[i].Untimed = true
	}
}

// StartupTime is how long a new worker takes to take work.
func (w *Workers) StartupTime(now, interval, target float64) float64 {
	switch {
	case w.WorkSeconds > 0 || w.ReadySeconds > instantReady+interval:
		return max(w.WorkSeconds, w.ReadySeconds)
	case w.ReadySeconds > 0:
		return max(w.ReadySeconds, min(warmUpShare*target, longestWarmUp))
	}
	return max(min(assumedStartup, target), min(w.LongestUnready(now), longestStartup))
}

// LongestUnready is how long ago the oldest worker that is not ready was asked for.
func (w *Workers) LongestUnready(now float64) float64 {
	for _, b := range w.Batches {
		if b.Ready < b.Workers {
			return now - b.At
		}
	}
	return 0
}

// Advance takes the platform's counts and the fewest workers that could be holding the messages in flight.
// It returns how many workers are taken to be working.
func (w *Workers) Advance(r Reading, seconds, startup, service, interval, holding float64) float64 {
	if !w.Counted {
		w.Desired, w.Counted = r.Desired, true
	}
	stopped := max(0, w.Lingering-w.working())
	if added := r.Desired - w.Desired; added > 0 {
		w.add(Batch{At: r.At - seconds, Workers: added})
	} else {
		w.cancel(-added)
	}
	w.Desired = r.Desired
	w.noteReady(r, seconds)

	warmUp := 0.0
	if startup > laterThanReady*w.ReadySeconds+interval || w.WorkSeconds == 0 && w.ReadySeconds <= instantReady+interval {
		warmUp = startup
	}
	for i := range w.Batches {
		b := &w.Batches[i]
		if age := r.At - b.At; b.Untimed || age > max(longestStartup, startup) || !b.Idle && age >= warmUp {
			b.Working = max(b.Working, b.Ready)
		}
	}
	// A worker that holds a message is working, whatever was expected of it.
	proven := int(math.Ceil(min(holding-stopped, float64(r.Desired)) - w.working() - tiny))
	for i := range w.Batches {
		b := &w.Batches[i]
		taken := min(max(0, proven), b.Workers-b.Working)
		b.Working, proven = b.Working+taken, proven-taken
	}
	w.Batches = slices.DeleteFunc(w.Batches, func(b Batch) bool {
		return min(b.Ready, b.Working) == b.Workers && (b.Untimed || r.At-b.At > longestStartup)
	})
	now := w.working()
	w.Holders = now + fading.Trim(max(0, w.Holders-now)*fading.Kept(seconds, service))
	w.Lingering = now + fading.Trim(max(0, w.Lingering-now)*fading.Kept(seconds, lingerServices*service))
	return now
}

func (w *Workers) add(batch Batch) {
	if len(w.Batches) >= mostBatches {
		if oldest := w.Batches[0]; oldest.Working < oldest.Workers {
			newest := &w.Batches[len(w.Batches)-1]
			newest.Workers += batch.Workers
			newest.At = batch.At
			return
		}
		w.Batches = slices.Delete(w.Batches, 0, 1)
	}
	w.Batches = append(w.Batches, batch)
}

// cancel takes the newest first, as platforms do.
func (w *Workers) cancel(workers int) {
	for workers > 0 && len(w.Batches) > 0 {
		newest := &w.Batches[len(w.Batches)-1]
		taken := min(workers, newest.Workers)
		workers, newest.Workers = workers-taken, newest.Workers-taken
		newest.Ready, newest.Working = min(newest.Ready, newest.Workers), min(newest.Working, newest.Workers)
		if newest.Workers == 0 {
			w.Batches = w.Batches[:len(w.Batches)-1]
		}
	}
}

// noteReady gives the workers that have become ready to the oldest batches.
func (w *Workers) noteReady(r Reading, seconds float64) {
	arrived := min(r.Ready, r.Desired) - r.Desired
	for _, b := range w.Batches {
		arrived += b.Workers - b.Ready
	}
	for i := range w.Batches {
		b := &w.Batches[i]
		taken := min(max(0, arrived), b.Workers-b.Ready)
		if b.Ready, arrived = b.Ready+taken, arrived-taken; taken > 0 && !b.Untimed {
			record(&w.ReadySeconds, r.At-b.At-seconds/2)
		}
	}
	if arrived < 0 {
		w.add(Batch{At: r.At, Workers: -arrived, Untimed: true})
	}
}

// Confirm takes the number of workers that the messages in flight show to be working, at a
// time when a backlog keeps every working one full.
func (w *Workers) Confirm(now, seconds, shown, startup float64) {
	if w.Holders > w.working()+0.5 {
		w.LoseSight() // some of those messages belong to workers that have been stopped
		return
	}
	left := int(math.Round(min(shown, float64(w.Desired)))) - w.Desired
	for _, b := range w.Batches {
		left += b.Workers
	}
	for i := range w.Batches {
		b := &w.Batches[i]
		taken := min(max(0, left), b.Ready)
		// Workers that were idle a poll ago have just begun. For others, their age is only the most that they can have taken.
		if age := now - b.At - seconds/2; taken > 0 && !b.Untimed && (b.Idle || age < startup) {
			record(&w.WorkSeconds, age)
		}
		left -= taken
		b.Workers, b.Ready, b.Working, b.Idle = b.Workers-taken, b.Ready-taken, 0, true
	}
	w.Batches = slices.DeleteFunc(w.Batches, func(b Batch) bool { return b.Workers == 0 })
}

func (w *Workers) working() float64 {
	working := w.Desired
	for _, b := range w.Batches {
		working -= b.Workers - b.Working
	}
	return float64(max(0, working))
}

// LoseSight says that nothing shows which workers are working.
func (w *Workers) LoseSight() {
	for i := range w.Batches {
		w.Batches[i].Idle = false
	}
}

// Settled reports whether every worker is ready and has had time to take work.
func (w *Workers) Settled(now, startup float64) bool {
	return !slices.ContainsFunc(w.Batches, func(b Batch) bool { return b.Ready < b.Workers || !b.Untimed && now-b.At < startup })
}

// record lets no single straggler do more than double a figure.
func record(figure *float64, seconds float64) {
	switch {
	case seconds <= 0:
	case *figure == 0:
		*figure = seconds
	case seconds > *figure:
		*figure += min(slowStartWeight*(seconds-*figure), *figure)
	default:
		*figure += quickStartWeight * (seconds - *figure)
	}
}
