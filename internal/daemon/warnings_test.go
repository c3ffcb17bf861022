package daemon_test

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/preflight"
	"github.com/qscaled/qscaled/internal/daemon/pool"
	"github.com/qscaled/qscaled/scaler"
)

// advice is what a site's adapters say beyond their readings.
type advice struct {
	queueAdvice, targetAdvice []string
	adviceHangs               bool
	grace                     *preflight.Grace
	maintainErr               error
	// advisedAt has the time of each call of Advise.
	advisedAt []time.Time
}

func (s *site) advise(ctx context.Context) (now advice) {
	s.set(func(c *conditions) {
		c.advisedAt = append(c.advisedAt, time.Now())
		now = c.advice
	})
	if now.adviceHangs {
		<-ctx.Done()
		return advice{}
	}
	return now
}

func (s siteQueue) Advise(ctx context.Context) []string { return s.advise(ctx).queueAdvice }

func (s siteWorkers) Advise(ctx context.Context) []string { return s.advise(ctx).targetAdvice }

func (s siteWorkers) Grace() (grace *preflight.Grace) {
	s.set(func(c *conditions) { grace = c.grace })
	return grace
}

func (s siteWorkers) Maintain(context.Context) (_ string, err error) {
	s.set(func(c *conditions) { err = c.maintainErr })
	return "", err
}

// warns requires one warning for each phrase.
func (p *process) warns(phrases ...string) {
	p.t.Helper()
	if got := p.ingest().Warnings; !slices.EqualFunc(got, phrases, strings.Contains) {
		p.t.Fatalf("the warnings are %q, want %q", got, phrases)
	}
}

func TestAWarningIsLoggedOnceAndClearsWhenFixed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		says := func(advice ...string) { ingest.set(func(c *conditions) { c.queueAdvice = advice }) }
		says("no commit at kafka://app:hunter2@broker after 2.5s")
		const config = ingestPool + "interval = '30s'\n"
		p := w.start(config)
		pass(time.Second)
		p.warns("ingest: no commit")

		says("no commit at kafka://app:hunter2@broker after 1m3s")
		pass(4 * time.Minute)
		if err := w.reload(p, config+"tolerance = 0.2"); err != nil {
			t.Fatal(err)
		}
		pass(time.Minute)
		p.warns("1m3s")
		p.logged(1, "no commit")
		p.logged(0, "hunter2")

		// A source that cannot be read has not been fixed.
		says()
		ingest.set(func(c *conditions) { c.queueErr = net.ErrClosed })
		pass(5 * time.Minute)
		p.warns("no commit")
		ingest.set(func(c *conditions) { c.queueErr = nil })
		pass(time.Minute)
		p.warns()

		pass(62 * time.Minute)
		says("no commit at kafka://app:hunter2@broker after 4s")
		pass(11 * time.Minute)
		p.logged(2, "no commit")
	})
}

func TestHiddenRunningJobsAreWarnedOf(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		ingest.set(func(c *conditions) { c.queue.InFlightPartial = true })
		p := w.start(ingestPool)
		pass(5 * time.Second)
		p.warns()
		pass(20 * time.Second)
		p.warns("in_flight_partial")
		ingest.set(func(c *conditions) { c.queue = scaler.Queue{} })
		pass(20 * time.Second)
		p.warns("scale_down_window must outlast the longest job")
	})
}

func TestABusyProbeSeesTheJobsThatASourceHides(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		ingest.traits.Probes = true
		p := w.start(ingestPool)
		for _, queue := range []scaler.Queue{{}, {InFlight: new(int64(0)), InFlightPartial: true}} {
			ingest.set(func(c *conditions) { c.queue = queue })
			pass(30 * time.Second)
		}
		p.logged(0, "scale_down_window")
	})
}

func TestWorkersThatKeepFailingAreNotTakenForAnotherAutoscaler(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		ingest.traits = pool.TargetTraits{CountsLive: true, AdvisesFromRead: true}
		ingest.waiting(600)
		p := w.start(ingestPool)
		pass(20 * time.Second)
		ingest.set(func(c *conditions) { c.targetAdvice = []string{"a worker cannot start"} })
		for range 3 {
			ingest.resize(4)
			pass(10 * time.Second)
			p.warns("a worker cannot start")
		}
		p.logged(1, "workers keep stopping")
		p.logged(0, "another autoscaler")

		// With no change of count, the warning still follows the reads.
		for _, advice := range [][]string{nil, {"a worker is backing off"}} {
			ingest.set(func(c *conditions) { c.targetAdvice = advice })
			pass(70 * time.Second)
			p.warns(advice...)
		}
	})
}

func TestAStopTimeoutIsComparedWithTheLearntJobLength(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		p := w.start("[pools.ingest]\nmin = 4\nmax = 4\nconcurrency = 5\ntarget_age = '1m'\n")
		// One job ends each second and 20 are running, so a job takes 20 s.
		var total int64
		workWith := func(timeout time.Duration) {
			for range 15 * 60 {
				total++
				ingest.set(func(c *conditions) {
					c.grace = &preflight.Grace{Timeout: timeout, Setting: "kill_timeout", Otherwise: "set busy_probe"}
					c.queue = scaler.Queue{InFlight: new(int64(20)), CompletedTotal: new(total), EnqueuedTotal: new(total + 20)}
				})
				pass(time.Second)
			}
		}
		workWith(70 * time.Second)
		p.warns()
		workWith(30 * time.Second)
		p.warns("killed 30s after it is told to stop, and jobs take 20s on average")
		workWith(70 * time.Second)
		p.warns("raise kill_timeout above the longest job (try 1m4")
		workWith(100 * time.Second)
		p.warns()
		p.logged(1, "is killed")
	})
}

func TestAdviceThatHangsDelaysNoPoll(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		ingest.set(func(c *conditions) { c.queueAdvice = []string{"no commit"} })
		p := w.start(ingestPool)
		pass(time.Second)
		ingest.set(func(c *conditions) { c.adviceHangs = true })
		for range 600 {
			if pass(2 * time.Second); time.Since(p.ingest().Time) != time.Second {
				t.Fatalf("the last poll was %s ago, want 1s", time.Since(p.ingest().Time))
			}
		}
		p.warns("no commit")

		// A pin does not wait for the advice either.
		p.stop()
		p = w.start(ingestPool)
		pass(time.Second)
		p.override(&scaler.Override{Pin: new(9)})
		ingest.has(t, 9)
	})
}

func TestAThousandPoolsAskForAdviceSlowly(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, _ *site) {
		config := "interval = '1m'\n"
		w.sites = map[string]*site{}
		for i := range 1000 {
			w.sites[fmt.Sprint("p", i)] = newSite(4)
			config += strings.Replace(ingestPool, "ingest", fmt.Sprint("p", i), 1)
		}
		w.start(config)
		pass(9 * time.Minute)
		bySecond := map[int64]int{}
		for name, s := range w.sites {
			s.set(func(c *conditions) {
				if len(c.advisedAt) != 2 {
					t.Fatalf("the two adapters of %s were asked %d times", name, len(c.advisedAt))
				}
				for _, at := range c.advisedAt {
					if bySecond[at.Unix()]++; bySecond[at.Unix()] > 15 {
						t.Fatalf("over 15 adapters were asked at %s", at)
					}
				}
			})
		}
	})
}

func TestATargetThatCannotAddWorkersIsBlockedAtASteadyCount(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		ingest.set(func(c *conditions) { c.maintainErr = fmt.Errorf("%w: the last deployment failed", scaler.ErrBlocked) })
		p := w.start(ingestPool)
		pass(10 * time.Minute)
		if view := p.ingest(); !strings.Contains(view.Blocked, "the last deployment failed") || len(view.Alerts) != 1 || view.Alerts[0].Name != "blocked" {
			t.Errorf("blocked is %q, with the alerts %v", view.Blocked, view.Alerts)
		}
		p.logged(1, "the target cannot start all the workers")
		ingest.set(func(c *conditions) { c.maintainErr = nil })
		if pass(5 * time.Second); p.ingest().Blocked != "" {
			t.Errorf("still blocked: %s", p.ingest().Blocked)
		}
	})
}
