package scaler_test

import (
	"testing"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

const pollGap = 5 * time.Second

var dawn = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)

// A rig polls one Scaler every five seconds. Its workers follow each decision at once, unless they are held.
type rig struct {
	t       testing.TB
	scaler  *scaler.Scaler
	now     time.Time
	seen    scaler.Observation
	workers scaler.Workers
	held    bool
	last    scaler.Decision
}

func newRig(t testing.TB, policy scaler.Policy, workers int) *rig {
	t.Helper()
	s, err := scaler.New(policy)
	if err != nil {
		t.Fatal(err)
	}
	return &rig{t: t, scaler: s, now: dawn, workers: scaler.Workers{Desired: workers, Ready: workers}}
}

func (r *rig) queue(ready, inFlight int64) *rig {
	return r.reading(scaler.Queue{Ready: ready, InFlight: &inFlight})
}

func (r *rig) reading(q scaler.Queue) *rig {
	r.seen.Queue, r.seen.QueueError = &q, ""
	return r
}

func (r *rig) unreadable() *rig {
	r.seen.Queue, r.seen.QueueError = nil, "connection refused"
	return r
}

func (r *rig) cpu(percent float64) *rig {
	r.workers.CPUPercent = &percent
	return r
}

// hold keeps the workers at the given counts whatever is decided.
func (r *rig) hold(desired, ready int) *rig {
	r.workers.Desired, r.workers.Ready, r.held = desired, ready, true
	return r
}

func (r *rig) poll() int {
	seen := r.seen
	if seen.Time = r.now; seen.WorkersError == "" {
		seen.Workers = new(r.workers)
	}
	r.last = r.scaler.Decide(seen)
	r.now, r.seen.Resumed, r.seen.TookOver = r.now.Add(pollGap), false, false
	if r.last.Replicas == nil {
		return -1
	}
	if !r.held {
		r.workers.Desired, r.workers.Ready = *r.last.Replicas, *r.last.Replicas
	}
	return *r.last.Replicas
}

// decides checks the next decision.
func (r *rig) decides(want int) *rig {
	r.t.Helper()
	if got := r.poll(); got != want {
		r.t.Fatalf("at %s: decided %d, want %d (%s)", r.last.Time.Sub(dawn), got, want, r.last.Reason)
	}
	return r
}

// keeps checks every decision for a time.
func (r *rig) keeps(want int, length time.Duration) *rig {
	r.t.Helper()
	for range length / pollGap {
		r.decides(want)
	}
	return r
}

func (r *rig) passes(length time.Duration) *rig {
	for range length / pollGap {
		r.poll()
	}
	return r
}

// because checks the last decision's rule and limit.
func (r *rig) because(rule scaler.Rule, limit scaler.Limit) *rig {
	r.t.Helper()
	if r.last.Rule != rule || r.last.Limit != limit {
		r.t.Fatalf("rule %q and limit %q, want %q and %q (%s)", r.last.Rule, r.last.Limit, rule, limit, r.last.Reason)
	}
	return r
}

func (r *rig) says(want string) *rig {
	r.t.Helper()
	if r.last.Reason != want {
		r.t.Fatalf("reason:\n got %s\nwant %s", r.last.Reason, want)
	}
	return r
}

func backlogPolicy(least, most int, perWorker float64) scaler.Policy {
	return scaler.Policy{Min: least, Max: most, BacklogPerWorker: perWorker}
}

func withoutWindow(p scaler.Policy) scaler.Policy {
	p.ScaleDownWindow = new(time.Duration(0))
	return p
}
