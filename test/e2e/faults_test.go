package e2e_test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/fair"
	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/testkit/faultproxy"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

// A fault is something that can befall one end of a pool, and be put right.
type fault struct{ begin, finish func() }

// The pools here are small, to spare the Engine. Each begins at min, and meets its fault at faultCount.
const (
	faultMin, faultCount, faultMax = 1, 2, 3
	faultWindow                    = 2 * time.Second
)

// TestFaults is not parallel, so that the other tests' servers do not eat into its bound on time.
func TestFaults(t *testing.T) {
	redis, nomad := testserver.StartRedis(t), testserver.StartNomad(t, testserver.NomadOptions{ACL: true})
	// Among the other cases' jobs, one job would not be worth watching.
	watchedNomad := testserver.StartNomad(t, testserver.NomadOptions{ACL: true})
	testserver.Binary(t)
	someQueue := func(t *testing.T) *queue { return redisList(t, redis) }
	someWorkers := func(t *testing.T) *workers { return nomadCount(t, nomad, faultMin) }
	source := func(t *testing.T, q *queue) (*pool, *end) { return smallPool(t, q, someWorkers(t)), &q.end }
	target := func(t *testing.T, w *workers) (*pool, *end) { return smallPool(t, someQueue(t), w), &w.end }

	for name, open := range map[string]opener{
		"Redis source": func(t *testing.T) (*pool, *end) { return source(t, someQueue(t)) },
		"HTTP source":  func(t *testing.T) (*pool, *end) { return source(t, httpQueue(t)) },
		"Nomad target": func(t *testing.T) (*pool, *end) { return target(t, nomadCount(t, watchedNomad, faultMin)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			runNetworkFaults(t, open)
			runRotation(t, open)
		})
	}
	t.Run("Nomad count changed by hand", func(t *testing.T) {
		t.Parallel()
		runOutsideChange(t, watchedNomad, someQueue(t))
	})
	t.Run("both ends of many pools", func(t *testing.T) {
		t.Parallel()
		runSharedFaults(t, site{redis, nomad})
	})
	t.Run("Nomad writes", func(t *testing.T) {
		t.Parallel()
		runWriteFaults(t, func(t *testing.T) *pool { return smallPool(t, someQueue(t), someWorkers(t)) })
	})
	t.Run("Compose target", func(t *testing.T) {
		t.Parallel()
		docker := testserver.StartDocker(t)
		runNetworkFaults(t, func(t *testing.T) (*pool, *end) { return target(t, composeService(t, docker, faultMin)) })
	})
	t.Run("moto", func(t *testing.T) {
		moto := testserver.StartMoto(t)
		t.Parallel()
		warmUp(t, moto)
		t.Run("SQS source", func(t *testing.T) {
			t.Parallel()
			runNetworkFaults(t, func(t *testing.T) (*pool, *end) { return source(t, sqsQueue(t, moto)) })
		})
		t.Run("ECS target", func(t *testing.T) {
			t.Parallel()
			runNetworkFaults(t, func(t *testing.T) (*pool, *end) { return target(t, ecsService(t, moto, faultMin)) })
		})
	})
}

func smallPool(t *testing.T, q *queue, w *workers) *pool {
	return &pool{t: t, name: "ingest", queue: q, workers: w, min: faultMin, max: faultMax, backlogPerWorker: 1, keys: downWindow(faultWindow)}
}

// An opener makes a pool, and says which of its ends is to suffer.
type opener func(*testing.T) (p *pool, faulty *end)

func behindProxy(t *testing.T, e *end) *faultproxy.Proxy {
	proxy := faultproxy.Start(t, e.addr)
	if e.addr = proxy.Addr; e.endlessStart != "" {
		proxy.SetEndlessStart(e.endlessStart)
	}
	return proxy
}

func runNetworkFaults(t *testing.T, open opener) {
	for _, kind := range append(faultproxy.Failures(), faultproxy.Slow) {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			p, faulty := open(t)
			proxy := behindProxy(t, faulty)
			proxy.SetDelay(6 * time.Second) // past the default timeout
			d := rideOut(p, fault{begin: func() { proxy.Set(kind) }, finish: func() { proxy.Set(faultproxy.None) }})
			keptMemoryDown(t, d)
		})
	}
	t.Run("slow but in time", func(t *testing.T) {
		t.Parallel()
		p, faulty := open(t)
		proxy := behindProxy(t, faulty)
		proxy.SetDelay(250 * time.Millisecond)
		proxy.Set(faultproxy.Slow)
		d := start(t, p.config())
		p.queue.add(10)
		p.reaches(p.max)
		p.queue.drain()
		p.reaches(p.min)
		p.keepsSecrets(d)
	})
}

func runRotation(t *testing.T, open opener) {
	t.Run("rotated credential", func(t *testing.T) {
		t.Parallel()
		p, faulty := open(t)
		var next string
		rideOut(p, fault{
			begin: func() {
				next = faulty.credential.reissue()
				faulty.secrets = append(faulty.secrets, next)
			},
			finish: func() { must(t, os.WriteFile(faulty.credential.file, []byte(next), 0o600)) },
		})
	})
}

// runWriteFaults lets reads through, since a target that cannot be read is never written to.
func runWriteFaults(t *testing.T, open func(*testing.T) *pool) {
	for _, kind := range faultproxy.Failures() {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			p := open(t)
			proxy := faultproxy.Start(t, p.workers.addr)
			proxy.Set(kind)
			var seen *witness
			p.workers, seen = watchedWithWritesTo(t, p.workers, proxy.Addr)
			p.queue.add(10)
			d := start(t, p.config())

			p.shows(d, "why it cannot scale", func(view api.Pool) bool { return view.Blocked != "" })
			p.holds(d, p.min, 0)
			if counters := d.Pool(t, p.name).Counters; counters.ScaleUps != 0 {
				t.Errorf("a write that failed was counted: %+v", counters)
			}
			p.keepsSecrets(d)
			proxy.Set(faultproxy.None)
			p.resumes(p.max)
			seen.sawWrites(t, p.max)
		})
	}
}

// runSharedFaults has more pools than connections, so that calls also queue behind those that hang.
func runSharedFaults(t *testing.T, s site) {
	for _, kind := range []faultproxy.Fault{faultproxy.Refused, faultproxy.Hanging} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			q, config := redisList(t, s.redis), ""
			toQueue, toWorkers := behindProxy(t, &q.end), faultproxy.Start(t, s.nomad.Addr)
			pools := make([]*pool, 2*fair.LaneConns)
			for i := range pools {
				p := smallPool(t, q, nomadCount(t, s.nomad, faultCount))
				p.name, p.workers.addr = fmt.Sprint("pool", i), toWorkers.Addr
				pools[i], config = p, config+p.config()
			}
			q.add(faultCount)
			d := start(t, config)

			toQueue.Set(kind)
			toWorkers.Set(kind)
			for _, p := range pools {
				p.shows(d, "two errors", func(view api.Pool) bool { return view.QueueError != "" && view.WorkersError != "" })
			}
			q.add(10)
			toQueue.Set(faultproxy.None)
			toWorkers.Set(faultproxy.None)
			ended := time.Now()
			for _, p := range pools {
				p.reaches(p.max)
			}
			checkResumed(t, ended)
			for _, view := range d.Pools(t) {
				if view.Counters.ScaleDowns > 0 {
					t.Errorf("%s was scaled down", view.Pool)
				}
			}
		})
	}
}

// runOutsideChange leaves the watch as the only way to learn of the change.
func runOutsideChange(t *testing.T, nomad *testserver.Nomad, q *queue) {
	job := nomad.UnplacedJob("by-hand", 1)
	p := &pool{t: t, name: "ingest", queue: q, workers: nomadWorkers(t, nomad, job), min: 1, max: 9, backlogPerWorker: 1, keys: `target_interval = "1h"`}
	d := start(t, p.config())
	for _, count := range []int{5, 7} {
		job.TaskGroups[0].Count = &count
		nomad.Register(t, job)
		p.shows(d, "the new count", func(view api.Pool) bool { return view.Workers != nil && view.Workers.Desired == count })
	}
	if strings.Contains(d.Log(), "cannot be watched") {
		t.Error("the job was polled")
	}
}

// rideOut takes a pool through a fault, at the default interval and timeout.
func rideOut(p *pool, f fault) *testserver.Daemon {
	t := p.t
	p.queue.add(faultCount)
	d := start(t, p.config())
	p.reaches(faultCount)
	// A fault that cut a container's start short would be another case than the one meant.
	if p.workers.waitRunning != nil {
		p.workers.waitRunning(faultCount)
	}

	f.begin()
	p.shows(d, "an error", isBlind)
	// Whether it takes the error for zero or for the truth, a wrong daemon would now shrink the pool.
	p.queue.drain()
	p.holds(d, faultCount, 2*faultWindow)
	p.keepsSecrets(d)
	if _, err := d.Get("/healthz"); err != nil {
		t.Errorf("another's fault made the daemon unhealthy: %v", err)
	}

	p.queue.add(10)
	// A poll that is under way may have read the empty queue.
	p.shows(d, "the new backlog, or still an error", func(view api.Pool) bool { return view.QueueError != "" || hasBacklog(view) })
	p.has(faultCount)
	f.finish()
	p.resumes(p.max)

	p.queue.drain()
	p.reaches(p.min)
	for _, change := range d.History(t, p.name).Changes {
		if change.Outside || change.To < p.min || change.To > p.max {
			t.Errorf("the history has the change %+v", change)
		}
	}
	p.keepsSecrets(d)
	return d
}

var peakMemory = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// keptMemoryDown tells a limit on replies from a deadline, which would also end an endless one, but only after 256 MiB.
func keptMemoryDown(t *testing.T, d *testserver.Daemon) {
	const mostMiB = 200
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", d.PID()))
	must(t, err)
	kib, err := strconv.Atoi(string(peakMemory.FindSubmatch(status)[1]))
	must(t, err)
	if t.Logf("memory peaked at %d MiB", kib>>10); kib>>10 > mostMiB {
		t.Errorf("that is more than %d MiB", mostMiB)
	}
}
