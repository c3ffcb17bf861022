package scaler_test

import (
	"strings"
	"testing"
	"time"
)

func (r *rig) trends(perSecond float64) *rig {
	r.t.Helper()
	if got := r.last.TrendPerSecond; got == nil || *got != perSecond {
		r.t.Fatalf("trend %v, want %v", got, perSecond)
	}
	return r
}

func TestTrendCoversTheLastMinuteOnly(t *testing.T) {
	r := newRig(t, backlogPolicy(1, 30, 30), 1).queue(0, 0).decides(1)
	if r.last.TrendPerSecond != nil {
		t.Error("a trend from one reading")
	}
	r.passes(time.Minute)
	for waiting := int64(9000); waiting <= 10_000; waiting += 50 {
		r.queue(waiting, 0).poll()
	}
	if r.trends(10).last.DrainSeconds != nil {
		t.Error("a growing backlog has a drain time")
	}
	r.seen.Resumed = true
	if r.poll(); r.last.TrendPerSecond != nil {
		t.Error("a trend across a gap")
	}
}

func TestBatchThatIsDrainingHasOneDrainTime(t *testing.T) {
	r := newRig(t, backlogPolicy(1, 30, 30), 1).queue(0, 0).passes(time.Minute)
	for waiting := int64(50_000); waiting >= 47_000; waiting -= 500 {
		r.queue(waiting, 0).poll()
	}
	d := r.trends(-100).last
	if *d.DrainSeconds != 470 || *d.Learnt.DrainSeconds != 470 || !strings.Contains(d.Diagnosis.Message, "7m50s to drain") {
		t.Errorf("drains in %v s and %v s: %s", *d.DrainSeconds, *d.Learnt.DrainSeconds, d.Diagnosis.Message)
	}
}
