package pool

import (
	"sync/atomic"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/cpumean"
	"github.com/qscaled/qscaled/internal/daemon/queues"
	"github.com/qscaled/qscaled/scaler"
)

// interestLasts is how long CPU is followed closely after a message was last waiting, or the pool was last looked at.
const interestLasts = time.Minute

// cpuInterest works out what a pool's CPU figure is for. The Runner's polling lock guards all but viewedAt.
type cpuInterest struct {
	need cpumean.Need
	// backlogSince is zero unless messages have lately been waiting.
	backlogSince, waitedAt time.Time
	viewedAt               atomic.Pointer[time.Time]
}

// NoteViewed says that somebody is looking at this pool by itself.
func (r *Runner) NoteViewed() { r.cpu.viewedAt.Store(new(time.Now())) }

// updateCPUNeed follows a read of the queue, and reports whether a new figure is wanted at once.
func (r *Runner) updateCPUNeed(reading queues.Reading) (wanted bool) {
	if r.config.CPUPercent > 0 {
		return false
	}
	c, now := &r.cpu, time.Now()
	prefetched := r.last != nil && r.last.decision.Prefetch != nil && r.last.decision.Prefetch.Messages > 0
	switch waiting := prefetched || reading.Queue != nil && reading.Queue.Ready > 0; {
	case waiting && c.backlogSince.IsZero():
		c.backlogSince, c.waitedAt, wanted = now, now, true
	case waiting:
		c.waitedAt = now
	case now.Sub(c.waitedAt) > interestLasts:
		c.backlogSince = time.Time{}
	}
	before, viewedAt := c.need, c.viewedAt.Load()
	c.need = cpumean.ForDisplay
	if !c.backlogSince.IsZero() || viewedAt != nil && now.Sub(*viewedAt) <= interestLasts {
		c.need = cpumean.ForDiagnosis
	}
	return wanted || before == cpumean.ForDisplay && c.need != before
}

// misleads reports whether a decision explains a backlog by a CPU figure from before it began.
func (r *Runner) misleads(d *scaler.Decision) bool {
	byCPU := d.Diagnosis != nil && (d.Diagnosis.Constraint == scaler.ConstraintCPU || d.Diagnosis.Constraint == scaler.ConstraintConcurrency)
	if !byCPU || r.cpu.need == cpumean.ForRule {
		return false
	}
	return r.cpu.backlogSince.IsZero() || r.target.workers.CPULagSeconds > r.target.readAt.Sub(r.cpu.backlogSince).Seconds()
}

func withoutCPU(w scaler.Workers) *scaler.Workers {
	w.CPUPercent, w.CPULagSeconds = nil, 0
	return &w
}
