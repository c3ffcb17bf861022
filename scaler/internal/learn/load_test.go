package learn

import (
	"slices"
	"testing"
)

func TestLoadIsTheSameAtAnyPollInterval(t *testing.T) {
	for _, interval := range []float64{0.1, 2, 120} {
		var l Load
		for range int(240 / interval) {
			l.Add(interval, 64, 16*interval, 30)
			l.Add(0, 64, 0, 30)
		}
		// 64 slots finish 8 a second and 16 more pile up: 24 a second, of 8 seconds each.
		near(t, "the load", l.Slots(8), 192, 1e-6)
	}
}

func TestLoadIsNotFooledByAGlimpse(t *testing.T) {
	var l Load
	l.Add(0.001, 10, 3, 30)
	near(t, "growth from three messages in a millisecond", l.GrowthPerSecond(), 0.4, 0.01)
}

func TestLoadAndPeakFadeToZero(t *testing.T) {
	l, p := Load{Busy: 100, Growth: 5, Weight: 1}, Peak(100)
	for range 1000 {
		l.Add(2, 0, 0, 30)
		p.Add(2, 0, 30)
	}
	if l.Slots(8) != 0 || p != 0 {
		t.Errorf("%+v, peak %g", l, p)
	}
}

func TestCohorts(t *testing.T) {
	var c Cohorts
	for _, step := range []struct {
		name                    string
		since, started, waiting float64
		want                    Cohorts
	}{
		{"arrivals", 0, 0, 100, Cohorts{{0, 100}}},
		{"soon after join them", 2, 10, 120, Cohorts{{0, 120}}},
		{"later ones do not", 10, 20, 150, Cohorts{{0, 100}, {10, 150}}},
		{"the oldest start first", 12, 60, 90, Cohorts{{0, 40}, {10, 90}}},
		{"an unexplained fall leaves the oldest", 14, 0, 30, Cohorts{{0, 30}}},
		{"a queue that turns over stays young", 20, 30, 30, Cohorts{{20, 30}}},
		{"empty", 22, 0, 0, Cohorts{}},
	} {
		if c.Advance(step.since, step.started, step.waiting, 5); !slices.Equal(c, step.want) {
			t.Fatalf("%s: %v, want %v", step.name, c, step.want)
		}
	}
	for i := 1.0; i <= 1000; i++ {
		c.Advance(100*i, 0, i, 5)
	}
	if len(c) > mostCohorts || c[0].Since != 100 || c[len(c)-1].Through != 1000 {
		t.Errorf("after a long stall: %v", c)
	}
}

func TestSlots(t *testing.T) {
	var s Slots
	check := func(what string, each float64, full bool) {
		t.Helper()
		if s.Each != each || s.Full != full {
			t.Fatalf("%s: %+v", what, s)
		}
	}
	s.See(2, 40, 4, 4, 8)
	s.See(2, 12, 4, 4, 8)
	check("with no queue, the most seen", 10, false)
	s.See(2, 100, 4, 10, 8)
	check("starting workers may hold some", 10, false)
	s.SeeFull(64, 4)
	check("with a queue", 16, true)
	s.See(2, 64, 1, 1, 8)
	s.SeeFull(64, 1)
	if s.Each > 18 {
		t.Errorf("the messages of stopped workers were counted: %+v", s)
	}
}

func TestOverrun(t *testing.T) {
	for name, c := range map[string]struct {
		// growth is at polls two seconds apart, between which the pool could finish 100 more.
		growth []float64
		want   float64
	}{
		"one batch":    {[]float64{0, 5000, 3}, 0},
		"two batches":  {[]float64{5000, -10, 5000}, 0},
		"a flood":      {[]float64{300, 300, 300, 300}, 6},
		"stale counts": {[]float64{900, 0, 0, 900, 0, 0, 900}, 12},
		"over":         {[]float64{300, 300, 300, 0}, 0},
	} {
		var o Overrun
		for i, growth := range c.growth {
			o.Observe(float64(2*i), growth, 100)
		}
		if o.Seconds != c.want {
			t.Errorf("%s: %gs, want %gs", name, o.Seconds, c.want)
		}
	}
}
