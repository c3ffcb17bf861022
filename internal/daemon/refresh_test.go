package daemon_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/cpumean"
	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/scaler"
)

// A watchedSite is a site whose platform tells of changes, until its watch hangs.
type watchedSite struct {
	siteWorkers
	lock     sync.Mutex
	read     scaler.Workers
	need     cpumean.Need
	hungFrom time.Time
}

func (w *world) watch(s *site) *watchedSite {
	target := &watchedSite{siteWorkers: siteWorkers{s}}
	w.targets = map[*site]scaler.Target{s: target}
	return target
}

func (s *watchedSite) Read(ctx context.Context) (scaler.Workers, error) {
	workers, err := s.siteWorkers.Read(ctx)
	s.lock.Lock()
	defer s.lock.Unlock()
	s.read, s.need = workers, cpumean.NeedOf(ctx)
	return workers, err
}

func (s *watchedSite) Recall(ctx context.Context) (scaler.Workers, error) {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.need = cpumean.NeedOf(ctx)
	return s.read, nil
}

func (s *watchedSite) Confirm() (at time.Time, changed bool) {
	s.lock.Lock()
	defer s.lock.Unlock()
	if !s.hungFrom.IsZero() {
		return s.hungFrom, false
	}
	s.set(func(c *conditions) { changed = c.workers != s.read })
	return time.Now().Add(-time.Second), changed
}

func (s *watchedSite) hang() {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.hungFrom = time.Now()
}

func (s *watchedSite) wantNeed(t *testing.T, want cpumean.Need) {
	t.Helper()
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.need != want {
		t.Errorf("the need for CPU is %d, want %d", s.need, want)
	}
}

// listed reads the pool without counting as a look at it.
func (p *process) listed() *api.Pool { return p.Pools()[0] }

func TestAWatchedTargetIsReadOnlyAfterAChangeAndBeforeAWrite(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		w.watch(ingest)
		p := w.start(ingestPool)
		pass(10 * time.Minute)
		if reads, age := ingest.called("target Read"), time.Since(p.listed().WorkersReadAt); reads != 1 || age < time.Second || age > 6*time.Second {
			t.Errorf("%d reads in 10 quiet minutes, and the reading is shown as %s old", reads, age)
		}

		ingest.set(func(c *conditions) { c.workers.Ready = 3 })
		pass(2 * time.Second)
		if ready := p.listed().Workers.Ready; ready != 3 {
			t.Errorf("one interval after a worker failed, %d are ready", ready)
		}
		pass(time.Minute)
		if reads := ingest.called("target Read"); reads != 2 {
			t.Errorf("%d reads, want no more while the worker is awaited", reads)
		}

		// The read before the write finds that the count is right already.
		ingest.set(func(c *conditions) { c.queue.Ready, c.duringTargetRead = 50_000, func() { ingest.resize(30) } })
		pass(2 * time.Second)
		if reads := ingest.called("target Read"); reads != 3 {
			t.Errorf("%d reads, want one more before the write", reads)
		}
		ingest.has(t, 30)
	})
}

func TestAHungWatchLeavesTheTargetPolled(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		target := w.watch(ingest)
		p := w.start(ingestPool)
		pass(time.Minute)
		target.hang()
		ingest.set(func(c *conditions) { c.workers.Ready = 1 })
		pass(6 * time.Second)
		if ready := p.listed().Workers.Ready; ready != 1 {
			t.Errorf("one target_interval after workers failed, %d are ready", ready)
		}
		ingest.set(func(c *conditions) { c.targetErr = context.DeadlineExceeded })
		pass(2 * time.Second)
		if view := p.listed(); view.Workers != nil {
			t.Errorf("a target that cannot be read is shown as %+v", view.Workers)
		}
	})
}

func TestCPUIsFollowedCloselyOnlyWhileItMatters(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		target := w.watch(ingest)
		p := w.start(ingestPool)
		for _, cause := range []func(){func() { ingest.waiting(1) }, func() { p.ingest() }} {
			pass(70 * time.Second)
			target.wantNeed(t, cpumean.ForDisplay)
			cause()
			pass(2 * time.Second)
			target.wantNeed(t, cpumean.ForDiagnosis)
			ingest.waiting(0)
		}
		if err := w.reload(p, ingestPool+"cpu_percent = 70"); err != nil {
			t.Fatal(err)
		}
		pass(10 * time.Second)
		target.wantNeed(t, cpumean.ForRule)
	})
}

func TestCPUFromBeforeABacklogIsShownButExplainsNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		measure := func(percent, lagSeconds float64) {
			ingest.set(func(c *conditions) { c.workers.CPUPercent, c.workers.CPULagSeconds = &percent, lagSeconds })
		}
		measure(2, 600)
		p := w.start("[pools.ingest]\nmin = 4\nmax = 4\nbacklog_per_worker = 30\nconcurrency = 1")
		pass(time.Minute)
		ingest.set(func(c *conditions) { c.queue.Ready, c.queue.InFlight, c.finishing = 5000, new(int64(4)), true })
		for range 20 {
			pass(2 * time.Second)
			if view := p.listed(); view.Decision.Diagnosis.Constraint != scaler.ConstraintMax || view.Workers.CPUPercent == nil {
				t.Fatalf("the diagnosis is %+v, and the reading %+v", view.Decision.Diagnosis, view.Workers)
			}
		}
		measure(2, 30)
		pass(6 * time.Second)
		if diagnosis := p.listed().Decision.Diagnosis; diagnosis.Constraint != scaler.ConstraintConcurrency {
			t.Errorf("with a figure from the backlog, the diagnosis is %+v", diagnosis)
		}
	})
}
