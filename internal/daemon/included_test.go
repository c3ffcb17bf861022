package daemon_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/api/view"
	"github.com/qscaled/qscaled/scaler"
)

func TestBrokenIncludedFileFailsAlone(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		team := filepath.Join(t.TempDir(), "team.toml")
		write := func(text string) {
			if err := os.WriteFile(team, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		main := fmt.Sprintf("include = [%q]\n", team)
		write(ingestPool)
		p := w.start(main)
		write(ingestPool + "oops")
		if err := w.reload(p, main+otherPool); err != nil || len(p.Pools()) != 2 {
			t.Fatal(err, p.Pools())
		}
		ingest.waiting(300)
		pass(10 * time.Second)
		ingest.has(t, 10)
		p.logged(1, "an included file cannot be used")
		if shown := fmt.Sprint(view.Notices(p.Daemon.Daemon(), nil)); !strings.Contains(shown, "Included file failed") || strings.Contains(shown, "Reload refused") {
			t.Error(shown)
		}

		p.override(&scaler.Override{})
		p.stop()
		if p = w.startIn(p.dir, main+otherPool); len(p.Pools()) != 1 {
			t.Fatal(p.Pools())
		}
		p.stop()
		p = w.startIn(p.dir, main+otherPool)
		write(ingestPool)
		if err := w.reload(p, main+otherPool); err != nil || p.ingest().Override == nil || p.Daemon.Daemon().ReloadError != "" {
			t.Fatal(err, p.ingest())
		}
		p.logged(1, "every included file can be used again")
	})
}

func TestSkippedPoolKeepsItsWindowAndHistory(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		dir, began := t.TempDir(), time.Now()
		main := fmt.Sprintf("include = [%q]\n", teamFile(t, dir, "team", ingestPool)) + otherPool
		p := twoMinutesIntoTheWindow(w, main)
		p.stop()
		span := api.Range{Since: began, Until: time.Now()}

		teamFile(t, dir, "team", "oops")
		p = w.startIn(p.dir, main)
		pass(time.Minute)
		p.stop()
		p = w.startIn(p.dir, main)
		pass(time.Minute)
		p = w.startIn(whatACrashLeaves(t, p), main)

		teamFile(t, dir, "team", ingestPool)
		if err := w.reload(p, main); err != nil {
			t.Fatal(err)
		}
		shrinksAfter(t, ingest, 3*time.Minute)
		if past, err := p.History("ingest", span); err != nil || len(past.Points) == 0 || len(past.Changes) != 1 {
			t.Errorf("%v, %+v", err, past)
		}
	})
}
