// Package history keeps a pool's last hour in a fixed amount of memory, for the charts.
package history

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/scaler"
)

const (
	span       = time.Hour
	maxChanges = 50
)

// A Log starts at one point a poll and grows coarser until its points span an hour.
// It is not safe for concurrent use.
type Log struct {
	capacity int
	step     time.Duration
	points   []point
	changes  []api.Change
}

// A point is small because there are hundreds for each of thousands of pools. NaN is unknown.
type point struct {
	unixMilli                                        int64
	ready, inFlight, age, desired, readyWorkers, cpu float32
}

// New returns a Log of at most capacity points for a pool polled at interval.
func New(interval time.Duration, capacity int) *Log {
	return &Log{capacity: capacity, step: interval}
}

// Add records an observation, if a step has passed since the last one recorded.
func (l *Log) Add(seen *scaler.Observation) {
	now := seen.Time.UnixMilli()
	for len(l.points) > 0 && l.points[len(l.points)-1].unixMilli > now {
		l.points = l.points[:len(l.points)-1] // the clock was set back
	}
	if n := len(l.points); n > 0 && now/l.step.Milliseconds() == l.points[n-1].unixMilli/l.step.Milliseconds() {
		return
	}
	if len(l.points) == l.capacity {
		l.makeRoom()
	}
	if l.points == nil {
		l.points = make([]point, 0, l.capacity)
	}
	l.points = append(l.points, newPoint(seen))
}

func (l *Log) makeRoom() {
	if l.step*time.Duration(l.capacity) < span {
		l.step = min(2*l.step, (span/time.Duration(l.capacity)).Truncate(time.Millisecond)+time.Millisecond)
		step := l.step.Milliseconds()
		l.points = slices.CompactFunc(l.points, func(a, b point) bool { return a.unixMilli/step == b.unixMilli/step })
	}
	if len(l.points) == l.capacity {
		l.points = slices.Delete(l.points, 0, 1)
	}
}

func newPoint(seen *scaler.Observation) point {
	unknown := float32(math.NaN())
	p := point{seen.Time.UnixMilli(), unknown, unknown, unknown, unknown, unknown, unknown}
	if q := seen.Queue; q != nil && seen.QueueError == "" {
		p.ready, p.inFlight, p.age = float32(q.Ready), pack(q.InFlight), pack(q.OldestAgeSeconds)
	}
	if w := seen.Workers; w != nil {
		p.desired, p.readyWorkers, p.cpu = float32(w.Desired), float32(w.Ready), pack(w.CPUPercent)
	}
	return p
}

func pack[T int64 | float64](reading *T) float32 {
	if reading == nil {
		return float32(math.NaN())
	}
	return float32(*reading)
}

// unpack goes through the shortest decimal, so that 11.3 does not come back as 11.300000190734863.
func unpack(packed float32) *float64 {
	value, _ := strconv.ParseFloat(strconv.FormatFloat(float64(packed), 'g', -1, 32), 64)
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return nil
	}
	return &value
}

// AddChange records a change of the pool's count.
func (l *Log) AddChange(change api.Change) {
	if len(l.changes) == maxChanges {
		l.changes = slices.Delete(l.changes, 0, 1)
	}
	l.changes = append(l.changes, change)
}

// Export returns a copy of everything held.
func (l *Log) Export() api.History {
	exported := api.History{
		StepSeconds: l.step.Seconds(),
		Points:      make([]api.Point, len(l.points)),
		Changes:     append([]api.Change{}, l.changes...),
	}
	for i, p := range l.points {
		exported.Points[i] = api.Point{
			Time:  time.UnixMilli(p.unixMilli).UTC(),
			Ready: unpack(p.ready), InFlight: unpack(p.inFlight), OldestAgeSeconds: unpack(p.age),
			WorkersDesired: unpack(p.desired), WorkersReady: unpack(p.readyWorkers), CPUPercent: unpack(p.cpu),
		}
	}
	return exported
}
