// Package budget shares out limited units, such as a database's connections, among the pools that use them.
package budget

import (
	"cmp"
	"math"
	"slices"
)

// A use is the units of one budget that each of a pool's workers takes.
type use struct{ budget, units int }

// A claim is one pool's call on its budgets, in workers.
type claim struct {
	priority int
	uses     []use
	held     int
	// floor comes before any pool's need, and need before any pool's want. Each is at least the one before.
	floor, need, want int
}

// divide returns each claim's share, in workers, and the units that are left of each budget.
// Those are negative only where the workers that are already held under floors exceed the budget.
func divide(limits []int, claims []claim) (shares, left []int) {
	d := division{claims: claims, shares: make([]int, len(claims)), weights: make([]int, len(claims)), left: slices.Clone(limits), cost: make([]int, len(limits))}
	wanted := make([]int, len(limits))
	for _, c := range claims {
		for _, u := range c.uses {
			wanted[u.budget] += u.units * c.want
		}
	}
	scale := slices.Max(limits)
	contending := make([]int, 0, len(claims))
	for i, c := range claims {
		for _, u := range c.uses {
			if wanted[u.budget] > limits[u.budget] {
				d.weights[i] = max(d.weights[i], u.units*scale/limits[u.budget])
			}
		}
		if d.weights[i] == 0 {
			d.raise(i, c.want)
		} else {
			d.raise(i, min(c.floor, c.held))
			contending = append(contending, i)
		}
	}
	slices.SortStableFunc(contending, func(a, b int) int { return cmp.Compare(claims[b].priority, claims[a].priority) })
	d.serve(contending, func(c *claim) int { return c.floor })
	d.serve(contending, func(c *claim) int { return c.need })
	d.serve(contending, func(c *claim) int { return c.want })
	return d.shares, d.left
}

type division struct {
	claims []claim
	shares []int
	// A worker's weight is the largest part that it takes of any budget that is short. Equals get even shares by weight.
	weights []int
	left    []int

	// cost and short are scratch space.
	cost  []int
	short []goal
}

// A goal is the workers that a claim is to be raised towards.
type goal struct{ claim, workers int }

func (d *division) raise(i, workers int) {
	for _, u := range d.claims[i].uses {
		d.left[u.budget] -= u.units * (workers - d.shares[i])
	}
	d.shares[i] = workers
}

// room is how many more of a claim's workers fit in what is left.
func room(uses []use, left []int) int {
	workers := math.MaxInt
	for _, u := range uses {
		workers = min(workers, max(0, left[u.budget])/u.units)
	}
	return workers
}

// serve raises the claims, which are sorted by priority, one priority at a time.
func (d *division) serve(sorted []int, workers func(*claim) int) {
	for len(sorted) > 0 {
		priority := d.claims[sorted[0]].priority
		for d.short = d.short[:0]; len(sorted) > 0 && d.claims[sorted[0]].priority == priority; sorted = sorted[1:] {
			d.short = append(d.short, goal{sorted[0], workers(&d.claims[sorted[0]])})
		}
		d.shareEvenly(d.short)
	}
}

// shareEvenly gives the same result as handing out workers one by one, each to the pool with the least weight so far.
func (d *division) shareEvenly(goals []goal) {
	for {
		open, top := goals[:0], 0
		for _, g := range goals {
			// No goal is beyond what is left, which also keeps the sums from overflowing.
			if g.workers = min(g.workers, d.shares[g.claim]+room(d.claims[g.claim].uses, d.left)); g.workers > d.shares[g.claim] {
				open, top = append(open, g), max(top, g.workers*d.weights[g.claim])
			}
		}
		if goals = open; len(goals) == 0 {
			return
		}
		level := d.highestLevel(goals, top)
		for _, g := range goals {
			d.raise(g.claim, d.sharesAt(g, level))
		}
		// What is left is too little for one more each. It goes first to pools that already run that worker, so that equals never swap.
		for _, running := range []bool{true, false} {
			for _, g := range goals {
				c, next := &d.claims[g.claim], d.sharesAt(g, level+1)
				if next > d.shares[g.claim] && (c.held >= next) == running && room(c.uses, d.left) > 0 {
					d.raise(g.claim, next)
				}
			}
		}
	}
}

// sharesAt is a claim's workers once it has been raised to a level of weight.
func (d *division) sharesAt(g goal, level int) int {
	weight := d.weights[g.claim]
	return max(d.shares[g.claim], min(g.workers, (level+weight-1)/weight))
}

// highestLevel finds the highest level, up to top, to which all can be raised together.
func (d *division) highestLevel(goals []goal, top int) int {
	low := 0
	for low < top {
		if middle := (low + top + 1) / 2; d.fits(goals, middle) {
			low = middle
		} else {
			top = middle - 1
		}
	}
	return low
}

func (d *division) fits(goals []goal, level int) bool {
	clear(d.cost)
	for _, g := range goals {
		more := d.sharesAt(g, level) - d.shares[g.claim]
		for _, u := range d.claims[g.claim].uses {
			if d.cost[u.budget] += u.units * more; d.cost[u.budget] > d.left[u.budget] {
				return false
			}
		}
	}
	return true
}
