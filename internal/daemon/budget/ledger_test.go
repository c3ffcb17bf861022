package budget

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/scaler"
)

// openLedger has one budget, and pools with no workers that use one unit each.
func openLedger(limit, pools int) (*Ledger, []*Account) {
	l, accounts := &Ledger{}, make([]*Account, pools)
	for i := range accounts {
		accounts[i] = l.NewAccount(config.Pool{Name: fmt.Sprint("p", i), Policy: scaler.Policy{Max: 20}, Priority: i % 3, Budgets: map[string]int{"db": 1}})
		accounts[i].Read(0, time.Now())
	}
	l.Configure(map[string]config.Budget{"db": {Max: limit}}, accounts, nil, false)
	return l, accounts
}

func TestPoolsThatPollAtOnceNeverPassTheBudget(t *testing.T) {
	const limit = 100
	_, accounts := openLedger(limit, 40)
	var (
		total   atomic.Int64
		full    atomic.Bool
		polling sync.WaitGroup
	)
	for i, a := range accounts {
		polling.Go(func() {
			r, count := rand.New(rand.NewPCG(uint64(i), 0)), 0
			for range 300 {
				want := r.IntN(21)
				next := min(want, a.Claim(Ask{Need: want, Want: want}).Workers)
				sum := total.Add(int64(next - count))
				if sum > limit {
					t.Errorf("%d workers in all", sum)
				}
				full.CompareAndSwap(false, sum == limit)
				count = next
				a.Wrote(count, false)
				a.Release()
				a.Read(count, time.Now())
			}
		})
	}
	if polling.Wait(); !full.Load() {
		t.Error("the budget was never used up, so nothing was tested")
	}
}

func TestAReadingFromBeforeATakeoverIsNotBelieved(t *testing.T) {
	l, accounts := openLedger(100, 2)
	began := time.Now().Add(-time.Second)
	l.Forget()
	accounts[0].Read(0, began)
	if got := accounts[0].Claim(Ask{Current: 5, Need: 9, Want: 9}); got.Workers != 5 {
		t.Errorf("a pool whose poll spans the takeover is not kept as it is: %+v", got)
	}
	accounts[1].Read(3, time.Now())
	if got, want := accounts[1].Claim(Ask{Need: 9, Want: 9}), (Grant{3, "budget db (until the count of pool p0 is known)"}); got != want {
		t.Errorf("%+v, want %+v", got, want)
	}
}

// BenchmarkPoll is one poll's share of the work, among 1,000 pools that want more than their budget.
func BenchmarkPoll(b *testing.B) {
	for name, spread := range map[string]int{"steady": 1, "changing": 10} {
		b.Run(name, func(b *testing.B) {
			_, accounts := openLedger(7000, 1000)
			r, counts := rand.New(rand.NewPCG(1, 0)), make([]int, len(accounts))
			poll := func(i int) {
				a, want := accounts[i], 10+r.IntN(spread)
				a.Read(counts[i], time.Now())
				counts[i] = min(want, a.Claim(Ask{Need: want, Want: want}).Workers)
				a.Wrote(counts[i], true)
				a.Release()
			}
			for i := range 3 * len(accounts) {
				poll(i % len(accounts))
			}
			for i := 0; b.Loop(); i++ {
				poll(i % len(accounts))
			}
		})
	}
}
