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
