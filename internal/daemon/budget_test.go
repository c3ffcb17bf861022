package daemon_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/scaler"
)

const budgetInterval = 5 * time.Second

func sharedBudget(limit int) string {
	return fmt.Sprintf("interval = %q\nbudgets.db.max = %d\n", budgetInterval, limit)
}

func budgetedPool(name string, priority int) string {
	return fmt.Sprintf("[pools.%s]\nmin = 0\nmax = 20\nbacklog_per_worker = 10\nbudgets.db = 1\npriority = %d\n", name, priority)
}

// twoPools are ingest, which goes first, and other.
var twoPools = budgetedPool("ingest", 1) + budgetedPool("other", 0)

// underBudget fails the test if a write raises a count while that takes all the sites' workers over limit.
func (w *world) underBudget(limit int) {
	var mu sync.Mutex
	for name, s := range w.sites {
		s.set(func(c *conditions) { c.finishing = true })
		s.beforeScale = func(replicas int) func() {
			mu.Lock()
			if more := replicas - s.count(); more > 0 && w.total()+more > limit {
				w.t.Errorf("raising %s to %d makes %d workers in all", name, replicas, w.total()+more)
			}
			return mu.Unlock
		}
	}
}

func (s *site) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.workers.Desired
}

func (w *world) total() (workers int) {
	for _, s := range w.sites {
		workers += s.count()
	}
	return workers
}

// inFullBudget starts with other holding all 20 units, and wanting them.
func inFullBudget(t *testing.T, test func(t *testing.T, w *world, p *process, ingest, other *site)) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		other := w.sites["other"]
		ingest.resize(0)
		other.waiting(1000)
		w.underBudget(20)
		p := w.start(sharedBudget(20) + twoPools)
		pass(time.Minute)
		other.has(t, 20)
		test(t, w, p, ingest, other)
	})
}

func says(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Fatalf("want %q in %q", want, text)
	}
}

// fortyPools gives the world pools that all want their max, but for ingest, which goes first.
func (w *world) fortyPools(r *rand.Rand) (text string) {
	text = sharedBudget(100) + budgetedPool("ingest", 1)
	w.sites = map[string]*site{"ingest": newSite(0)}
	for i := range 39 {
		name := fmt.Sprintf("%c%d", 'a'+r.IntN(26), i)
		w.sites[name] = newSite(r.IntN(3))
		w.sites[name].waiting(1000)
		text += budgetedPool(name, 0)
	}
	w.underBudget(100)
	return text
}

func (w *world) writes() (writes int) {
	for _, s := range w.sites {
		_, _, n := s.tally()
		writes += n
	}
	return writes
}

func TestFortyPoolsShareABudgetAndAHigherPriorityIsServedInThreeIntervals(t *testing.T) {
	for seed := range uint64(10) {
		inWorld(t, func(t *testing.T, w *world, _ *site) {
			r := rand.New(rand.NewPCG(seed, 0))
			w.start(w.fortyPools(r))
			pass(30*time.Second + time.Duration(r.Int64N(int64(budgetInterval))))
			w.sites["ingest"].waiting(1000)
			pass(3 * budgetInterval)
			w.sites["ingest"].has(t, 20)

			settled := w.writes()
			pass(time.Minute)
			for name, s := range w.sites {
				if n := s.count(); name != "ingest" && n != 2 && n != 3 {
					t.Errorf("seed %d: %s has %d of the 80 that 39 equals share", seed, name, n)
				}
			}
			if w.total() != 100 || w.writes() != settled {
				t.Errorf("seed %d: %d workers, and %d writes with nothing changing", seed, w.total(), w.writes()-settled)
			}
		})
	}
}

func TestABudgetHoldsThroughRandomFaultsReloadsAndFailovers(t *testing.T) {
	for seed := range uint64(3) {
		inWorld(t, func(t *testing.T, w *world, _ *site) {
			r := rand.New(rand.NewPCG(seed, 1))
			text := w.fortyPools(r)
			w.lease = &memoryLease{}
			copies := []*process{w.start(text), w.start(text)}
			var sites []*site
			for _, pool := range copies[0].Pools() {
				sites = append(sites, w.sites[pool.Pool])
			}
			oneIn := func(n int, err error) error { return map[bool]error{true: err}[r.IntN(n) == 0] }
			for range 120 {
				switch i := r.IntN(2); r.IntN(20) {
				case 0:
					copies[i].stop()
					copies[i] = w.startIn(copies[i].dir, text)
				case 1:
					copies[i].link.set(true, false)
					pass(25 * time.Second)
					copies[i].link.set(false, false)
				case 2:
					if err := w.reload(copies[i], fmt.Sprintf("defaults.tolerance = 0.0%d\n", r.IntN(10))+text); err != nil {
						t.Fatal(err)
					}
				}
				for range 4 {
					sites[r.IntN(len(sites))].set(func(c *conditions) {
						c.queue.Ready = r.Int64N(300) * r.Int64N(2)
						c.queueErr, c.targetErr = oneIn(10, errors.New("down")), oneIn(30, errors.New("down"))
						c.scaleErr, c.scaleLands = cmp.Or(oneIn(6, context.DeadlineExceeded), oneIn(6, scaler.ErrBlocked)), r.IntN(2) == 0
					})
				}
				pass(time.Duration(r.Int64N(int64(budgetInterval))))
			}
			for _, s := range sites {
				s.set(func(c *conditions) { c.queue.Ready, c.queueErr, c.targetErr, c.scaleErr = 1000, nil, nil, nil })
			}
			pass(time.Minute)
			if w.sites["ingest"].has(t, 20); w.total() != 100 {
				t.Errorf("seed %d: %d workers once all is well", seed, w.total())
			}
		})
	}
}

func TestUnitsAreHandedOnOnlyOnceTheCountIsLower(t *testing.T) {
	for name, obstacle := range map[string]func(*conditions){
		"a hold":         func(c *conditions) { c.workers.HoldDown = "a rollout" },
		"a busy probe":   func(c *conditions) { c.scaleErr = scaler.ErrBlocked },
		"a failed write": func(c *conditions) { c.scaleErr = errors.New("500") },
		"a lost queue":   func(c *conditions) { c.queueErr = errors.New("down") },
		"a lost target":  func(c *conditions) { c.targetErr = errors.New("down") },
	} {
		t.Run(name, func(t *testing.T) {
			inFullBudget(t, func(t *testing.T, _ *world, p *process, ingest, other *site) {
				other.set(obstacle)
				ingest.waiting(80)
				pass(time.Minute)
				other.has(t, 20)
				says(t, p.ingest().Decision.Reason, "limited to 0 by budget db")
				other.set(func(c *conditions) { c.workers.HoldDown, c.scaleErr, c.queueErr, c.targetErr = "", nil, nil, nil })
				pass(3 * budgetInterval)
				ingest.has(t, 8)
				other.has(t, 12)
			})
		})
	}
}

// addThird has another busy pool take half of a full budget.
func (w *world) addThird(t *testing.T, p *process) *site {
	third := newSite(0)
	w.sites["third"] = third
	third.waiting(1000)
	if err := w.reload(p, sharedBudget(20)+twoPools+budgetedPool("third", 0)); err != nil {
		t.Fatal(err)
	}
	pass(3 * budgetInterval)
	third.has(t, 10)
	return third
}

func TestOthersMakeRoomForAPoolThatCannotShrink(t *testing.T) {
	for name, obstacle := range map[string]struct {
		set    func(*conditions)
		within time.Duration
	}{
		"a refused write": {func(c *conditions) { c.scaleErr = scaler.ErrBlocked }, 5 * budgetInterval},
		// It takes a second write to tell.
		"a write with no trace": {func(c *conditions) { c.ignoresWrites = true }, 6 * budgetInterval},
	} {
		t.Run(name, func(t *testing.T) {
			inFullBudget(t, func(t *testing.T, w *world, p *process, ingest, other *site) {
				third := w.addThird(t, p)
				other.set(obstacle.set)
				ingest.waiting(80)
				pass(obstacle.within)
				for range 10 {
					ingest.has(t, 8)
					third.has(t, 2)
					pass(budgetInterval)
				}
				other.set(func(c *conditions) { c.scaleErr, c.ignoresWrites = nil, false })
				pass(3 * budgetInterval)
				third.has(t, 6)
			})
		})
	}
}

func TestNoOtherPoolShrinksForOneWriteWithNoTrace(t *testing.T) {
	inFullBudget(t, func(t *testing.T, w *world, p *process, ingest, other *site) {
		third := w.addThird(t, p)
		other.set(func(c *conditions) { c.ignoresWrites = true })
		other.beforeScale = func(int) func() {
			<-time.After(budgetInterval * 3 / 4) // The others poll meanwhile.
			return func() { other.set(func(c *conditions) { c.ignoresWrites = false }) }
		}
		ingest.waiting(80)
		for range 6 {
			if pass(budgetInterval); third.count() < 6 {
				t.Fatalf("third fell to %d, below its share of 6", third.count())
			}
		}
		ingest.has(t, 8)
	})
}

func TestAWriteThatTimesOutKeepsItsUnitsUntilItCannotLand(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		other := w.sites["other"]
		w.underBudget(20)
		p := w.start(sharedBudget(20) + budgetedPool("ingest", 0) + budgetedPool("other", 0) + "scale_down_window = 0\n")
		ingest.set(func(c *conditions) { c.queue.Ready, c.scaleErr = 1000, context.DeadlineExceeded })
		pass(2 * budgetInterval)
		// Neither a pause nor new settings make the ledger forget the write.
		p.override(&scaler.Override{})
		if err := w.reload(p, sharedBudget(20)+twoPools); err != nil {
			t.Fatal(err)
		}
		other.waiting(1000)
		pass(20 * time.Second)
		other.has(t, 0)
		pass(30 * time.Second)
		other.has(t, 16)
	})
}

func TestAPoolThatCannotGrowStopsKeepingUnitsFromOthers(t *testing.T) {
	inFullBudget(t, func(t *testing.T, _ *world, _ *process, ingest, other *site) {
		ingest.set(func(c *conditions) { c.queue.Ready, c.scaleErr = 1000, scaler.ErrBlocked })
		pass(30 * time.Second)
		other.has(t, 0)
		pass(time.Minute)
		other.has(t, 19)
		ingest.set(func(c *conditions) { c.scaleErr = nil })
		pass(4 * budgetInterval)
		ingest.has(t, 20)
	})
}

func TestIdleWorkersYieldBeforeTheirDownWindowEnds(t *testing.T) {
	inFullBudget(t, func(t *testing.T, _ *world, _ *process, ingest, other *site) {
		other.waiting(120)
		ingest.waiting(1000)
		pass(time.Minute)
		ingest.waiting(0)
		pass(4 * budgetInterval)
		ingest.has(t, 20)
		pass(5 * budgetInterval)
		ingest.has(t, 8)
		other.has(t, 12)
	})
}

func TestAPoolThatWasNeverReadCountsAtItsMax(t *testing.T) {
	for limit, want := range map[int]struct {
		workers int
		reason  string
	}{30: {10, "limited to 10 by budget db"}, 22: {4, "limited to 4 by budget db (until the count of pool other is known)"}} {
		inWorld(t, func(t *testing.T, w *world, ingest *site) {
			w.sites["other"].set(func(c *conditions) { c.targetErr = errors.New("down") })
			ingest.waiting(1000)
			p := w.start(sharedBudget(limit) + twoPools)
			pass(time.Minute)
			ingest.has(t, want.workers)
			says(t, p.ingest().Decision.Reason, "until the count of pool other is known")
			says(t, p.ingest().Decision.Reason, want.reason)
			if b := p.Budgets()[0]; b.UnknownPools != 1 || b.Used != 20+want.workers {
				t.Errorf("%+v", b)
			}
			w.sites["other"].set(func(c *conditions) { c.targetErr = nil })
			pass(3 * budgetInterval)
			ingest.has(t, 20)
		})
	}
}

func TestAPoolThatWasNeverReadDoesNotStarveAHigherPriority(t *testing.T) {
	inFullBudget(t, func(t *testing.T, w *world, p *process, ingest, other *site) {
		w.sites["misspelt"] = newSite(0)
		w.sites["misspelt"].set(func(c *conditions) { c.targetErr = errors.New("no such job") })
		if err := w.reload(p, sharedBudget(20)+twoPools+strings.Replace(budgetedPool("misspelt", 0), "max = 20", "max = 5", 1)); err != nil {
			t.Fatal(err)
		}
		pass(time.Minute)
		other.has(t, 20)
		ingest.waiting(80)
		pass(3 * budgetInterval)
		ingest.has(t, 8)
		other.has(t, 7)
		settled := w.writes()
		if pass(time.Minute); w.writes() != settled {
			t.Errorf("%d writes with nothing changing", w.writes()-settled)
		}
	})
}

func TestAReloadLowersABudgetAndFreesWhatALeavingPoolHeld(t *testing.T) {
	inFullBudget(t, func(t *testing.T, w *world, p *process, ingest, other *site) {
		ingest.waiting(50)
		if err := w.reload(p, sharedBudget(12)+twoPools); err != nil {
			t.Fatal(err)
		}
		pass(3 * budgetInterval)
		ingest.has(t, 5)
		other.has(t, 7)
		ingest.waiting(1000)
		if err := w.reload(p, sharedBudget(12)+budgetedPool("ingest", 1)); err != nil {
			t.Fatal(err)
		}
		pass(budgetInterval)
		ingest.has(t, 12)
		other.has(t, 7)
	})
}

func TestPoolsOfAFileThatFailsKeepTheirUnits(t *testing.T) {
	team := filepath.Join(t.TempDir(), "team.toml")
	write := func(text string) {
		if err := os.WriteFile(team, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		text := fmt.Sprintf("include = [%q]\n", team) + sharedBudget(20) + budgetedPool("ingest", 0)
		write(budgetedPool("other", 1))
		w.sites["other"].waiting(150)
		ingest.waiting(1000)
		w.underBudget(20)
		p := w.start(text)
		write("typo")
		for _, change := range []func(){
			func() { _ = w.reload(p, text) },
			func() { p.stop(); p = w.startIn(p.dir, text) },
			func() { _ = w.reload(p, text) },
			func() { p.stop(); p = w.startIn(p.dir, text) },
		} {
			change()
			pass(time.Minute)
			ingest.has(t, 5)
		}
		if holder := p.Budgets()[0].Pools[0]; holder != (api.BudgetHolder{Pool: "other", Used: 15, Wanted: 15, Absent: true}) {
			t.Errorf("%+v", holder)
		}
		write(budgetedPool("other", -1))
		_ = w.reload(p, text)
		pass(3 * budgetInterval)
		ingest.has(t, 20)
	})
}

func TestADryRunHoldsItsRealWorkersAndTakesNoMore(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		ingest.waiting(1000)
		w.sites["other"].waiting(100)
		p := w.start(sharedBudget(20) + budgetedPool("other", 0) + budgetedPool("ingest", 1) + "dry_run = true\n")
		pass(time.Minute)
		w.sites["other"].has(t, 10)
		says(t, p.ingest().Decision.Reason, "limited to 10 by budget db")
		ingest.resize(15)
		pass(30 * time.Second)
		w.sites["other"].has(t, 5)
	})
}

func TestACountRaisedBySomeoneElseIsTakenBack(t *testing.T) {
	inFullBudget(t, func(t *testing.T, _ *world, p *process, ingest, other *site) {
		ingest.resize(6)
		pass(30 * time.Second)
		ingest.has(t, 0)
		other.has(t, 20)
		p.override(&scaler.Override{})
		ingest.resize(6)
		pass(30 * time.Second)
		ingest.has(t, 6)
		other.has(t, 14)
	})
}

func TestAPinWaitsForRoomAndOneThatCannotFitIsRefused(t *testing.T) {
	inFullBudget(t, func(t *testing.T, w *world, p *process, ingest, other *site) {
		if err := w.reload(p, sharedBudget(20)+budgetedPool("ingest", -1)+strings.Replace(budgetedPool("other", 0), "min = 0", "min = 5", 1)); err != nil {
			t.Fatal(err)
		}
		pass(budgetInterval)
		_, err := p.SetOverride(t.Context(), "ingest", &scaler.Override{Pin: new(16)}, api.Author{})
		if !errors.Is(err, api.ErrBadOverride) {
			t.Fatal(err)
		}
		says(t, err.Error(), "budget db has room for 15")
		p.override(&scaler.Override{Pin: new(15)})
		says(t, p.ingest().Blocked, "wanted 15: limited to 0 by budget db (until other pools give up workers)")
		pass(2 * budgetInterval)
		ingest.has(t, 15)
		other.has(t, 5)
	})
}

func TestScheduledMinimumsOverTheBudgetGoByPriority(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		const schedule = "schedule = [{cron = '5 0 * * *', timezone = 'UTC', duration = '1h', min = 15}]\n"
		w.underBudget(20)
		p := w.start(sharedBudget(20) + budgetedPool("other", 0) + schedule + budgetedPool("ingest", 1) + schedule)
		pass(10 * time.Minute)
		if ingest.count() != 15 || w.total() != 20 {
			t.Fatalf("%d and %d", ingest.count(), w.sites["other"].count())
		}
		view, _ := p.Pool("other")
		if len(view.Alerts) != 1 || view.Alerts[0].Name != api.AlertBlocked {
			t.Fatal(view.Alerts)
		}
		says(t, view.Alerts[0].Message, "wanted 15: limited to 5 by budget db")
	})
}

func TestTheBudgetAlertFiresAfterTwoLateMinutes(t *testing.T) {
	inFullBudget(t, func(t *testing.T, _ *world, p *process, ingest, other *site) {
		firing := func() (names string) {
			view, _ := p.Pool("other")
			for _, alert := range view.Alerts {
				names += string(alert.Name) + " "
			}
			return names
		}
		ingest.waiting(150)
		other.set(func(c *conditions) { c.queue.OldestAgeSeconds = new(1.0) })
		if pass(3 * time.Minute); firing() != "" {
			t.Fatalf("on time, yet: %s", firing())
		}
		other.set(func(c *conditions) { c.queue.OldestAgeSeconds = new(5000.0) })
		if pass(115 * time.Second); firing() != "old_message " {
			t.Fatal(firing())
		}
		if pass(15 * time.Second); firing() != "old_message budget " {
			t.Fatal(firing())
		}
		p.logged(1, "it wants 20 workers but is limited to 5 by budget db")
		ingest.waiting(0)
		pass(time.Minute)
		p.logged(1, "no budget is keeping the pool late")
	})
}

func TestDiscoveredPoolsShareABudgetAndNoPoolGrowsBeforeTheyAreListed(t *testing.T) {
	onPlatform(t, func(t *testing.T, w *world, ingest *site) {
		third := w.sites["third"]
		text := sharedBudget(24) + strings.Replace(discovering, "min = 4,", "min = 4, budgets.db = 1,", 1) + "[pools.third]\ntarget.job = 'third'\n"
		ingest.resize(16)
		ingest.waiting(5000)
		third.waiting(5000)
		w.underBudget(24)
		w.platform.fail(errors.New("down"))
		p := w.start(text)
		pass(time.Minute)
		third.has(t, 4)
		view, _ := p.Pool("third")
		says(t, view.Decision.Reason, "until discovery has listed")

		w.platform.fail(nil)
		pass(time.Minute)
		ingest.has(t, 10)
		third.has(t, 10)
		w.sites["other"].resize(0)
		w.platform.declare("ingest")
		pass(time.Minute)
		ingest.has(t, 12)
		third.has(t, 12)
	})
}
