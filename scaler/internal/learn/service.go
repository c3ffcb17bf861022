package learn

import "math"

const (
	// fewestJobs is how many must finish before their mean is better than a guess.
	fewestJobs = 3
	// enoughJobs gives a mean within about a tenth.
	enoughJobs = 100.0
	// rememberJobs gives one within a twentieth, and nothing is forgotten faster than that many finish.
	rememberJobs = 400.0
	// shortestJob keeps a rate finite when jobs are too quick ever to be seen in flight.
	shortestJob = 1e-6
)

// Service measures how long a message holds a slot, by Little's law: slot-seconds over completions.
type Service struct {
	Jobs
	// Latest is the same over a shorter time, to notice a change.
	Latest Jobs `json:"latest"`
	// Swing is how far the slots at work have moved over that time, and Busy where they are.
	Swing float64 `json:"swing"`
	Busy  float64 `json:"busy"`
	// Doubted is whether the last span was too good to be true.
	Doubted bool `json:"doubted,omitempty"`
	// Idle gathers the spans in which the workers may have been partly idle.
	Idle Span `json:"idle,omitzero"`
	// Bound is whether the workers may have been partly idle throughout, so that jobs may be shorter.
	Bound bool `json:"bound,omitempty"`
}

// Jobs is so many completions, and the slot-seconds that they took.
type Jobs struct {
	Work      float64 `json:"work"`
	Completed float64 `json:"completed"`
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
	s.Bound = false
	if !s.Known() {
		s.Jobs = s.plus(span, 1)
		s.Latest = s.Jobs
		return
	}
	jobs := max(span.Completed, span.Work/s.Seconds())
	s.Jobs = s.plus(span, math.Exp(-min(span.Seconds/memory, jobs/rememberJobs)))
	keep, busy := math.Exp(-min(8*span.Seconds/memory, 10*jobs/rememberJobs)), span.Work/max(span.Seconds, shortestJob)
	s.Latest, s.Swing, s.Busy = s.Latest.plus(span, keep), faded(s.Swing*keep)+math.Abs(busy-s.Busy), busy
	if s.changed() {
		s.Jobs = s.Latest // the rest would only mislead
	}
}

// changed reports whether the latest jobs differ from the rest by more than chance, and by more than the
// lag of completions behind a change in the slots at work. Shorter jobs take more proof, as a mistake makes messages late.
func (s *Service) changed() bool {
	expected := s.Latest.Work / s.Seconds()
	doubt := max(expected/10+2*math.Sqrt(expected), s.Swing)
	return s.Latest.Completed < expected-doubt || s.Latest.Completed > expected+2*doubt
}

// plus keeps a share of the past, but never so little that the mean is no longer known.
func (j Jobs) plus(span Span, keep float64) Jobs {
	if j.Completed*keep < fewestJobs && j.Completed >= fewestJobs {
		return Jobs{j.Work*fewestJobs/j.Completed + span.Work, fewestJobs + span.Completed}
	}
	return Jobs{j.Work*keep + span.Work, j.Completed*keep + span.Completed}
}

// AddPartlyIdle takes a span whose work is only an upper bound. Such spans are gathered until they
// hold enough jobs to be more than luck, and then can shorten the estimate but never lengthen it.
func (s *Service) AddPartlyIdle(span Span, memory float64) {
	if !s.Known() {
		s.Add(span, memory)
		s.Bound = true
		return
	}
	if s.Idle = s.Idle.joined(span); s.Idle.Completed < min(enoughJobs, s.Completed) && s.Idle.Seconds < memory {
		return
	}
	if proved := provedRate(s.Idle.Completed, s.Idle.Work); proved*s.Seconds() > 1 {
		s.Completed = max(s.Completed, min(s.Idle.Completed, rememberJobs))
		s.Work = s.Completed / proved
		s.Latest = s.Jobs
	}
	s.Idle = Span{}
}
