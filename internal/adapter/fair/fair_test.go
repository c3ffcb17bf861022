package fair

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// The daemon's defaults.
const interval, timeout = 2 * time.Second, 4 * time.Second

const forever = time.Hour

// A fleet is pools that poll one server through a Gate, in virtual time.
type fleet struct {
	t     *testing.T
	gate  Gate
	loops sync.WaitGroup
	ctx   context.Context

	mu                 sync.Mutex
	open, peak, cutOff int
}

type pool struct {
	latency atomic.Int64

	// The fleet's lock guards the rest.
	answers, failures int
	longest           time.Duration
	err               error
}

func simulate(t *testing.T, run func(*fleet)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		f := &fleet{t: t, ctx: ctx}
		defer f.loops.Wait()
		defer cancel()
		run(f)
		if peak := locked(f, &f.peak); peak > MaxConns {
			t.Errorf("%d connections were in use at once", peak)
		}
	})
}

func locked[T any](f *fleet, value *T) T {
	f.mu.Lock()
	defer f.mu.Unlock()
	return *value
}

func (f *fleet) sleep(ctx context.Context, length time.Duration) error {
	// In virtual time, timers that are already due can crash the race detector.
	if length <= 0 {
		return nil
	}
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f *fleet) call(call Call, latency func() time.Duration) error {
	ctx, cancel := context.WithTimeout(f.ctx, timeout)
	defer cancel()
	return f.gate.Do(ctx, call, func(ctx context.Context) error {
		f.mu.Lock()
		f.open++
		f.peak = max(f.peak, f.open)
		f.mu.Unlock()
		err := f.sleep(ctx, latency())
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.open--; errors.Is(context.Cause(ctx), ErrTakenBack) {
			f.cutOff++
		}
		return err
	})
}

// start adds pools whose first polls are spread over so long, in slots of 100 ms as the daemon's are.
func (f *fleet) start(n int, kind Kind, latency, spread time.Duration) []*pool {
	pools := make([]*pool, n)
	for i := range pools {
		p := &pool{}
		pools[i] = p
		p.latency.Store(int64(latency))
		due := time.Now().Add((spread * time.Duration(i) / time.Duration(n)).Truncate(100 * time.Millisecond))
		f.loops.Go(func() {
			for f.sleep(f.ctx, time.Until(due)) == nil && f.ctx.Err() == nil {
				began := time.Now()
				due = due.Add(began.Sub(due).Truncate(interval) + interval)
				err := f.call(Call{fmt.Sprintf("%p", p), kind}, func() time.Duration { return time.Duration(p.latency.Load()) })
				f.mu.Lock()
				if p.longest, p.err = max(p.longest, time.Since(began)), err; err == nil {
					p.answers++
				} else {
					p.failures++
				}
				f.mu.Unlock()
			}
		})
	}
	return pools
}

func setLatency(pools []*pool, latency time.Duration) {
	for _, p := range pools {
		p.latency.Store(int64(latency))
	}
}

func (f *fleet) answers(pools []*pool) (total int) {
	for _, p := range pools {
		total += locked(f, &p.answers)
	}
	return total
}

func (f *fleet) expectServed(pools []*pool, within time.Duration) {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	for i, p := range pools {
		if p.answers == 0 || p.failures > 0 || p.longest > within {
			f.t.Fatalf("pool %d had %d answers and %d failures, and waited up to %s", i, p.answers, p.failures, p.longest)
		}
	}
}

func TestHealthyPoolsUseOneLaneAndAreNeverCutOff(t *testing.T) {
	for _, latency := range []time.Duration{time.Millisecond, 10 * time.Millisecond} {
		simulate(t, func(f *fleet) {
			pools := f.start(1000, Read, latency, interval)
			time.Sleep(10 * time.Second)
			f.expectServed(pools, 100*time.Millisecond)
			if peak, cutOff := locked(f, &f.peak), locked(f, &f.cutOff); peak != LaneConns || cutOff != 0 {
				t.Errorf("%d connections, %d calls cut off", peak, cutOff)
			}
		})
	}
}

func TestNeighboursThatBeginToHangTogether(t *testing.T) {
	for name, c := range map[string]struct{ usual, then, within time.Duration }{
		"on a near server":     {time.Millisecond, forever, 200 * time.Millisecond},
		"on a far server":      {20 * time.Millisecond, forever, time.Second},
		"or to answer in 3 s":  {time.Millisecond, 3 * time.Second, 200 * time.Millisecond},
		"or to take up 300 ms": {time.Millisecond, 300 * time.Millisecond, 3 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(f *fleet) {
				neighbours, healthy := f.start(200, Read, c.usual, interval), f.start(20, Read, c.usual, interval)
				time.Sleep(5 * time.Second)
				setLatency(neighbours, c.then)
				time.Sleep(time.Minute)
				f.expectServed(healthy, c.within)
			})
		})
	}
}

func TestNeighboursThatHangFromTheStart(t *testing.T) {
	simulate(t, func(f *fleet) {
		known := f.start(1, Read, time.Millisecond, 0)
		time.Sleep(interval - time.Millisecond)
		f.start(200, Read, forever, 0)
		time.Sleep(time.Microsecond)
		last := f.start(1, Read, time.Millisecond, 0)
		time.Sleep(time.Minute)
		f.expectServed(known, 2*quickPatience)
		f.expectServed(last, time.Second)
	})
}

func TestAFirstAnswerThatIsSlowDoesNotSetThePace(t *testing.T) {
	simulate(t, func(f *fleet) {
		healthy := f.start(1, Read, 600*time.Millisecond, 0)
		time.Sleep(time.Second)
		setLatency(healthy, 20*time.Millisecond)
		f.start(200, Read, forever, interval)
		time.Sleep(time.Minute)
		f.expectServed(healthy, time.Second)
	})
}

func TestASlowPoolIsServedAmongHangingOnes(t *testing.T) {
	simulate(t, func(f *fleet) {
		neighbours, slow := f.start(200, Read, time.Millisecond, interval), f.start(1, Read, time.Second, 0)
		time.Sleep(5 * time.Second)
		setLatency(neighbours, forever)
		time.Sleep(time.Minute)
		f.expectServed(slow, interval)
	})
}

func TestHangingPoolsRecover(t *testing.T) {
	for healed, within := range map[int]time.Duration{200: timeout, 10: 25 * time.Second} {
		simulate(t, func(f *fleet) {
			pools := f.start(200, Read, forever, interval)
			time.Sleep(3 * time.Minute)
			pools = pools[:healed]
			setLatency(pools, time.Millisecond)
			time.Sleep(within)
			for i, p := range pools {
				if locked(f, &p.answers) == 0 {
					t.Fatalf("of %d that healed, pool %d has no answer after %s: %v", healed, i, within, locked(f, &p.err))
				}
			}
		})
	}
}

func TestOneMissDoesNotPutAPoolBehindThoseThatHang(t *testing.T) {
	simulate(t, func(f *fleet) {
		f.start(200, Read, forever, interval)
		unlucky := f.start(1, Read, time.Millisecond, 0)
		time.Sleep(3*time.Minute - time.Second)
		setLatency(unlucky, forever)
		time.Sleep(interval)
		setLatency(unlucky, time.Millisecond)
		time.Sleep(timeout)
		if p := unlucky[0]; locked(f, &p.failures) != 1 || locked(f, &p.err) != nil {
			t.Errorf("%d failures, and then %v", locked(f, &p.failures), locked(f, &p.err))
		}
	})
}

func TestAServerThatIsSlowForEveryoneIsStillServed(t *testing.T) {
	for _, latency := range []time.Duration{time.Second, 2 * time.Second, 3 * time.Second} {
		for _, n := range []int{8, 30, 100} {
			simulate(t, func(f *fleet) {
				pools := f.start(n, Read, time.Millisecond, interval)
				time.Sleep(5 * time.Second)
				setLatency(pools, latency)
				time.Sleep(20 * time.Second)
				before, cutOff := f.answers(pools), locked(f, &f.cutOff)
				counts := make([]int, n)
				for i := range pools {
					counts[i] = f.answers(pools[i : i+1])
				}
				const span = 2 * time.Minute
				time.Sleep(span)
				possible := min(LaneConns*int(span/latency), n*int(span/interval))
				if got, cut := f.answers(pools)-before, locked(f, &f.cutOff)-cutOff; got < possible*9/10 || cut > got/5 {
					t.Errorf("%d pools at %s: %d answers of %d, and %d calls cut off", n, latency, got, possible, cut)
				}
				for i := range pools {
					if f.answers(pools[i:i+1]) == counts[i] {
						t.Fatalf("%d pools at %s: pool %d was never served", n, latency, i)
					}
				}
			})
		}
	}
}

// Most answers take 5 ms, but one in five takes 400 ms, so the server cannot quite keep up.
func TestAnErraticServerIsNotGivenWorkInVain(t *testing.T) {
	simulate(t, func(f *fleet) {
		var sent atomic.Int64
		latency := func() time.Duration {
			if sent.Add(1)%5 == 0 {
				return 400 * time.Millisecond
			}
			return 5 * time.Millisecond
		}
		for range 30 {
			for i := range 200 {
				f.loops.Go(func() { _ = f.call(Call{fmt.Sprint(i), Read}, latency) })
			}
			time.Sleep(interval)
		}
		if cutOff := locked(f, &f.cutOff); cutOff > int(sent.Load())/50 {
			t.Errorf("%d of %d calls were cut off", cutOff, sent.Load())
		}
	})
}

func TestABriefStallFailsNoPoll(t *testing.T) {
	simulate(t, func(f *fleet) {
		pools := f.start(1000, Read, time.Millisecond, interval)
		time.Sleep(5 * time.Second)
		setLatency(pools, time.Second)
		time.Sleep(time.Second)
		setLatency(pools, time.Millisecond)
		time.Sleep(10 * time.Second)
		f.expectServed(pools, timeout)
	})
}

func TestWritesAndOptionalCallsLeaveRoomForReads(t *testing.T) {
	for _, kind := range []Kind{Write, Optional} {
		simulate(t, func(f *fleet) {
			f.start(200, kind, forever, interval)
			healthy := f.start(10, Read, time.Millisecond, interval)
			time.Sleep(time.Minute)
			f.expectServed(healthy, 10*time.Millisecond)
		})
	}
}

func TestAWriteIsCutOffLateAndNeverRepeated(t *testing.T) {
	simulate(t, func(f *fleet) {
		f.start(10, Read, time.Millisecond, interval)
		f.start(200, Read, forever, interval)
		time.Sleep(time.Second)
		for latency, want := range map[time.Duration]error{writePatience - time.Millisecond: nil, forever: ErrTakenBack} {
			f.start(400, Read, forever, interval)
			sent := 0
			err := f.call(Call{latency.String(), Write}, func() time.Duration { sent++; return latency })
			if !errors.Is(err, want) || sent != 1 {
				t.Errorf("a write of %s was sent %d times: %v", latency, sent, err)
			}
		}
	})
}

func TestAHandshakeIsNotCutOff(t *testing.T) {
	simulate(t, func(f *fleet) {
		f.start(400, Read, forever, interval)
		time.Sleep(200 * time.Millisecond)
		tries := 0
		err := f.gate.Do(f.ctx, Call{"far", Read}, func(ctx context.Context) error {
			tries++
			Connecting(ctx)
			_ = f.sleep(ctx, time.Second)
			Connected(ctx)
			return f.sleep(ctx, time.Millisecond)
		})
		if err != nil || tries != 1 {
			t.Errorf("%d tries: %v", tries, err)
		}
	})
}

func TestARefusalSaysWhyAndComesBeforeTheDeadline(t *testing.T) {
	simulate(t, func(f *fleet) {
		pools := f.start(200, Read, forever, interval)
		time.Sleep(time.Minute)
		refused := 0
		for _, p := range pools {
			err := locked(f, &p.err)
			if !errors.Is(err, context.DeadlineExceeded) {
				t.Fatalf("got %v", err)
			}
			if errors.Is(err, ErrBusy) && strings.Contains(err.Error(), "the last call was not answered") {
				refused++
			}
		}
		if refused < 100 {
			t.Errorf("only %d pools say that they are waiting their turn", refused)
		}
	})
}

func TestUnusedKeysAreForgotten(t *testing.T) {
	simulate(t, func(f *fleet) {
		for i := range 100 {
			_ = f.call(Call{fmt.Sprint(i), Read}, func() time.Duration { return 0 })
			time.Sleep(forgetAfter / 2)
		}
		if n := len(f.gate.records); n > 6 {
			t.Errorf("%d keys are remembered", n)
		}
	})
}

func BenchmarkDo(b *testing.B) {
	var gate Gate
	keys := make([]string, 1000)
	for i := range keys {
		keys[i] = fmt.Sprintf("/v1/job/worker-%d/scale", i)
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		_ = gate.Do(b.Context(), Call{keys[i%len(keys)], Read}, func(context.Context) error { return nil })
	}
}

func TestReservedConnectionsComeOutOfTheSlowLane(t *testing.T) {
	simulate(t, func(f *fleet) {
		var releases []func()
		for release, ok := f.gate.reserve(); ok; release, ok = f.gate.reserve() {
			releases = append(releases, release)
		}
		if len(releases) != maxReserved {
			t.Fatalf("%d connections could be reserved", len(releases))
		}
		healthy := f.start(1, Read, time.Millisecond, 0)[0]
		time.Sleep(interval)
		f.start(200, Read, forever, interval)
		time.Sleep(time.Minute)
		if peak, failures := locked(f, &f.peak), locked(f, &healthy.failures); peak > MaxConns-maxReserved || failures > 0 {
			t.Errorf("calls used %d connections, and the healthy pool failed %d times", peak, failures)
		}
		releases[0]()
		if _, ok := f.gate.reserve(); !ok {
			t.Error("a released connection cannot be reserved again")
		}
	})
}
