package daemon_test

import (
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/daemon/guard"
)

// stick makes a call ignore its context until the returned function is called.
func (s *site) stick(call string) (release func()) {
	released := make(chan struct{})
	s.set(func(c *conditions) { c.stuckIn, c.release = call, released })
	return func() {
		close(released)
		pass(0)
	}
}

func takesAtMost(t *testing.T, limit time.Duration, what string, do func()) {
	t.Helper()
	began := time.Now()
	if do(); time.Since(began) > limit {
		t.Errorf("%s took %s", what, time.Since(began))
	}
}

func TestStuckCallIsReportedAndNeverFollowedByAnother(t *testing.T) {
	for _, call := range []string{"source Read", "target Read", "target Scale"} {
		t.Run(call, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world, ingest *site) {
				release := ingest.stick(call)
				ingest.waiting(600)
				p := w.start(ingestPool)
				pass(2 * time.Minute)
				view := p.ingest()
				if n := ingest.called(call); n != 1 || !strings.Contains(view.QueueError+view.WorkersError, "is stuck") || p.Healthy() == nil {
					t.Errorf("%d calls, health %v, %+v", n, p.Healthy(), view.Observation)
				}
				p.logged(1, `"alert firing" pool=ingest alert=blind`)
				release()
				pass(5 * time.Second)
				ingest.has(t, 20)
				if err := p.Healthy(); err != nil {
					t.Error(err)
				}
			})
		})
	}
}

func TestStuckAdapterHoldsUpNeitherReloadNorShutdown(t *testing.T) {
	for _, call := range []string{"source Read", "target Read", "target Scale", "source Close", "target Close"} {
		for name, step := range map[string]func(*world, *process){
			"reload":   func(w *world, p *process) { _ = w.reload(p, strings.ReplaceAll(otherPool, "other", "third")) },
			"shutdown": func(_ *world, p *process) { p.stop() },
		} {
			t.Run(call+", "+name, func(t *testing.T) {
				inWorld(t, func(t *testing.T, w *world, ingest *site) {
					w.sites["third"] = newSite(4)
					defer w.sites["other"].stick(call)()
					release := ingest.stick(call)
					ingest.waiting(600)
					p := w.start(ingestPool + otherPool)
					takesAtMost(t, 2*guard.Grace, name, func() { step(w, p) })

					adapter, method, _ := strings.Cut(call, " ")
					if method != "Close" && ingest.called(adapter+" Close") > 0 {
						t.Error("it was closed during the call")
					}
					if release(); ingest.called("source Close") != 1 || ingest.called("target Close") != 1 {
						t.Error("it was not closed once the call returned")
					}
				})
			})
		}
	}
}

func TestReloadOpensAStuckAdapterAnew(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		defer ingest.stick("source Read")()
		p := w.start(ingestPool)
		pass(time.Minute)
		ingest.set(func(c *conditions) { c.stuckIn, c.queue.Ready = "", 600 })
		if err := w.reload(p, ingestPool); err != nil {
			t.Fatal(err)
		}
		pass(time.Second)
		ingest.has(t, 20)
	})
}

func TestStuckLeaseStoreIsReportedAndHoldsUpNoShutdown(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, _ *site) {
		holder, standby := twoCopies(w, ingestPool)
		release := make(chan struct{})
		defer close(release)
		w.lease.mu.Lock()
		holder.link.duringSwap = func() { <-release }
		w.lease.mu.Unlock()
		pass(2 * ttl)
		if about := holder.Daemon.Daemon(); !strings.Contains(about.LeaseError, "is stuck") || holder.active() || !standby.active() {
			t.Errorf("the holder says %+v", about)
		}
		takesAtMost(t, guard.Grace, "shutdown", holder.stop)
	})
}
