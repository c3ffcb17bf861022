package daemon_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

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
