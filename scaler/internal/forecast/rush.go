package forecast

import "math"

// A Rush is arrivals above a base. It is a batch once it is Sure not to be chance.
type Rush struct {
	// Batch is as far as the last step that belonged to it, but its Work is all the work done since it began.
	Batch
	Sure bool    `json:"sure,omitempty"`
	Base float64 `json:"base,omitempty"`
	Load float64 `json:"load,omitempty"`
	// SoFar includes the lull since, and Lull is how many messages that is short of belonging.
	SoFar  Part    `json:"so_far"`
	Lull   float64 `json:"lull,omitempty"`
	Growth float64 `json:"growth,omitempty"`
}

func (r *Rush) brief() Batch {
	b := r.times(1)
	b.At, b.Whole.Seconds, b.Head.Seconds = math.Round(b.At), brief(b.Whole.Seconds), brief(b.Head.Seconds)
	return b
}

// take counts a step in, whether or not it turns out to belong.
func (r *Rush) take(s Step, arrived float64) {
	r.SoFar = Part{r.SoFar.Seconds + s.Seconds, r.SoFar.Messages + arrived - r.Base*s.Seconds}
	r.Work, r.Growth = r.Work+s.Done-r.Load*s.Seconds, r.Growth+s.Growth
}

// reach says that all the steps so far belong.
func (r *Rush) reach(grace float64) {
	r.Whole, r.Lull = r.SoFar, 0
	if r.Whole.Messages*(r.Head.Seconds+grace) >= r.Head.Messages*(r.Whole.Seconds+grace) {
		r.Head = r.Whole
	}
}

// try follows a rush that may be chance. It starts over from fresh when the last step alone is the greater surprise.
func (r *Rush) try(fresh Rush, s Step, arrived, over, noise float64) {
	fresh.take(s, arrived)
	if r.SoFar.Seconds > 0 {
		r.take(s, arrived)
	}
	if fresh.surprise() >= r.surprise() {
		*r = fresh
	}
	if r.SoFar.Messages <= max(over*r.Base*r.SoFar.Seconds, leastMessages) {
		*r = Rush{}
		return
	}
	r.reach(s.Grace)
	r.Sure = r.surprise() > leastSurprise*(1+noise)
}

// surprise is the log of the odds against so many independent messages coming at the base rate.
func (r *Rush) surprise() float64 {
	if r.SoFar.Messages <= 0 {
		return 0
	}
	expected := max(r.Base, leastRate) * r.SoFar.Seconds
	return (expected+r.SoFar.Messages)*math.Log1p(r.SoFar.Messages/expected) - r.SoFar.Messages
}

func (r *Rush) extend(s Step, arrived, over float64) {
	r.take(s, arrived)
	if r.Lull += (r.Base+max(over*r.Base, tailShare*r.Whole.Messages/max(r.Whole.Seconds, shortestLull)))*s.Seconds - arrived; r.Lull < 0 {
		r.reach(s.Grace)
	}
}

func (r *Rush) hasEnded(interval float64) bool {
	lull := min(max(shortestLull, lullShare*r.Whole.Seconds, lullGaps/r.Whole.rate()), longestLull)
	// Half a poll is taken off, since polls are not evenly spaced.
	return r.SoFar.Seconds-r.Whole.Seconds >= max(lull, (lullPolls-0.5)*interval)
}

// leaveOut takes away a batch that came during this one.
func (r *Rush) leaveOut(b Batch) {
	for _, part := range [...]*Part{&r.SoFar, &r.Whole, &r.Head} {
		if until := r.At + part.Seconds; until > b.At {
			part.Messages = max(leastMessages, part.Messages-b.Whole.Messages*b.ShareBy(until))
		}
	}
	r.Work, r.Lull = r.Work-b.Work, 0
}
