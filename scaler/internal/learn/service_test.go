package learn

import "testing"

// work feeds a Service two-second spans of 40 busy slots.
func work(s *Service, seconds int, service float64) {
	for range seconds / 2 {
		s.Add(Span{Seconds: 2, Work: 80, Completed: 80 / service}, 120)
	}
}

func TestServiceIsWorkOverCompletions(t *testing.T) {
	var s Service
	if s.Add(Span{Seconds: 4, Work: 16, Completed: 2}, 120); s.Known() {
		t.Error("two jobs are taken for a mean")
	}
	s.Add(Span{Seconds: 4, Work: 16, Completed: 2}, 120)
	near(t, "the mean of four jobs", s.Seconds(), 8, 0)
	near(t, "the cautious figure", s.Cautious(), 8*1.4, 1e-9)
	work(&s, 600, 8)
	near(t, "the cautious figure after thousands", s.Cautious(), 8, 1e-9)
}

func TestServiceFollowsAChangeFarSoonerThanItForgets(t *testing.T) {
	var s Service
	work(&s, 600, 4)
	work(&s, 60, 12)
	near(t, "a minute after jobs tripled", s.Seconds(), 12, 0.25)
}

func TestServiceSurvivesAnIdleNight(t *testing.T) {
	var s Service
	work(&s, 600, 4)
	for range 1000 {
		s.Add(Span{Seconds: 30}, 120)
	}
	near(t, "the service time", s.Seconds(), 4, 1e-9)
}

func TestServiceDoubtsOneJumpButNotTwo(t *testing.T) {
	var s Service
	work(&s, 600, 4)
	jump := Span{Seconds: 2, Work: 80, Completed: 1e6}
	if first, second := s.Believes(jump), s.Believes(jump); first || !second {
		t.Errorf("believed the first: %t, the second: %t", first, second)
	}
}

func TestPartlyIdleSpansOnlyShortenTheServiceTime(t *testing.T) {
	var s Service
	work(&s, 600, 8)
	for range 100 {
		s.AddPartlyIdle(Span{Seconds: 10, Work: 400, Completed: 5}, 120)
	}
	near(t, "after idle spans", s.Seconds(), 8, 1e-9)
	s.AddPartlyIdle(Span{Seconds: 1000, Work: 40_000, Completed: 10_000}, 120)
	near(t, "after a fast one", s.Seconds(), 4, 0.1)
}

func TestSilence(t *testing.T) {
	for name, c := range map[string]struct{ service, busy, stalledAfter float64 }{
		"quick jobs":         {0.1, 50, 30},
		"many long jobs":     {100, 50, 320},
		"one long job":       {100, 1, 1300},
		"length not yet met": {0, 50, 120},
	} {
		var service Service
		if c.service > 0 {
			service.Jobs = Jobs{100 * c.service, 100}
		}
		var s Silence
		for !s.Stalled(60) {
			s.Extend(10, c.busy, service)
			service.Work *= 2 // as the silence itself does to it
		}
		near(t, name, s.Seconds, c.stalledAfter, 0.04)
	}
}
