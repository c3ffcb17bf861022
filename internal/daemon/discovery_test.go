package daemon_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/workload"
	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/api/view"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/scaler"
)

const discovering = `
connections.cache.type = "memory"
defaults = {min = 4, max = 30, backlog_per_worker = 30, source.connection = "cache", target.type = "memory"}
discover = [{connections = ["cache"], queues = ["*"], max = 30, max_pools = 2}]
`

type memorySettings struct {
	Queue string `koanf:"queue"`
	Job   string `koanf:"job"`
	Token string `koanf:"token"`
	// Address is how one copy reaches the platform.
	Address string `koanf:"address"`
}

func (*memorySettings) Validate() error { return nil }
func (s *memorySettings) ID() string    { return s.Job + " at " + s.Address }

var memoryKinds = config.Kinds{"memory": func() config.Settings { return new(memorySettings) }}

var memoryCatalog = config.Catalog{Sources: memoryKinds, Targets: memoryKinds, Places: map[string]func(config.Settings) (string, error){
	"memory": func(s config.Settings) (string, error) { return "the cluster" + s.(*memorySettings).Address, nil },
}}

// A platform lists workloads to every copy of the daemon, once a second.
type platform struct {
	mu        sync.Mutex
	workloads []workload.Workload
	err       error
	// takes is how long a listing takes. Set it before any copy starts.
	takes time.Duration
}

// declare replaces the workloads. Each is a name and then any keys, as in "ingest max=5".
func (p *platform) declare(declarations ...string) {
	p.mu.Lock()
	p.workloads = nil
	for _, declaration := range declarations {
		words := strings.Fields(declaration)
		w := workload.Workload{Name: words[0], Place: "the cluster", Target: map[string]string{"job": words[0]}, Keys: map[string]string{"queue": words[0]}}
		for _, word := range words[1:] {
			key, value, _ := strings.Cut(word, "=")
			if w.Keys[key] = value; key == "contested" {
				w.Mistake, w.Contested = "it has another autoscaler", true
			}
		}
		p.workloads = append(p.workloads, w)
	}
	p.mu.Unlock()
	pass(time.Second)
}

func (p *platform) fail(err error) {
	p.mu.Lock()
	p.err = err
	p.mu.Unlock()
	pass(time.Second)
}

func (p *platform) List(ctx context.Context) ([]workload.Workload, error) {
	workload.Pause(ctx, p.takes)
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.workloads, p.err
}

func (*platform) Wait(ctx context.Context) { workload.Pause(ctx, time.Second) }
func (*platform) String() string           { return "the cluster" }
func (*platform) Close() error             { return nil }

func onPlatform(t *testing.T, test func(t *testing.T, w *world, ingest *site)) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		w.platform, w.sites["third"] = &platform{}, newSite(4)
		w.platform.declare("ingest", "other")
		test(t, w, ingest)
	})
}

func (p *process) runs(want ...string) {
	p.t.Helper()
	var names []string
	for _, pool := range p.Pools() {
		names = append(names, pool.Pool)
	}
	if !slices.Equal(names, want) {
		p.t.Fatalf("the pools are %q, want %q:\n%s", names, want, p.log)
	}
}

// notices checks that the daemon's notices hold the text or, given none, that there are none.
func (p *process) notices(want string) {
	p.t.Helper()
	shown := view.Notices(p.Daemon.Daemon(), nil)
	if !strings.Contains(fmt.Sprint(shown), want) || want == "" && len(shown) > 0 {
		p.t.Fatalf("the notices are %q, want %q", shown, want)
	}
}

var errNoLeader = errors.New("no cluster leader")

func TestDiscoveredPoolsComeChangeAndGoOneByOne(t *testing.T) {
	onPlatform(t, func(t *testing.T, w *world, ingest *site) {
		w.platform.declare("other")
		began, p := time.Now(), w.start(discovering)
		p.runs("other")
		p.notices("")

		ingest.waiting(600)
		w.platform.declare("other", "ingest max=10")
		ingest.has(t, 10)
		w.platform.declare("other", "ingest max=15")
		ingest.has(t, 15)
		w.platform.declare("other", "ingest max=15 label.team=mail")
		if team, closed := p.ingest().Labels["team"], ingest.called("target Close"); team != "mail" || closed != 1 {
			t.Errorf("the team is %q, and the pool was closed %d times", team, closed)
		}
		p.logged(2, "its declaration has changed")
		w.platform.declare("other")
		p.runs("other")
		ingest.waiting(0)
		pass(10 * time.Minute)
		ingest.has(t, 15)

		if closed := w.sites["other"].called("target Close"); closed != 0 {
			t.Errorf("the other pool was closed %d times", closed)
		}
		events, err := p.Events(t.Context(), api.Choice{Name: "ingest"}, api.Range{Since: began, Until: time.Now()})
		for _, want := range []string{"discovered in the cluster", "its declaration has changed", "no longer declared"} {
			if !slices.ContainsFunc(events, func(e api.Event) bool { return strings.Contains(e.Message, want) }) {
				t.Errorf("no event says %q: %v", want, err)
			}
		}
	})
}

func TestBadDeclarationFailsAlone(t *testing.T) {
	onPlatform(t, func(t *testing.T, w *world, ingest *site) {
		w.platform.declare("ingest max=10")
		p := w.start(discovering)
		w.platform.declare("ingest max=31", "other url=redis://elsewhere", "third")
		p.runs("ingest", "third")
		p.notices("ingest keeps its old settings: max: is 31, and the [[discover]] table allows at most 30")
		p.notices("other is not used: url: cannot be declared")
		p.logged(1, "alert=discovery")
		ingest.waiting(600)
		pass(time.Minute)
		ingest.has(t, 10)

		// The old declaration outlives a reload, but not a limit that it breaks.
		if err := w.reload(p, discovering); err != nil || ingest.called("target Close") != 0 {
			t.Fatal(err, p.log)
		}
		if err := w.reload(p, strings.Replace(discovering, "max = 30, max_pools", "max = 8, max_pools", 1)); err != nil {
			t.Fatal(err)
		}
		p.runs("third")
		p.notices("ingest is not used")

		w.platform.declare("ingest max=8", "third")
		ingest.has(t, 8)
		p.notices("")
		p.logged(1, "no declaration is refused")
	})
}

func TestPoolStandsAsideForAnotherAutoscaler(t *testing.T) {
	onPlatform(t, func(t *testing.T, w *world, _ *site) {
		p := w.start(discovering)
		w.platform.declare("ingest contested", "other")
		p.runs("other")
		p.notices("ingest is not used: it has another autoscaler")
	})
}

func TestFailedListingChangesNothing(t *testing.T) {
	onPlatform(t, func(t *testing.T, w *world, ingest *site) {
		p := w.start(discovering)
		w.platform.fail(errNoLeader)
		p.notices("Cannot list the cluster, so its pools stay as they were: no cluster leader")
		p.logged(0, "alert=discovery")
		// A new token must not cost the pools either.
		if err := w.reload(p, strings.Replace(discovering, "max_pools", `token = "new", max_pools`, 1)); err != nil {
			t.Fatal(err)
		}
		ingest.waiting(600)
		pass(10 * time.Minute)
		p.runs("ingest", "other")
		ingest.has(t, 20)
		p.logged(1, "alert=discovery")

		w.platform.fail(nil)
		p.notices("")
		p.logged(1, "every listing works")
	})
}

func TestDiscoveryAlertIsResolvedAfterARestart(t *testing.T) {
	onPlatform(t, func(t *testing.T, w *world, _ *site) {
		w.platform.declare("ingest max=31")
		p := w.start(discovering)
		p.logged(1, "alert=discovery")
		p.stop()

		w.platform.fail(errNoLeader)
		p = w.startIn(p.dir, strings.Replace(discovering, "max = 30, max_pools", "max = 31, max_pools", 1))
		pass(30 * time.Second)
		p.logged(0, "alert=discovery")
		w.platform.fail(nil)
		pass(time.Minute)
		p.logged(1, "no declaration is refused")
	})
}

func TestEmptyListingIsBelievedOnlyOnceItLasts(t *testing.T) {
	onPlatform(t, func(t *testing.T, w *world, _ *site) {
		p := w.start(discovering)
		w.platform.declare()
		pass(4 * time.Minute)
		w.platform.fail(errNoLeader)
		w.platform.fail(nil)
		pass(4 * time.Minute)
		p.runs("ingest", "other")
		p.notices("has suddenly become empty")

		pass(2 * time.Minute)
		p.runs()
		p.notices("No workload declares a pool in the cluster")
	})
}

func TestRunningPoolsKeepTheirPlacesUnderMaxPools(t *testing.T) {
	onPlatform(t, func(t *testing.T, w *world, _ *site) {
		p := w.start(discovering)
		w.platform.declare("third", "ingest max=9", "other")
		p.runs("ingest", "other")
		p.notices("third is not used: the [[discover]] table has all the pools that it allows")
		w.platform.declare("third", "ingest")
		p.runs("ingest", "third")
	})
}

func TestTableForAllLeavesAWorkloadToItsOwnTable(t *testing.T) {
	onPlatform(t, func(t *testing.T, w *world, ingest *site) {
		w.platform.declare("ingest max=40")
		ingest.waiting(6000)
		p := w.start(strings.Replace(discovering, "discover = [", `discover = [{address = " and beyond", connections = ["cache"], queues = ["*"], max = 99}, `, 1))
		p.runs()
		p.notices("ingest is not used: max: is 40")
		w.platform.declare("ingest max=20")
		ingest.has(t, 20)
		if place := p.ingest().Settings.DiscoveredIn; place != "the cluster" {
			t.Errorf("the pool was discovered in %s", place)
		}
	})
}

func TestPoolInAFileWinsAClash(t *testing.T) {
	for pool, reason := range map[string]string{
		`pools.ingest.target.job = "elsewhere"`: "already has this name",
		`pools.third.target.job = "ingest"`:     "pool third of the main configuration already scales these workers",
	} {
		onPlatform(t, func(t *testing.T, w *world, _ *site) {
			p := w.start(discovering)
			if err := w.reload(p, discovering+pool); err != nil {
				t.Fatal(err)
			}
			p.notices(reason)
			if discovered := slices.DeleteFunc(p.Pools(), func(p *api.Pool) bool { return p.Settings.DiscoveredIn == "" }); len(discovered) != 1 || len(p.Pools()) != 2 {
				t.Fatal(p.log)
			}
			if err := w.reload(p, discovering); err != nil || p.ingest().Settings.DiscoveredIn != "the cluster" {
				t.Fatal(err, p.log)
			}
		})
	}
}

func TestDiscoveredPoolKeepsItsWindowAndHistory(t *testing.T) {
	restartTwice := func(w *world, p *process) *process {
		p = w.startIn(whatACrashLeaves(w.t, p), discovering)
		pass(time.Minute)
		p.stop()
		p = w.startIn(p.dir, discovering)
		pass(time.Minute)
		return p
	}
	for name, interrupt := range map[string]func(*world, *process) *process{
		"a restart while the listing fails": func(w *world, p *process) *process {
			w.platform.fail(errNoLeader)
			p = restartTwice(w, p)
			p.notices("so none of its workloads is scaled")
			w.platform.fail(nil)
			return p
		},
		"a restart while the listing is empty": func(w *world, p *process) *process {
			w.platform.declare()
			return restartTwice(w, p)
		},
		"a restart while the declaration is refused": func(w *world, p *process) *process {
			w.platform.declare("ingest max=oops", "other")
			return restartTwice(w, p)
		},
		"being taken down for a while": func(w *world, p *process) *process {
			w.platform.declare("other")
			pass(10 * time.Minute)
			return p
		},
	} {
		t.Run(name, func(t *testing.T) {
			onPlatform(t, func(t *testing.T, w *world, ingest *site) {
				began := time.Now()
				p := twoMinutesIntoTheWindow(w, discovering)
				span := api.Range{Since: began, Until: time.Now()}
				p = interrupt(w, p)
				w.platform.declare("ingest", "other")
				pass(170 * time.Second)
				ingest.has(t, 20)
				pass(20 * time.Second)
				ingest.has(t, 4)
				if past, err := p.History("ingest", span); err != nil || len(past.Points) == 0 || len(past.Changes) != 1 {
					t.Errorf("%v, %+v", err, past)
				}
			})
		})
	}
}

func TestPinAndAlertAwaitALateListing(t *testing.T) {
	elsewhere := strings.Replace(discovering, "max_pools", `address = "b", max_pools`, 1)
	for name, next := range map[string]func(*world, *process) *process{
		"restart": func(w *world, p *process) *process {
			p.stop()
			p = w.startIn(p.dir, discovering)
			pass(time.Minute)
			p.stop()
			return w.startIn(p.dir, discovering)
		},
		"failover to a copy with another address": func(w *world, p *process) *process {
			standby := w.start(elsewhere)
			p.stop()
			return standby
		},
	} {
		t.Run(name, func(t *testing.T) {
			onPlatform(t, func(t *testing.T, w *world, ingest *site) {
				if name != "restart" {
					w.lease = &memoryLease{}
				}
				p := w.start(discovering)
				pass(time.Second)
				p.override(&scaler.Override{Pin: new(7)})
				for _, s := range []*site{ingest, w.sites["other"]} {
					s.set(func(c *conditions) { c.queueErr = errors.New("refused") })
				}
				pass(5 * time.Minute)
				fired := p.ingest().Alerts
				w.platform.fail(errNoLeader)
				w.platform.declare("ingest")

				p = next(w, p)
				pass(10 * time.Minute)
				p.logged(0, "alert=blind")
				ingest.resize(5)
				w.platform.fail(nil)
				pass(time.Minute)
				ingest.has(t, 7)
				if alerts := p.ingest().Alerts; len(fired) != 1 || len(alerts) != 1 || !alerts[0].Since.Equal(fired[0].Since) {
					t.Errorf("the alerts were %v, and are %v", fired, alerts)
				}
				// Only the pool that the listing did not bring back has its alert resolved.
				p.logged(1, "alert=blind")
				p.logged(1, "no longer configured or discovered")
			})
		})
	}
}

func TestStandbyTakesOverDiscoveredPools(t *testing.T) {
	onPlatform(t, func(t *testing.T, w *world, ingest *site) {
		holder, standby := twoCopies(w, discovering)
		holder.override(&scaler.Override{Pin: new(7)})
		standby.runs("ingest", "other")
		w.platform.fail(errNoLeader)
		holder.stop()
		ingest.resize(5)
		pass(ttl)
		ingest.has(t, 7)
	})
}

var discoveringInABudget = "budgets.database.max = 20\n" + strings.Replace(discovering, "{min = 4,", "{budgets.database = 1, min = 4,", 1)

func TestDeclaredMinimumCannotBreakABudget(t *testing.T) {
	onPlatform(t, func(t *testing.T, w *world, ingest *site) {
		p := w.start(discoveringInABudget + `pools.third.target.job = "third"`)
		w.platform.declare("ingest min=13", "other")
		p.notices("ingest keeps its old settings: min: is 13, but budget database has room for 12 workers")
		p.runs("ingest", "other", "third")
		w.platform.declare("ingest min=12", "other")
		pass(10 * time.Second)
		ingest.has(t, 12)
		p.notices("")
	})
}

func TestNotReadyDuringTheFirstListing(t *testing.T) {
	onPlatform(t, func(t *testing.T, w *world, _ *site) {
		w.platform.takes = 20 * time.Second
		p := w.start(discovering)
		p.notices("The first listing of the cluster has not ended")
		early := p.Ready()
		pass(21 * time.Second)
		if late := p.Ready(); early == nil || late != nil {
			t.Error(early, late)
		}
	})
}
