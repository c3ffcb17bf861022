package daemon_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/scaler"
)

// A job is the settings of a target: a site, reached at some address.
type job struct{ site, address string }

func (*job) Validate() error { return nil }
func (j *job) ID() string    { return j.site + " at " + j.address }

var renamedPool = strings.ReplaceAll(ingestPool, "ingest", "renamed")

// changes are the ways in which a new configuration can come into use.
var changes = map[string]func(w *world, p *process, text string) *process{
	"reload": func(w *world, p *process, text string) *process {
		if err := w.reload(p, text); err != nil {
			w.t.Fatal(err)
		}
		return p
	},
	"restart": func(w *world, p *process, text string) *process { return w.startIn(whatACrashLeaves(w.t, p), text) },
	"failover": func(w *world, p *process, text string) *process {
		standby := w.start(text)
		p.stop()
		return standby
	},
}

func afterEachChange(t *testing.T, test func(t *testing.T, w *world, change func(text string) *process)) {
	for name, change := range changes {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world, _ *site) {
				if w.jobs = (map[string]job{}); name == "failover" {
					w.lease = &memoryLease{}
				}
				p := w.start(ingestPool)
				p.override(&scaler.Override{Pin: new(15)})
				test(t, w, func(text string) *process {
					next := change(w, p, text)
					pass(7 * time.Minute)
					return next
				})
			})
		})
	}
}

func TestOverrideFollowsItsWorkersToANewName(t *testing.T) {
	afterEachChange(t, func(t *testing.T, w *world, change func(string) *process) {
		w.jobs = map[string]job{"renamed": {site: "ingest"}, "ingest": {site: "other"}}
		w.sites["other"].waiting(600)
		change(renamedPool + ingestPool)
		w.sites["ingest"].has(t, 15)
		w.sites["other"].has(t, 20)
	})
}

func TestPinBecomesAPauseOnANewTarget(t *testing.T) {
	afterEachChange(t, func(t *testing.T, w *world, change func(string) *process) {
		w.jobs = map[string]job{"ingest": {site: "other"}}
		w.sites["other"].resize(17)
		change(ingestPool).logged(1, "so it is now paused")
		w.sites["other"].has(t, 17)
	})
}

func TestPinSurvivesACopyThatUsesAnotherAddress(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, _ *site) {
		w.lease, w.jobs = &memoryLease{}, map[string]job{}
		p := w.start(ingestPool)
		p.override(&scaler.Override{Pin: new(15)})
		w.jobs = map[string]job{"ingest": {"ingest", "its own agent"}}
		p = changes["failover"](w, p, ingestPool)
		if pass(ttl); p.ingest().Override == nil || p.ingest().Override.Pin == nil {
			t.Errorf("override %+v", p.ingest().Override)
		}
	})
}

func TestPauseThatCannotBeSavedCarriesAWarning(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, _ *site) {
		dryRun := w.start(ingestPool + "dry_run = true")
		p := w.startIn(dryRun.dir, ingestPool)
		if warning, err := p.SetOverride(t.Context(), "ingest", &scaler.Override{}, api.Author{}); err != nil || !strings.Contains(warning, "another qscaled is using it") {
			t.Errorf("warning %q, error %v", warning, err)
		}
		dryRun.stop()
		if warning, err := p.SetOverride(t.Context(), "ingest", &scaler.Override{}, api.Author{}); err != nil || warning != "" {
			t.Errorf("warning %q, error %v", warning, err)
		}
	})
}

func TestDryRunDoesNotTakeTheDirectoryOfADaemonThatRestarts(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, _ *site) {
		p := w.start(ingestPool)
		w.startIn(p.dir, ingestPool+"dry_run = true")
		p.override(&scaler.Override{})
		p.stop()
		pass(time.Minute)
		if p = w.startIn(p.dir, ingestPool); p.ingest().Override == nil || p.Daemon.Daemon().StateError != "" {
			t.Errorf("override %v, %+v", p.ingest().Override, p.Daemon.Daemon())
		}
	})
}

func TestStandbyTriesAgainToClaimItsDirectory(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, _ *site) {
		w.lease = &memoryLease{}
		w.start(ingestPool)
		dir := filepath.Join(t.TempDir(), "state")
		if err := os.WriteFile(dir, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		standby := w.startIn(dir, ingestPool)
		standby.logged(1, "cannot write to state_dir")
		if err := os.Remove(dir); err != nil {
			t.Fatal(err)
		}
		pass(10 * time.Second)
		standby.logged(1, "can be written again")
	})
}

func TestPauseSurvivesTheLeaseBeingDeleted(t *testing.T) {
	for _, first := range []string{"holder", "standby"} {
		t.Run(first+" starts first", func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world, ingest *site) {
				holder, standby := twoCopies(w, ingestPool)
				holder.override(&scaler.Override{})
				standby.stop()
				holder.stop()
				ingest.waiting(600)
				w.lease = &memoryLease{}
				p := w.startIn(map[string]string{"holder": holder.dir, "standby": standby.dir}[first], ingestPool)
				if pass(2 * ttl); !p.active() {
					t.Error("it did not take the lease")
				}
				ingest.has(t, 4)
			})
		})
	}
}

func TestRealRunAfterADryRunFiresItsOwnAlerts(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		ingest.set(func(c *conditions) { c.queue.Ready, c.queue.OldestAgeSeconds = 1, new(9000.0) })
		p := w.start(ingestPool + "dry_run = true")
		p.logged(1, "dry_run=true")
		p.stop()
		p = w.startIn(p.dir, ingestPool)
		p.logged(1, `no longer a dry run" dry_run=true`)
		p.logged(1, "alert firing")
	})
}

func TestNoAlertFlaps(t *testing.T) {
	for lag, firings := range map[float64]int{120: 0, 0: 3} {
		inWorld(t, func(t *testing.T, w *world, ingest *site) {
			ingest.set(func(c *conditions) { c.finishing = true })
			p := w.start(ingestPool + `alert_age = "1m"`)
			for i := range int64(20) {
				ingest.set(func(c *conditions) {
					c.queue.Ready, c.queue.OldestAgeSeconds, c.queue.StatsLagSeconds = i%2*2, new(float64(i%2*900)), lag
				})
				pass(14 * time.Second)
			}
			p.logged(firings, "alert firing")
			ingest.set(func(c *conditions) { c.queue.Ready, c.queue.OldestAgeSeconds = 0, new(0.0) })
			pass(5*time.Minute + 4*time.Second)
			p.logged(firings, "alert resolved")

			// A message that really waits is still noticed.
			ingest.set(func(c *conditions) { c.queue.Ready, c.queue.OldestAgeSeconds = 1, new(9000.0) })
			pass(66 * time.Second)
			p.logged(firings+1, "alert firing")
		})
	}
}
