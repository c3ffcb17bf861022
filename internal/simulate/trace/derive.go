package trace

import (
	"slices"
	"sort"
	"time"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/simulate"
)

// A curve is a running total, in order of time from the first reading.
type curve []point

type point struct {
	at    time.Duration
	total float64
}

// totalAt joins the points with straight lines, and carries the nearest one on beyond either end.
func (c curve) totalAt(t time.Duration) float64 {
	i := min(max(sort.Search(len(c), func(i int) bool { return c[i].at >= t }), 1), len(c)-1)
	a, b := c[i-1], c[i]
	return a.total + (b.total-a.total)*float64(t-a.at)/float64(b.at-a.at)
}

// counter follows one of the totals through its resets, placing each value at the time it was true.
// It returns nil unless the total is known for most of the journal.
func counter(readings []reading, total func(reading) float64) (c curve) {
	known, before, setBack := 0, 0.0, false
	for _, r := range readings {
		value, at := total(r), r.time.Sub(readings[0].time)-r.lag
		if setBack = setBack || r.afterSetBack; value == unknown {
			continue
		}
		known++
		switch n := len(c); {
		case n == 0:
			c = curve{{at, 0}}
		// A late figure is repeated until the next is published, with a little jitter in its lag.
		case at <= c[n-1].at || (r.lag > 0 && value == before && at-c[n-1].at < time.Second):
			continue
		case value >= before && !setBack:
			c = append(c, point{at, c[n-1].total + value - before})
		case n > 1: // a reset or a gap of unknown length, through which the rate is taken to have held
			c = append(c, point{at, c.totalAt(at)})
		default:
			c = append(c, point{at, 0})
		}
		before, setBack = value, false
	}
	if len(c) < 2 || 2*known < len(readings) {
		return nil
	}
	return c
}

func (t *Trace) deriveLoad(readings []reading, options Options) {
	first := readings[0]
	load := &t.Scenario.Load
	load.Start, load.Length = first.time, readings[len(readings)-1].time.Sub(first.time)
	load.Spans = []simulate.Span{{Count: first.held()}}

	arrived := t.arrivals(readings, options)
	// Readings are noisy, so a dip in the total is subtracted from the next rise.
	from, highest := time.Duration(0), arrived.totalAt(0)
	for _, r := range readings[1:] {
		to := r.time.Sub(first.time)
		total := max(highest, arrived.totalAt(to))
		load.Spans = append(load.Spans, simulate.Span{From: from, To: to, Count: total - highest})
		from, highest = to, total
	}
	if first.ready > 0 {
		t.note("The %s waiting at the first reading arrive as the run begins.", prose.Number(first.ready))
	}
	if longest := slices.Max(gaps(readings)); longest > max(10*t.Scenario.Interval, time.Minute) {
		t.note("The journal has gaps of up to %s, through which arrivals are spread evenly.", prose.Duration(longest))
	}
}

func (t *Trace) arrivals(readings []reading, options Options) curve {
	of := prose.Plural(len(readings), "reading")
	if enqueued := counter(readings, func(r reading) float64 { return r.enqueued }); enqueued != nil {
		t.note("Arrivals come from enqueued_total, in %s.", of)
		return enqueued
	}
	completed := counter(readings, func(r reading) float64 { return r.completed })
	if completed == nil && options.ServiceIsAssumed {
		if service := serviceFromDrain(readings, options.Concurrency); service > 0 {
			t.Scenario.Service, options.Service = service, service
			t.note("A message's time comes from how fast the backlog drained. If others kept arriving meanwhile, it is really shorter: give --service.")
		}
	}
	switch {
	case completed != nil:
		t.note("Arrivals are completed_total plus the queue's growth, in %s.", of)
	case t.Scenario.NoInFlight:
		t.Scenario.NoTotals, completed = true, workDone(readings, options)
		t.note("With only depth in %s, arrivals are the queue's growth plus what full workers would finish, at %s a message and %s at once. "+
			"None can be seen while the queue is empty, so the load is too low.", of, prose.Duration(options.Service), prose.Count(options.Concurrency))
	default:
		t.Scenario.NoTotals, completed = true, workDone(readings, options)
		t.note("With no totals in %s, arrivals are the queue's growth plus what those in flight would finish at %s each. "+
			"They are only as right as --service.", of, prose.Duration(options.Service))
	}
	arrived := make(curve, len(readings))
	for i, r := range readings {
		at := r.time.Sub(readings[0].time)
		arrived[i] = point{at, completed.totalAt(at) + r.held()}
	}
	return arrived
}

// workDone estimates completions from the slots in use.
func workDone(readings []reading, options Options) curve {
	done := make(curve, len(readings))
	for i, r := range readings[1:] {
		before := readings[i]
		busy := before.inFlight
		if busy == unknown && min(before.ready, r.ready) > 0 {
			busy = before.serving * float64(options.Concurrency)
		}
		done[i+1] = point{r.time.Sub(readings[0].time), done[i].total + max(busy, 0)*r.time.Sub(before.time).Seconds()/options.Service.Seconds()}
	}
	return done
}

func gaps(readings []reading) []time.Duration {
	between := make([]time.Duration, len(readings)-1)
	for i := range between {
		between[i] = readings[i+1].time.Sub(readings[i].time)
	}
	return between
}
