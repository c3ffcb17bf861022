package learn

import (
	"math"
	"testing"
)

func near(t *testing.T, what string, got, want, share float64) {
	t.Helper()
	if !(math.Abs(got-want) <= share*math.Abs(want)) {
		t.Errorf("%s is %g, want %g within %g%%", what, got, want, 100*share)
	}
}

func TestMeterSetsLateTotalsAgainstTheWorkOfTheirTime(t *testing.T) {
	// Ten slots work for ten minutes and a hundred after that, on jobs of five seconds.
	work := func(at float64) float64 { return 10*at + 90*max(0, at-600) }
	for _, interval := range []float64{0.1, 2, 30} {
		var m Meter
		spans := 0
		for i := 0.0; i*interval < 1500; i++ {
			now := i * interval
			published := max(0, 60*math.Floor((now-180)/60))
			m.Advance(now, now-published, (work(now)-work(now-interval))/interval, false)
			if span, ok := m.Read(published, int64(work(published)/5)); ok {
				spans++
				// Only the spans beside the step are blurred.
				if published < 590 || published > 670 {
					near(t, "the service time", span.Work/span.Completed, 5, 0.001)
				}
			}
			if len(m.Trail) > 2*trailPoints {
				t.Fatalf("the trail has %d points", len(m.Trail))
			}
		}
		if spans != 21 {
			t.Errorf("%d spans at a poll every %gs", spans, interval)
		}
	}
}

func TestMeterSpans(t *testing.T) {
	var m Meter
	for _, c := range []struct {
		name      string
		at        float64
		completed int64
		want      Span
	}{
		{"the first total is only an origin", 0, 1000, Span{}},
		{"a rise", 2, 1010, Span{2, 8, 10, 1}},
		{"a stale total ends no span", 4, 1010, Span{}},
		{"so its time goes to the next", 6, 1030, Span{4, 16, 20, 1}},
		{"nor does a repeat at the same instant", 6.001, 1031, Span{}},
		{"a reset", 8, 3, Span{}},
		{"counts from its new origin", 10, 13, Span{2, 8, 10, 1}},
		{"a long silence is real", 40, 13, Span{30, 120, 0, 1}},
	} {
		m.Advance(c.at, 0, 4, true)
		if got, _ := m.Read(c.at, c.completed); math.Abs(got.Seconds-c.want.Seconds)+math.Abs(got.Work-c.want.Work)+math.Abs(got.Completed-c.want.Completed) > 1e-9 {
			t.Errorf("%s: %+v, want %+v", c.name, got, c.want)
		}
	}
}

func TestMeterIgnoresTotalsFromBeforeItWatched(t *testing.T) {
	var m Meter
	for now := 1000.0; now < 1100; now += 10 {
		m.Advance(now, 180, 4, false)
		if span, ok := m.Read(now-180, int64(now)); ok {
			t.Fatalf("made up %+v", span)
		}
	}
}
