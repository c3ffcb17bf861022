package daemon_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/scaler"
)

func TestPinBeyondTheTargetsOwnMaxIsRefused(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		ingest.set(func(c *conditions) { c.workers.Max = new(10) })
		p := w.start(ingestPool)
		refused := func() {
			t.Helper()
			_, err := p.SetOverride(context.Background(), "ingest", &scaler.Override{Pin: new(25)}, api.Author{})
			if !errors.Is(err, api.ErrBadOverride) || !strings.Contains(err.Error(), "max 10, or change the target's own bounds") {
				t.Fatalf("got %v", err)
			}
		}
		refused()
		ingest.set(func(c *conditions) { c.targetErr = errors.New("refused") })
		pass(time.Minute)
		refused()
		if most := p.ingest().Settings.Max; most != 10 {
			t.Errorf("max is shown as %d", most)
		}
	})
}

func TestDecisionOnAStaleReadingLeavesNoTrace(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		p := w.start(ingestPool)
		pass(3 * time.Second)
		// The poll that sees the backlog has an old reading of 4 workers, and finds 6 before it writes.
		ingest.resize(6)
		ingest.waiting(300)
		pass(2 * time.Second)
		ingest.has(t, 10)
		polls := p.ingest().Counters.Polls
		p.stop()
		journal, err := os.ReadFile(filepath.Join(p.dir, "journal.jsonl"))
		if err != nil {
			t.Fatal(err)
		}
		if lines := strings.Count(string(journal), "\n"); int64(lines) != polls {
			t.Errorf("%d decisions from %d polls:\n%s", lines, polls, journal)
		}
	})
}

func TestPrefetchedMessagesCountInTheAgeAndTheAlerts(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		// The queue is empty and says so, but 4 workers with 2 slots hold 20 messages and finish none.
		ingest.set(func(c *conditions) { c.queue.InFlight, c.queue.OldestAgeSeconds = new(int64(20)), new(0.0) })
		p := w.start(ingestPool + "concurrency = 2\nalert_age = \"1m\"\n")
		pass(3 * time.Minute)
		view := p.ingest()
		if q := view.Queue; q.Prefetched == nil || *q.Prefetched != 12 || *q.OldestAgeSeconds < 170 || !q.OldestAgeEstimated {
			t.Errorf("queue: %+v", q)
		}
		if len(view.Alerts) != 2 || view.Alerts[0].Name != api.AlertOldMessage || view.Alerts[1].Name != api.AlertStalled {
			t.Errorf("alerts: %+v", view.Alerts)
		}
	})
}
