package budget

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/qscaled/qscaled/internal/config"
)

// A Ledger knows what every pool holds of every budget. Its lock is never held during I/O. The zero value has no budgets.
type Ledger struct {
	mu sync.Mutex
	// names, limits, unlisted and each use's index share one order.
	names  []string
	limits []int
	// unlisted says that a budget may have pools that discovery has yet to find.
	unlisted []bool
	// accounts is sorted by priority, highest first, and then by name.
	accounts []*Account
	absent   Holdings
	// Readings begun before forgottenAt are not believed.
	forgottenAt time.Time

	// balance is worked out again only when it is asked for after a change.
	balance
	balanced bool
}

// Holdings gives units by pool and then by budget.
type Holdings map[string]map[string]int

// Configure replaces the budgets and their pools in one step. Call it after the pools that leave have stopped, and before those that join start.
// Absent is what pools that are not running were last known to hold, and unlisted says that discovery still lacks a first listing.
func (l *Ledger) Configure(budgets map[string]config.Budget, accounts []*Account, absent Holdings, unlisted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.names, l.limits, l.unlisted, l.absent, l.balanced = slices.Sorted(maps.Keys(budgets)), nil, nil, absent, false
	for _, name := range l.names {
		l.limits, l.unlisted = append(l.limits, budgets[name].Max), append(l.unlisted, unlisted && budgets[name].InDefaults)
	}
	before := map[string]*Account{}
	for _, a := range l.accounts {
		before[a.workersID], a.uses = a, nil
	}
	l.accounts = slices.SortedFunc(slices.Values(accounts), func(a, b *Account) int {
		return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.pool, b.pool))
	})
	for i, a := range l.accounts {
		if old := before[a.workersID]; old != nil {
			a.knowledge = old.knowledge
		}
		a.index, a.uses = i, nil
		for _, name := range slices.Sorted(maps.Keys(a.units)) {
			if budget, known := slices.BinarySearch(l.names, name); known {
				a.uses = append(a.uses, use{budget, a.units[name]})
			}
		}
	}
}

// Forget drops every count, because they may have changed while this copy was not scaling.
func (l *Ledger) Forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.forgottenAt, l.balanced = time.Now(), false
	for _, a := range l.accounts {
		a.knowledge = knowledge{doubts: a.doubts}
	}
}

// Holdings returns what each pool holds, for a later process that may be unable to run some of them.
func (l *Ledger) Holdings() Holdings {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := Holdings{}
	maps.Copy(all, l.absent)
	for _, a := range l.accounts {
		if held := a.held(); held > 0 {
			all[a.pool] = map[string]int{}
			for name, units := range a.units {
				all[a.pool][name] = units * held
			}
		}
	}
	return all
}

// A balance is what follows from the accounts. Its slices are by budget, but for claims and shares, which are by account.
type balance struct {
	// free is the units that no pool holds, and spare those that are in no pool's share.
	free, spare []int
	// unknown names a pool whose count is not known, and frozen says that no pool may grow until more is.
	unknown []string
	frozen  []bool
	claims  []claim
	shares  []int
}

// rebalance must be called, with the lock held, before the balance is read.
func (l *Ledger) rebalance() {
	if l.balanced || len(l.limits) == 0 {
		return
	}
	l.balanced = true
	l.countHeld()
	l.shareOut()
	if l.freezeOverdrawn() {
		l.shareOut()
	}
}

// freezeOverdrawn freezes each budget that is over only on an assumed count, unless some pool would then go without its share.
// Cutting the others is worth it for that pool's sake, but not for the assumption's alone.
func (l *Ledger) freezeOverdrawn() (froze bool) {
	for budget, pool := range l.unknown {
		if pool == "" || l.frozen[budget] || l.free[budget] >= 0 {
			continue
		}
		l.frozen[budget] = !slices.ContainsFunc(l.accounts, func(a *Account) bool {
			return a.units[l.names[budget]] > 0 && l.shares[a.index] > a.held()
		})
		froze = froze || l.frozen[budget]
	}
	return froze
}

// shareOut works out claims, shares and spare.
func (l *Ledger) shareOut() {
	l.claims = l.claims[:0]
	for _, a := range l.accounts {
		l.claims = append(l.claims, a.claim())
	}
	for _, units := range l.absent {
		for name, held := range units {
			if budget, known := slices.BinarySearch(l.names, name); known {
				l.claims = append(l.claims, claim{uses: []use{{budget, 1}}, held: held, floor: held, need: held, want: held})
			}
		}
	}
	l.shares, l.spare = divide(l.limits, l.claims)
	l.divideAroundStuck()
}

// countHeld works out free, unknown and frozen.
func (l *Ledger) countHeld() {
	l.free, l.unknown, l.frozen = slices.Clone(l.limits), make([]string, len(l.limits)), slices.Clone(l.unlisted)
	for _, units := range l.absent {
		for budget, name := range l.names {
			l.free[budget] -= units[name]
		}
	}
	for _, a := range l.accounts {
		held := a.held()
		for _, u := range a.uses {
			l.free[u.budget] -= u.units * held
		}
	}
	for _, a := range l.accounts {
		if a.reading == read {
			continue
		}
		for _, u := range a.uses {
			// A first reading is worth the short wait, since the count may be above max. After a failed one, max has to do.
			if !l.frozen[u.budget] {
				l.unknown[u.budget], l.frozen[u.budget] = a.pool, a.reading == untried
			}
		}
	}
}

// divideAroundStuck has the other pools make room for what a pool should give up but cannot.
// That pool keeps its lower share, so that it goes on trying.
func (l *Ledger) divideAroundStuck() {
	fair, anyStuck := l.shares, false
	isStuck := func(i int) bool { return l.accounts[i].ask.Stuck && fair[i] < l.accounts[i].count }
	for i, a := range l.accounts {
		if c := &l.claims[i]; isStuck(i) {
			c.floor, c.need, c.want, anyStuck = a.count, max(c.need, a.count), max(c.want, a.count), true
		}
	}
	if !anyStuck {
		return
	}
	l.shares, l.spare = divide(l.limits, l.claims)
	for i := range l.accounts {
		if isStuck(i) {
			l.shares[i] = fair[i]
		}
	}
}
