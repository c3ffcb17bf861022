package e2e_test

import (
	"errors"
	"flag"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

var fullWindow = flag.Bool("full-window", false, "leave the incident's scale_down_window at its default of five minutes")

func TestIncidentOnNomad(t *testing.T) {
	s := startSite(t)
	t.Parallel()
	liveThroughIncident(newPool(t, "ingest", redisList(t, s.redis), nomadAllocations(t, s.nomad, 4)), 50_000)
}

func TestIncidentOnCompose(t *testing.T) {
	broker := testserver.StartRabbitMQ(t)
	t.Parallel()
	liveThroughIncident(newPool(t, "ingest", rabbitQueue(t, broker), composeService(t, testserver.StartDocker(t), 4)), 50_000)
}

func TestIncidentOnECS(t *testing.T) {
	redis, moto := testserver.StartRedis(t), testserver.StartMoto(t)
	t.Parallel()
	warmUp(t, moto)
	t.Run("Redis", func(t *testing.T) {
		t.Parallel()
		liveThroughIncident(newPool(t, "ingest", redisList(t, redis), ecsService(t, moto, 4)), 50_000)
	})
	t.Run("SQS", func(t *testing.T) {
		t.Parallel()
		p := newPool(t, "ingest", sqsQueue(t, moto), ecsService(t, moto, 4))
		p.backlogPerWorker = 3 // moto's queues are too slow for many messages
		liveThroughIncident(p, 120)
	})
}

func liveThroughIncident(p *pool, messages int) {
	t, q, w, window := p.t, p.queue, p.workers, 5*time.Minute
	if !*fullWindow {
		window = 15 * time.Second
		p.keys = downWindow(window)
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
	running(p.min)
	// Lateness is judged by when the daemon asked, since a busy Engine takes its time over 26 containers.
	eventually(t, func() error {
		for _, change := range d.History(t, p.name).Changes {
			if change.To < change.From {
				if late := change.Time.Sub(empty.Time.Add(window)); late > resumeWithin {
					t.Errorf("asked for fewer workers %s after the window had ended", late)
				}
				return nil
			}
		}
		return errors.New("the history has no scale-down")
	})

	if outside := d.Pool(t, p.name).Counters.OutsideChanges; outside != 0 {
		t.Errorf("the daemon took %d of its own changes for another's", outside)
	}
	p.keepsSecrets(d)
}
