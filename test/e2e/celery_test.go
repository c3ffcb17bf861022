package e2e_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/testkit/celerytest"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

// At Celery's default settings, a running task is in no key of Redis.
func TestALongCeleryTaskKeepsItsWorker(t *testing.T) {
	redis, nomad := testserver.StartRedis(t), testserver.StartNomad(t, testserver.NomadOptions{})
	t.Parallel()
	app := celerytest.Start(t, redis.URL, nil)
	job, worker := nomad.SleepingJob(rand.Text(), 0), app.WorkerCommand("--concurrency", "2")
	t.Cleanup(func() { app.Release(t) })
	job.TaskGroups[0].Tasks[0].Resources.MemoryMB = new(256)
	job.TaskGroups[0].Tasks[0].Config = map[string]any{"command": worker[0], "args": worker[1:]}
	p := &pool{t: t, name: "tasks", workers: nomadWorkers(t, nomad, job), max: 1}
	d := start(t, fmt.Sprintf(`[pools.tasks]
min = 0
max = 1
target_age = "30s"
source = {type = "redis", url = %q, layout = "celery", queue = "celery"}
target = %s
`, redis.URL, p.workers.table()))

	app.Send(t, "celery", 1, time.Hour)
	eventually(t, func() error {
		if len(app.Waits(t)) == 0 {
			return errors.New("the task has not started")
		}
		return nil
	})
	p.shows(d, "a heartbeat's count", func(view api.Pool) bool {
		return view.Queue != nil && *view.Queue.InFlight == 1 && !view.Queue.InFlightPartial
	})
	// This outlasts the target and a scale-down window after it.
	p.holds(d, 1, 80*time.Second)

	app.Release(t)
	released := time.Now()
	pace := time.NewTicker(time.Second)
	defer pace.Stop()
	for ; p.count() > 0; <-pace.C {
		if time.Since(released) > 3*time.Minute {
			t.Fatalf("the pool still has its worker: %+v", d.Pool(t, p.name).Decision)
		}
	}
	t.Logf("the pool reached zero %s after the task ended", time.Since(released).Round(time.Second))
	if started, finished := len(app.Waits(t)), app.Finished(t); started != 1 || finished != 1 {
		t.Errorf("the task started %d times and finished %d times", started, finished)
	}
}
