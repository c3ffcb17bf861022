package budget

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// randomClaims makes a few budgets, and pools that are in one or more of them.
func randomClaims(r *rand.Rand) (limits []int, claims []claim) {
	for range 1 + r.IntN(3) {
		limits = append(limits, 1+r.IntN(150))
	}
	mostUnits := 1 + r.IntN(5)
	for range 1 + r.IntN(12) {
		c := claim{priority: r.IntN(3) - 1, held: r.IntN(12), floor: r.IntN(4) * r.IntN(2)}
		c.need = c.floor + r.IntN(25)
		c.want = c.need + r.IntN(8)*r.IntN(2)
		for _, budget := range r.Perm(len(limits))[:1+r.IntN(len(limits))] {
			c.uses = append(c.uses, use{budget, 1 + r.IntN(mostUnits)})
		}
		claims = append(claims, c)
	}
	return limits, claims
}

func forEachCase(t *testing.T, check func(limits []int, claims []claim, shares []int) error) {
	t.Helper()
	for seed := range uint64(5000) {
		limits, claims := randomClaims(rand.New(rand.NewPCG(seed, 0)))
		shares, _ := divide(limits, claims)
		if err := check(limits, claims, shares); err != nil {
			t.Fatalf("seed %d: %v\nlimits %v\nclaims %+v\nshares %v", seed, err, limits, claims, shares)
		}
	}
}

// leftAfter is the units left if each claim has so many workers.
func leftAfter(limits []int, claims []claim, workers func(i int) int) []int {
	left := slices.Clone(limits)
	for i, c := range claims {
		for _, u := range c.uses {
			left[u.budget] -= u.units * workers(i)
		}
	}
	return left
}

func TestSharesAreNeverOver(t *testing.T) {
	forEachCase(t, func(limits []int, claims []claim, shares []int) error {
		kept := leftAfter(limits, claims, func(i int) int { return min(claims[i].floor, claims[i].held) })
		for budget, left := range leftAfter(limits, claims, func(i int) int { return shares[i] }) {
			if left < min(0, kept[budget]) {
				return fmt.Errorf("budget %d is over by %d", budget, -left)
			}
		}
		return nil
	})
}

func TestNoPoolIsUnderItsFloor(t *testing.T) {
	forEachCase(t, func(limits []int, claims []claim, shares []int) error {
		floorsFit := slices.Min(leftAfter(limits, claims, func(i int) int { return claims[i].floor })) >= 0
		for i, c := range claims {
			if shares[i] < min(c.floor, c.held) || floorsFit && shares[i] < c.floor || shares[i] > c.want {
				return fmt.Errorf("claim %d", i)
			}
		}
		return nil
	})
}

func TestNothingIsUnusedWhileAPoolWantsIt(t *testing.T) {
	forEachCase(t, func(limits []int, claims []claim, shares []int) error {
		left := leftAfter(limits, claims, func(i int) int { return shares[i] })
		for i, c := range claims {
			if shares[i] < c.want && room(c.uses, left) > 0 {
				return fmt.Errorf("claim %d could have more of %v", i, left)
			}
		}
		return nil
	})
}

func TestHigherPriorityGoesFirst(t *testing.T) {
	forEachCase(t, func(limits []int, claims []claim, shares []int) error {
		for i, c := range claims {
			// Even with lower priorities down to their floors, and all the rest down to their needs, there is no room.
			left := leftAfter(limits, claims, func(j int) int {
				if claims[j].priority < c.priority {
					return min(shares[j], claims[j].floor)
				}
				return min(shares[j], claims[j].need)
			})
			if shares[i] < c.need && room(c.uses, left) > 0 {
				return fmt.Errorf("claim %d is short", i)
			}
		}
		return nil
	})
}

func TestEqualsShareEvenly(t *testing.T) {
	forEachCase(t, func(limits []int, claims []claim, shares []int) error {
		for i, a := range claims {
			for j, b := range claims {
				alike := slices.Equal(a.uses, b.uses) && a.priority == b.priority
				if alike && shares[i] < a.need && shares[j] > max(b.floor, shares[i]+1) {
					return fmt.Errorf("claim %d has less than %d", i, j)
				}
			}
		}
		return nil
	})
}

func TestSharesDoNotFlap(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	forEachCase(t, func(limits []int, claims []claim, shares []int) error {
		// The pools reach their shares one at a time, in any order.
		claims = slices.Clone(claims)
		for _, i := range r.Perm(len(claims)) {
			claims[i].held = shares[i]
			if again, _ := divide(limits, claims); !slices.Equal(again, shares) {
				return fmt.Errorf("once claim %d has its share, the shares are %v", i, again)
			}
		}
		return nil
	})
}

func TestWorkedShares(t *testing.T) {
	wanting := func(units, held, want int) claim {
		return claim{uses: []use{{0, units}}, held: held, need: want, want: want}
	}
	alsoInAmple := claim{uses: []use{{0, 1}, {1, 50}}, need: 20, want: 20}
	for name, c := range map[string]struct {
		limits []int
		claims []claim
		want   []int
	}{
		"equals share units, not workers":      {[]int{40}, []claim{wanting(1, 0, 99), wanting(4, 0, 99)}, []int{20, 5}},
		"a small need leaves the rest":         {[]int{40}, []claim{wanting(1, 0, 4), wanting(1, 0, 99), wanting(1, 0, 99)}, []int{4, 18, 18}},
		"the odd worker stays where it is":     {[]int{7}, []claim{wanting(1, 3, 9), wanting(1, 4, 9)}, []int{3, 4}},
		"a budget with room sways nothing":     {[]int{20, 1000}, []claim{wanting(1, 0, 20), alsoInAmple}, []int{10, 10}},
		"the largest figures do not overflow":  {[]int{1e9}, []claim{wanting(1e6, 0, 1e9), wanting(1, 0, 1e9)}, []int{500, 5e8}},
		"idle workers yield to a lower's need": {[]int{10}, []claim{{priority: 9, uses: []use{{0, 1}}, held: 10, need: 2, want: 10}, wanting(1, 0, 5)}, []int{5, 5}},
	} {
		if got, _ := divide(c.limits, c.claims); !slices.Equal(got, c.want) {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}
