package learn

import "math"

const (
	rememberJobs = 300.0
	// fewestJobs is how many must finish before their mean is better than a guess.
	fewestJobs = 3
	// enoughJobs gives a mean within about a tenth, so nothing is forgotten faster than that many finish.
	enoughJobs = 100.0
	// shortestJob keeps a rate finite when jobs are too quick ever to be seen in flight.
	shortestJob = 1e-6
)

// Service measures how long a message holds a slot, by Little's law: slot-seconds over completions.
type Service struct {
	Work      float64 `json:"work"`
	Completed float64 `json:"completed"`
	// Doubted is whether the last span was too good to be true.
	Doubted bool `json:"doubted,omitempty"`
	// Bound is whether the workers may have been partly idle throughout, so that jobs may be shorter.
	Bound bool `json:"bound,omitempty"`
}

// Known reports whether enough jobs have finished to tell.
func (s Service) Known() bool { return s.Completed >= fewestJobs }

// Seconds is the mean service time.
func (s Service) Seconds() float64 { return max(shortestJob, s.Work/max(1, s.Completed)) }

// Cautious is Seconds, lengthened while it rests on few jobs.
func (s Service) Cautious() float64 {
	return s.Seconds() * (1 + max(0, 1/math.Sqrt(max(1, s.Completed))-1/math.Sqrt(enoughJobs)))
}

// Believes rejects a lone span with ten times the completions expected: a counter that jumped, or a purge.
func (s *Service) Believes(span Span) bool {
	s.Doubted = !s.Doubted && s.Known() && span.Completed > 10*(span.Work+span.Seconds)/s.Seconds()+enoughJobs
	return !s.Doubted
}

// Add takes a span whose work is known, and forgets over about memory seconds.
func (s *Service) Add(span Span, memory float64) {
	if span.Completed > 0 {
		// Jobs that fall between polls are never seen in flight. Allow them a hundredth of one slot.
		span.Work = max(span.Work, span.Seconds/100)
	}
	keep := 1.0
	if s.Known() {
		jobs := max(span.Completed, span.Work/s.Seconds())
		keep = max(math.Exp(-min(span.Seconds/memory, jobs/rememberJobs)), fewestJobs/s.Completed)
	}
	s.Work, s.Completed, s.Bound = s.Work*keep+span.Work, s.Completed*keep+span.Completed, false
	if keep < 1 {
		s.Completed = max(s.Completed, fewestJobs)
	}
}

// AddPartlyIdle takes a span whose work is only an upper bound. It can shorten the estimate and
// never lengthen it. The estimate also shortens by itself, so that the pool sheds workers until a
// queue shows what they can do: briskly if none ever has, and otherwise over hours.
func (s *Service) AddPartlyIdle(span Span, memory float64) {
	bound := s.Bound || !s.Known()
	if span.Completed == 0 {
		return
	}
	if s.Known() {
		span.Work = min(span.Work, 2*span.Completed*s.Seconds())
	}
	trial := *s
	if trial.Add(span, memory); !s.Known() || trial.Seconds() < s.Seconds() {
		*s = trial
	}
	if s.Bound = bound; bound {
		s.Work *= math.Exp(-span.Seconds / probeTime)
	} else {
		s.Work *= math.Exp(-span.Seconds / (12 * probeTime))
	}
}
