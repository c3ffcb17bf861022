package learn

import "testing"

// A bench shows a Bottleneck one sample at a time, from a pool that is behind.
type bench struct {
	Bottleneck
	capped bool
}

func (b *bench) show(workers, throughput float64) {
	b.Add(Span{Seconds: 100, Started: 100 * workers, Holders: 100 * workers, Completed: 100 * throughput, Backlogged: 100}, Conditions{
		Settings: Settings{Concurrency: 1, Min: 1, Max: 100, Planned: b.capped}, Interval: 2, Slots: 1, Ready: workers, Behind: true, Losing: true,
	})
}

// obey runs as many workers as the ceiling allows, each of which does 2 a second up to a shared limit.
func (b *bench) obey(limit float64) float64 {
	workers := b.Ceiling.Cap()
	b.show(workers, min(2*workers, limit))
	return workers
}

func TestBottleneckIsToldFromItsLookalikes(t *testing.T) {
	for name, c := range map[string]struct {
		samples []Sample
		want    bool
	}{
		"flat after a jump":            {[]Sample{{4, 8}, {30, 16}, {30, 16}, {30, 16}, {30, 16}}, true},
		"flat along a climb":           {[]Sample{{4, 8}, {8, 16}, {10, 16}, {13, 16}, {16, 16}, {20, 16}, {25, 16}, {30, 16}}, true},
		"a ramp":                       {[]Sample{{4, 8}, {8, 16}, {13, 25}, {20, 41}, {30, 59}, {30, 60}, {30, 60}}, false},
		"longer jobs, then workers":    {[]Sample{{10, 20}, {10, 7}, {20, 13}, {30, 20}, {30, 20}, {30, 20}, {30, 20}}, false},
		"longer jobs, with workers":    {[]Sample{{10, 20}, {15, 10}, {30, 20}, {30, 20}, {30, 20}, {30, 20}}, false},
		"longer jobs, dip unseen":      {[]Sample{{10, 20}, {20, 20}, {30, 30}, {30, 30}, {30, 30}, {30, 30}}, false},
		"one bad sample":               {[]Sample{{10, 20}, {20, 20}, {20, 40}, {20, 40}, {20, 40}}, false},
		"one lucky sample":             {[]Sample{{10, 27}, {10.1, 20}, {10, 20}, {16, 28}, {16, 28}, {16, 28}, {16, 28}}, false},
		"always at the limit, unknown": {[]Sample{{30, 16}, {30, 16}, {30, 16}, {30, 16}, {30, 16}}, false},
	} {
		var b bench
		suspected := false
		for _, s := range c.samples {
			b.show(s.Workers, s.Throughput)
			suspected = suspected || b.Ceiling.State != NoCeiling
		}
		if suspected != c.want || c.want && !b.Ceiling.Sure() {
			t.Errorf("%s: suspected %t, ceiling %+v", name, suspected, b.Ceiling)
		}
	}
}

func suspicious(t *testing.T) *bench {
	t.Helper()
	b := &bench{capped: true}
	b.show(4, 8)
	b.show(30, 16)
	b.show(30, 16)
	if b.Ceiling.State == NoCeiling || b.Ceiling.Sure() || b.Ceiling.Cap() != 20 {
		t.Fatalf("want a trial at 20: %+v", b.Ceiling)
	}
	return b
}

func TestATrialDropsAWrongSuspicion(t *testing.T) {
	b := suspicious(t)
	b.show(20, 16*20/30.0)
	if b.show(20, 16*20/30.0); b.Ceiling.State != NoCeiling {
		t.Errorf("%+v", b.Ceiling)
	}
}

func TestACeilingHoldsThroughItsProbesAndThenLifts(t *testing.T) {
	b := suspicious(t)
	b.obey(16)
	b.obey(16)
	counts := map[float64]int{}
	for range 200 {
		if b.Ceiling.State == NoCeiling || !b.Ceiling.Sure() {
			t.Fatalf("after %v: %+v", counts, b.Ceiling)
		}
		counts[b.obey(16)]++
	}
	if len(counts) != 2 || counts[9] < 140 || counts[12] < 20 {
		t.Errorf("samples at each count: %v, want mostly 9 with probes at 12", counts)
	}
	for i := 0; b.Ceiling.State != NoCeiling; i++ {
		if b.obey(1000); i > longestPause/100+2*liftAfter+1 {
			t.Fatalf("has not lifted: %+v", b.Ceiling)
		}
	}
}

func TestAUsefulCountSetTooLowIsRaised(t *testing.T) {
	b := suspicious(t)
	b.Ceiling.Useful = 5
	for range 8 {
		b.obey(16)
	}
	if b.Ceiling.State == NoCeiling || b.Ceiling.Useful < 7 {
		t.Errorf("%+v", b.Ceiling)
	}
}
