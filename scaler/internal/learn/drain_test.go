package learn

import "testing"

func TestDrainBoundsTheServiceTimeFromAbove(t *testing.T) {
	// 100 slots finish 50 a second, so a job takes two seconds.
	for _, c := range []struct{ arriving, bound float64 }{{0, 2}, {25, 4}} {
		var d Drain
		for range 60 {
			d.Add(2, 100, 2*(c.arriving-50), true, 60)
		}
		near(t, "the bound", d.Seconds(), c.bound, 0.01)
	}
}

func TestDrainLearnsNothingFromAGrowingQueue(t *testing.T) {
	var d Drain
	for range 60 {
		d.Add(2, 100, 30, true, 60)
	}
	if d.Known() || d.Seconds() > 1 {
		t.Errorf("known: %t, %gs", d.Known(), d.Seconds())
	}
}

func TestDrainDoesNotTakeAPurgeForSpeed(t *testing.T) {
	var d Drain
	for i := range 60 {
		growth := -10.0
		if i == 30 {
			growth = -1e6
		}
		if d.Add(2, 10, growth, true, 60); i > 5 && d.Seconds() < 2 {
			t.Fatalf("%gs after %d polls", d.Seconds(), i)
		}
	}
}

func TestDrainFollowsTheAge(t *testing.T) {
	// 1,000 always wait, and 100 slots start 50 a second, so each waits for 20 seconds.
	follow := func(age func(now float64) float64) *Drain {
		d := &Drain{Falls: Service{Jobs: Jobs{300, 10}}}
		for now := 0.0; now < 300; now += 2 {
			d.Follow(Reading{At: now, Waiting: 1000, Age: new(age(now))}, 200, 0)
		}
		return d
	}
	near(t, "with a moving head", follow(func(float64) float64 { return 20 }).Seconds(), 2.1, 0.05)
	if d := follow(func(now float64) float64 { return 3600 + now }); d.Fastest != 0 {
		t.Errorf("a stuck message proved %g a second", d.Fastest)
	}
}
