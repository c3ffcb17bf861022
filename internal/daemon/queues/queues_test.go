package queues

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/qscaled/qscaled/scaler"
)

type fixedSource struct {
	queue scaler.Queue
	err   error
}

func (s fixedSource) Read(context.Context) (scaler.Queue, error) { return s.queue, s.err }
func (fixedSource) Close() error                                 { return nil }

func count(n int64) *int64 { return &n }

func TestSeveralSources(t *testing.T) {
	full := fixedSource{queue: scaler.Queue{
		Ready: 10, InFlight: count(2), Delayed: count(0), OldestAgeSeconds: new(30.0),
		EnqueuedTotal: count(100), CompletedTotal: count(88), MaxWorkers: new(6),
	}}
	bare := fixedSource{queue: scaler.Queue{Ready: 5, OldestAgeSeconds: new(90.0)}}
	paused := fixedSource{queue: scaler.Queue{Ready: 1000, OldestAgeSeconds: new(999.0), Paused: true}}
	down := fixedSource{err: errors.New("refused")}
	for _, c := range []struct {
		name    string
		a, b    fixedSource
		want    *scaler.Queue
		wantErr string
	}{
		{"counts add up", full, full, &scaler.Queue{
			Ready: 20, InFlight: count(4), Delayed: count(0), OldestAgeSeconds: new(30.0),
			EnqueuedTotal: count(200), CompletedTotal: count(176), MaxWorkers: new(12),
		}, ""},
		{"the oldest wins, and what one lacks is not zero", full, bare, &scaler.Queue{Ready: 15, InFlight: count(2), InFlightPartial: true, OldestAgeSeconds: new(90.0)}, ""},
		{"a paused queue is left out", bare, paused, &bare.queue, ""},
		{"all are paused", paused, paused, &scaler.Queue{Ready: 2000, OldestAgeSeconds: new(999.0), Paused: true}, ""},
		{"one fails", full, down, &scaler.Queue{Ready: 10, InFlight: count(2), Delayed: count(0), OldestAgeSeconds: new(30.0)}, "b: refused"},
		{"both fail", down, down, nil, "a: refused; b: refused"},
		{"no overflow", fixedSource{queue: scaler.Queue{Ready: math.MaxInt64}}, bare, &scaler.Queue{Ready: math.MaxInt64, OldestAgeSeconds: new(90.0)}, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := NewSet([]Source{{Source: c.a, Label: "a"}, {Source: c.b, Label: "b"}}).Read(t.Context())
			if diff := cmp.Diff(c.want, got.Queue); diff != "" {
				t.Error(diff)
			}
			if (got.Err != nil) != (c.wantErr != "") || got.Err != nil && (got.Err.Error() != c.wantErr || !got.AgeIsLowerBound) {
				t.Errorf("error %v, lower bound %t", got.Err, got.AgeIsLowerBound)
			}
		})
	}
}

func TestEstimatedAge(t *testing.T) {
	for _, c := range []struct {
		name           string
		at             func(second int64) scaler.Queue
		least, most    time.Duration
		wantLowerBound bool
	}{
		{"an empty queue", func(int64) scaler.Queue { return scaler.Queue{} }, 0, 0, false},
		{"a backlog from before the first reading", func(int64) scaler.Queue { return scaler.Queue{Ready: 7} }, time.Hour, time.Hour, true},
		{"a batch that drains slowly", func(s int64) scaler.Queue {
			return scaler.Queue{Ready: min(s/600, 1) * (50_000 - s)}
		}, 50 * time.Minute, 50 * time.Minute, false},
		{"a short queue that keeps moving", func(s int64) scaler.Queue { return scaler.Queue{Ready: 5 + s%3} }, 0, 12 * time.Second, false},
		{"a level queue with an enqueued total", func(s int64) scaler.Queue {
			return scaler.Queue{Ready: 300, EnqueuedTotal: count(10 * s)}
		}, 29 * time.Second, 30 * time.Second, false},
		{"a level queue with a completed total", func(s int64) scaler.Queue {
			return scaler.Queue{Ready: 300, CompletedTotal: count(10 * s)}
		}, 29 * time.Second, 30 * time.Second, false},
		{"a source whose own age lapses for one poll", func(s int64) scaler.Queue {
			if s == 3600 {
				return scaler.Queue{Ready: 100}
			}
			return scaler.Queue{Ready: min(s, 100), OldestAgeSeconds: new(5.0)}
		}, 6 * time.Second, 6 * time.Second, false},
		{"a total that resets", func(s int64) scaler.Queue {
			return scaler.Queue{Ready: 300, EnqueuedTotal: count(10 * (s % 3590))}
		}, 29 * time.Second, 31 * time.Second, false},
		{"a long queue is followed to within 5% in bounded memory", func(s int64) scaler.Queue {
			return scaler.Queue{Ready: 12_000, EnqueuedTotal: count(10 * s)}
		}, 1199 * time.Second, 1260 * time.Second, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			var (
				e          ageEstimator
				age        time.Duration
				lowerBound bool
			)
			for second := range int64(3601) {
				age, lowerBound = e.observe(time.Unix(second, 0), c.at(second))
			}
			if age < c.least || age > c.most || lowerBound != c.wantLowerBound || len(e.cohorts) > maxCohorts {
				t.Errorf("age %s, lower bound %t, %d cohorts", age, lowerBound, len(e.cohorts))
			}
		})
	}
}
