package budget

import (
	"cmp"
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/config"
)

// doubtFor is how long a write may take to show in the target's count, even if it seemed to fail.
const doubtFor = 30 * time.Second

// An Account is one pool's part in a Ledger.
type Account struct {
	ledger *Ledger
	pool   string
	// workersID lets what is known of the workers outlive a change to the pool's settings or name.
	workersID string
	priority  int
	units     map[string]int
	// most is the highest count that the pool's settings allow.
	most int

	// The rest is guarded by the Ledger's lock. Uses is empty while the Account is not in the Ledger.
	index int
	uses  []use
	knowledge
}

type knowledge struct {
	reading readingState
	count   int
	// promised is the count that the poll under way may write.
	promised int
	doubts   []doubt
	// ask applies only if asking is set. Otherwise the pool simply keeps what it holds.
	ask    Ask
	asking bool
}

type readingState int

const (
	untried readingState = iota
	neverRead
	read
)

// A doubt is a count that has been written, and that no reading has shown yet. Only a reading begun after until can disprove it.
type doubt struct {
	count int
	until time.Time
}

// An Ask is the workers that a pool would have with no budget.
type Ask struct {
	// Current is the count that the pool's decision rests on.
	Current int
	// Floor comes before any pool's Need, and Need before any pool's Want.
	Floor, Need, Want int
	// Stuck says that the target will not lower the count just now.
	Stuck bool
}

// A Grant is the most workers that a pool may have for now.
type Grant struct {
	Workers int
	// Reason names the budget that holds the pool back, if one does.
	Reason string
}

// NewAccount returns nil for a pool that is in no budget. The Account counts once it has been passed to Configure.
func (l *Ledger) NewAccount(pool config.Pool) *Account {
	if l == nil || len(pool.Budgets) == 0 {
		return nil
	}
	a := &Account{ledger: l, pool: pool.Name, workersID: cmp.Or(pool.TargetID(), pool.Name), priority: pool.Priority, units: pool.Budgets, most: pool.Max}
	for _, schedule := range pool.Schedule {
		if schedule.Max != nil {
			a.most = max(a.most, *schedule.Max)
		}
	}
	return a
}

// held is the most workers that the pool may turn out to have.
func (a *Account) held() int {
	held := max(a.count, a.promised)
	if a.reading != read {
		held = max(held, a.most)
	}
	for _, d := range a.doubts {
		held = max(held, d.count)
	}
	return held
}

// frozenBudget returns a budget in which the pool may not grow until another pool's count is known, or -1.
func (a *Account) frozenBudget() int {
	for _, u := range a.uses {
		if a.ledger.frozen[u.budget] {
			return u.budget
		}
	}
	return -1
}

func (a *Account) claim() claim {
	c := claim{priority: a.priority, uses: a.uses, held: a.held()}
	if c.floor, c.need, c.want = c.held, c.held, c.held; a.asking {
		c.floor, c.need, c.want = a.ask.Floor, a.ask.Need, a.ask.Want
	}
	if a.frozenBudget() >= 0 {
		// No pool can take more, so none gives anything up for another, or for a count that is only assumed.
		c.floor, c.need, c.want = min(c.floor, a.count), min(c.need, a.count), min(c.want, a.count)
	}
	return c
}

// lock locks the Ledger. Unlocking notes whether the balance is now out of date.
func (a *Account) lock() (unlock func()) {
	a.ledger.mu.Lock()
	before, held := a.knowledge, a.held()
	return func() {
		if a.held() != held || a.reading != before.reading || a.count != before.count || a.asking != before.asking || a.ask != before.ask {
			a.ledger.balanced = false
		}
		a.ledger.mu.Unlock()
	}
}

// Known reports whether the Ledger has the pool's count.
func (a *Account) Known() bool {
	defer a.lock()()
	return a.reading == read
}

// Read takes the count from a reading of the target, and when that reading began.
func (a *Account) Read(count int, began time.Time) {
	defer a.lock()()
	if began.Before(a.ledger.forgottenAt) {
		return
	}
	a.reading, a.count = read, count
	a.doubts = slices.DeleteFunc(a.doubts, func(d doubt) bool { return count >= d.count || !began.Before(d.until) })
}

// ReadFailed says that the target cannot be read. The pool keeps what it holds.
func (a *Account) ReadFailed() {
	defer a.lock()()
	a.reading, a.ask, a.asking = max(a.reading, neverRead), Ask{}, false
}

// Claim returns what the pool may have, and sets aside as much of that as it asks for until Release.
func (a *Account) Claim(ask Ask) Grant {
	defer a.lock()()
	if a.reading == read && (!a.asking || a.ask != ask) {
		a.ask, a.asking, a.ledger.balanced = ask, true, false
	}
	grant := a.grant(ask)
	a.promised = min(grant.Workers, ask.Want)
	return grant
}

// Peek returns what a pool that will not write could have without taking from another.
func (a *Account) Peek(ask Ask) Grant {
	defer a.lock()()
	if a.asking {
		a.ask, a.asking, a.ledger.balanced = Ask{}, false, false
	}
	return a.grant(ask)
}

func (a *Account) grant(ask Ask) Grant {
	l := a.ledger
	if len(a.uses) == 0 || a.reading != read {
		return Grant{ask.Current, "its budgets (until its target has been read again)"}
	}
	l.rebalance()
	share := l.shares[a.index]
	if share >= l.claims[a.index].want {
		share += room(a.uses, l.spare)
	}
	// A share can be taken up only as far as other pools have let go of it.
	tightest := slices.MinFunc(a.uses, func(x, y use) int { return l.spare[x.budget]/x.units - l.spare[y.budget]/y.units })
	held, workers, limit, why := a.held(), share, tightest.budget, ""
	for _, u := range a.uses {
		if fit := max(a.count, (l.free[u.budget]+u.units*held)/u.units); fit < workers {
			workers, limit, why = fit, u.budget, " (until other pools give up workers)"
		}
	}
	if budget := a.frozenBudget(); budget >= 0 && workers >= a.count {
		workers, limit = a.count, budget
	}
	if workers >= ask.Want {
		return Grant{Workers: workers}
	}
	if pool := l.unknown[limit]; pool != "" {
		why = " (until the count of pool " + pool + " is known)"
	} else if l.unlisted[limit] {
		why = " (until discovery has listed the pools that share it)"
	}
	return Grant{workers, "budget " + l.names[limit] + why}
}

// Wrote says that a write of this count has ended. Refused means that the target answered no, so that the next reading tells all.
func (a *Account) Wrote(count int, refused bool) {
	defer a.lock()()
	if count <= a.count {
		return
	}
	d := doubt{count, time.Now()}
	if !refused {
		d.until = d.until.Add(doubtFor)
	}
	a.doubts = append(slices.DeleteFunc(a.doubts, func(old doubt) bool { return old.count <= count && !old.until.After(d.until) }), d)
}

// Release ends a poll, and frees what Claim set aside but was not written.
func (a *Account) Release() {
	defer a.lock()()
	a.promised = 0
}

// MostPinnable returns the highest count that fits beside the other pools' floors, and the budget that allows no more.
// It returns no name if no budget limits the pool.
func (a *Account) MostPinnable() (workers int, budget string) {
	defer a.lock()()
	l := a.ledger
	l.rebalance()
	left := slices.Clone(l.limits)
	for i, c := range l.claims {
		if i < len(l.accounts) && l.accounts[i].asking {
			c.floor = l.accounts[i].ask.Floor
		}
		for _, u := range c.uses {
			if i != a.index {
				left[u.budget] -= u.units * c.floor
			}
		}
	}
	for _, u := range a.uses {
		if fit := max(a.count, left[u.budget]/u.units); budget == "" || fit < workers {
			workers, budget = fit, l.names[u.budget]
		}
	}
	return workers, budget
}
