package rabbitmq

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

// testCelery runs a worker with two slots, which by default prefetches eight tasks.
func (b broker) testCelery(t *testing.T) {
	python := testserver.Find(t, "/usr/bin/python3")
	work := func(queue string, tasks int, acks string) {
		worker := testserver.Start(t, exec.Command(python, "testdata/celery_worker.py", b.AMQPURL, queue, fmt.Sprint(tasks), acks))
		t.Cleanup(worker.Kill) // an orderly stop would wait for the tasks
	}
	expect := func(source scaler.Source, ready, inFlight int64, partial bool) {
		t.Helper()
		testserver.Eventually(t, func() error {
			queue, err := source.Read(t.Context())
			if err == nil && (queue.Ready != ready || *queue.InFlight != inFlight || queue.InFlightPartial != partial) {
				err = fmt.Errorf("got %d ready, %d in flight and partial %t", queue.Ready, *queue.InFlight, queue.InFlightPartial)
			}
			return err
		})
	}
	work("early", 5, "early")
	work("late", 20, "late")

	// The two running tasks are in neither count.
	expect(b.open(t, "early"), 0, 3, true)
	advice := strings.Join(b.open(t, "early").(scaler.Advisor).Advise(t.Context()), "\n")
	if !strings.Contains(advice, "task_acks_late") || strings.Contains(advice, "prefetch") {
		t.Errorf("got advice %q, want word of acks_late and none of prefetch", advice)
	}

	expect(b.open(t, "late"), 12, 8, true)
	cfg := b.config("late")
	cfg.InFlightPartial = new(false)
	expect(open(t, cfg), 12, 8, false)
}
