package forecast

import "math"

const (
	// scoreMemory is how long the shape's record is remembered for.
	scoreMemory = week * day
	// shortfallWeight is how much worse it is to expect too little than too much. Late messages cost more than idle workers.
	shortfallWeight = 2.0
	// leastJudged is how many expected rises it takes to judge the shape.
	leastJudged = 1.5
	// trustedShare is the share of the error of expecting no change that the shape's must be under.
	// With shortfalls weighed more, any guess that errs high would be a little under it.
	trustedShare = 0.8
)

// Score sets the rises that the shape expected against expecting no change. Its figures fade.
type Score struct {
	// Error and Baseline are the sums of the squared errors of the two.
	Error    float64 `json:"error,omitempty"`
	Baseline float64 `json:"baseline,omitempty"`
	// Came is how many of the Of rises came at least halfway.
	Came float64 `json:"came,omitempty"`
	Of   float64 `json:"of,omitempty"`
}

// Judged reports whether enough rises have been expected to tell how well.
func (s Score) Judged() bool { return s.Of >= leastJudged }

// Trusted reports whether the shape may start workers.
func (s Score) Trusted() bool { return s.Judged() && s.Error < trustedShare*s.Baseline }

// judge scores what was expected of a bin that has just closed. So many bins have passed since the last was judged.
func (s *Shape) judge(bin, passed int64, lead, each float64) {
	score, keep := &s.Score, fade(float64(passed)*binSeconds, scoreMemory)
	*score = Score{faded(keep * score.Error), faded(keep * score.Baseline), faded(keep * score.Came), faded(keep * score.Of)}
	came, watched := s.load(bin)
	r, _ := s.expect(bin, bin-int64(math.Ceil(lead/binSeconds)), each)
	if !watched || !r.counts {
		return
	}
	loss := func(expected float64) float64 {
		if came > expected {
			return shortfallWeight * (came - expected) * (came - expected)
		}
		return (came - expected) * (came - expected)
	}
	score.Error, score.Baseline = score.Error+loss(r.Load), score.Baseline+loss(r.level)
	if score.Of++; came > (r.level+r.Load)/2 {
		score.Came++
	}
}
