package e2e_test

import (
	"flag"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/testserver"
)

var fullWindow = flag.Bool("full-window", false, "leave TestIncident's scale_down_window at its default of five minutes")

func TestIncident(t *testing.T) {
	t.Parallel()
	t.Run("Redis to Nomad", func(t *testing.T) {
		t.Parallel()
		nomad := testserver.StartNomad(t, testserver.NomadOptions{})
		liveThroughIncident(t, redisList(t, testserver.StartRedis(t)), nomadAllocations(t, nomad, 4), 50_000)
	})
	t.Run("RabbitMQ to Compose", func(t *testing.T) {
		t.Parallel()
		liveThroughIncident(t, rabbitQueue(t, testserver.StartRabbitMQ(t)), composeService(t, testserver.StartDocker(t), 4), 50_000)
	})
	t.Run("moto", func(t *testing.T) {
		t.Parallel()
		moto := startMoto(t, "ecs:ListClusters", "sqs:ListQueues", "cloudwatch:ListMetrics")
		t.Run("Redis to ECS", func(t *testing.T) {
			t.Parallel()
			liveThroughIncident(t, redisList(t, testserver.StartRedis(t)), ecsService(t, moto, 4), 50_000)
		})
		t.Run("SQS to ECS", func(t *testing.T) {
			t.Parallel()
			// moto is too slow for more, and these are just enough to ask for max.
			liveThroughIncident(t, sqsQueue(t, moto), ecsService(t, moto, 4), 900)
		})
	})
}

func liveThroughIncident(t *testing.T, q *queue, w *workers, messages int) {
	window := 15 * time.Second
	p := newPool(t, "ingest", q, w, downWindow(window))
	if *fullWindow {
		window, p = 5*time.Minute, newPool(t, "ingest", q, w)
	}
	running := func(n int) {
		if p.reaches(n); w.waitRunning != nil {
			w.waitRunning(n)
		}
	}
	running(p.min)
	d := start(t, p.config())
	p.shows(d, "an empty queue", isEmpty)

	q.add(messages)
	added := time.Now()
	running(p.max)
	t.Logf("at max %s after the last message was added", time.Since(added).Round(time.Millisecond))

	atMax := time.Now()
	busy := p.shows(d, "the whole backlog", func(view api.Pool) bool {
		return view.Time.After(atMax) && view.Queue != nil && view.Queue.Ready == int64(messages)
	})
	q.drain()
	drained := time.Now()
	empty := p.shows(d, "an empty queue", isEmpty)
	shrank := p.shrinksAfterWindow(busy.Time, window)
	t.Logf("with a window of %s, shrank %s after the queue drained", window, shrank.Sub(drained).Round(time.Millisecond))
	if late := shrank.Sub(empty.Time.Add(window)); late > resumeWithin {
		t.Errorf("shrank %s after the window had ended", late)
	}
	running(p.min)

	if outside := d.Pool(t, p.name).Counters.OutsideChanges; outside != 0 {
		t.Errorf("the daemon took %d of its own changes for another's", outside)
	}
	p.keepsSecrets(d)
}
