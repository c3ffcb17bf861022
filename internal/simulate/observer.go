package simulate

import (
	"time"

	"github.com/qscaled/qscaled/internal/adapter/cpumean"
	"github.com/qscaled/qscaled/scaler"
)

// publishEvery is how often late statistics are taken.
const publishEvery = time.Minute

// An observer reads the world as a source and a target would.
type observer struct {
	visibility Visibility
	start      time.Time
	// Both are oldest first, and begin with the entry now being reported.
	published []statistics
	cpu       []cpuSample
}

type statistics struct {
	at                  time.Duration
	oldestAge           float64
	enqueued, completed int64
}

type cpuSample struct {
	at                   time.Duration
	used, runningSeconds float64
}

func (o *observer) observe(w *world, now time.Duration) scaler.Observation {
	return scaler.Observation{Time: o.start.Add(now), Pool: "simulated", Queue: o.queue(w, now), Workers: o.workers(w, now)}
}

func (o *observer) queue(w *world, now time.Duration) *scaler.Queue {
	q := &scaler.Queue{Ready: w.queued()}
	if !o.visibility.NoInFlight {
		q.InFlight = new(w.held())
	}
	age := w.queueAge()
	if o.visibility.Prefetched && !o.visibility.NoInFlight {
		q.Prefetched, age = new(w.prefetched), w.oldestAge()
	}
	stats, known := o.delay(statistics{now, age, w.arrived, w.completed})
	if !known {
		return q
	}
	if !o.visibility.NoAge {
		q.OldestAgeSeconds = &stats.oldestAge
	}
	if !o.visibility.NoTotals {
		q.EnqueuedTotal, q.CompletedTotal = &stats.enqueued, &stats.completed
	}
	if !o.visibility.NoAge || !o.visibility.NoTotals {
		q.StatsLagSeconds = (now - stats.at).Seconds()
	}
	return q
}

// delay takes the statistics of this moment, and returns the newest that have had time to arrive.
func (o *observer) delay(fresh statistics) (stats statistics, known bool) {
	if o.visibility.StatsDelay == 0 {
		return fresh, true
	}
	if n := len(o.published); n == 0 || fresh.at/publishEvery > o.published[n-1].at/publishEvery {
		o.published = append(o.published, fresh)
	}
	arrived := func(s statistics) bool { return fresh.at-s.at >= o.visibility.StatsDelay }
	for len(o.published) > 1 && arrived(o.published[1]) {
		o.published = o.published[1:]
	}
	return o.published[0], arrived(o.published[0])
}

func (o *observer) workers(w *world, now time.Duration) *scaler.Workers {
	seen := &scaler.Workers{Desired: w.fleet.desired(), Ready: w.fleet.calledReady(w.now)}
	o.cpu = append(o.cpu, cpuSample{now, w.cpuUsed, w.runningSeconds})
	for len(o.cpu) > 1 && now-o.cpu[1].at >= cpumean.Span {
		o.cpu = o.cpu[1:]
	}
	first := o.cpu[0]
	if now-first.at >= cpumean.Span && len(w.fleet.ready) > 0 && w.now-w.fleet.ready[0].readyAt >= cpumean.Span.Seconds() {
		seen.CPUPercent = new((w.cpuUsed - first.used) / (w.runningSeconds - first.runningSeconds))
		seen.CPULagSeconds = (now - first.at).Seconds()
	}
	return seen
}
