package learn

import "testing"

func TestStartup(t *testing.T) {
	type counts struct{ desired, ready int }
	for name, c := range map[string]struct {
		// polls are ten seconds apart.
		polls    []counts
		seconds  float64
		starting int
	}{
		"nothing has started":                 {[]counts{{4, 4}, {4, 4}}, 0, 0},
		"timed from the decision":             {[]counts{{4, 4}, {6, 4}, {6, 4}, {6, 6}}, 30, 0},
		"ready within one poll":               {[]counts{{4, 4}, {6, 6}}, 10, 0},
		"overlapping batches are timed apart": {[]counts{{1, 1}, {2, 1}, {5, 1}, {5, 2}, {5, 5}}, 30, 0},
		"the newest are cancelled first":      {[]counts{{1, 1}, {2, 1}, {5, 1}, {2, 1}, {2, 2}}, 40, 0},
		"a cancelled worker is not a start":   {[]counts{{4, 4}, {6, 4}, {4, 4}}, 0, 0},
		"found starting, so not timed":        {[]counts{{6, 4}, {6, 6}}, 0, 0},
		"a failed health check is not timed":  {[]counts{{4, 4}, {4, 3}, {4, 4}}, 0, 0},
		"still starting":                      {[]counts{{4, 4}, {6, 4}, {9, 5}}, 20, 4},
		"stopped workers that linger":         {[]counts{{9, 9}, {4, 9}, {4, 4}}, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			var s Startup
			for i, poll := range c.polls {
				s.Observe(float64(max(0, i-1)*10), float64(i*10), poll.desired, poll.ready)
			}
			starting := 0
			for _, batch := range s.Starting {
				starting += batch.Workers
			}
			if s.Seconds != c.seconds || starting != c.starting {
				t.Errorf("%gs with %d starting, want %gs with %d", s.Seconds, starting, c.seconds, c.starting)
			}
		})
	}
}

func TestStartupIsNotTimedAcrossAnInterruption(t *testing.T) {
	var s Startup
	s.Observe(0, 0, 1, 1)
	s.Observe(0, 2, 5, 1)
	s.Interrupt()
	if s.Observe(2, 2, 8, 8); s.Seconds != 0 {
		t.Errorf("learnt %gs", s.Seconds)
	}
}

func TestOneStragglerAtMostDoublesStartup(t *testing.T) {
	s := Startup{Seconds: 20}
	if s.record(3600); s.Seconds != 40 {
		t.Errorf("%gs", s.Seconds)
	}
}
