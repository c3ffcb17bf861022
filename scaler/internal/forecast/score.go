package forecast

import (
	"math"

	"github.com/qscaled/qscaled/scaler/internal/fading"
)

const (
	// The scores are remembered for so long. A step may come only once a week.
	slopeMemory, stepMemory = week * day, 8 * week * day
	// Expecting too little is so many times worse than expecting too much, since late messages cost more than idle workers.
	// A missed step makes every message late for a start-up, while a false one idles some workers for about as long.
	slopeShortfall, stepShortfall = 2.0, 4.0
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

func (s Score) times(k float64) Score {
	return Score{fading.Trim(k * s.Error), fading.Trim(k * s.Baseline), fading.Trim(k * s.Came), fading.Trim(k * s.Of)}
}

func (s *Shape) trusted() bool { return s.Steps.Trusted() || s.Slopes.Trusted() }

// scoreOf is the score of rises as steep as r.
func (s *Shape) scoreOf(r Rise) *Score {
	if r.Load > likeRatio*r.level+likeLoad {
		return &s.Steps
	}
	return &s.Slopes
}

// judge scores what was expected of a bin that has just closed. So many bins have passed since the last was judged.
func (s *Shape) judge(bin, passed int64, lead, each float64) {
	seconds := float64(passed) * binSeconds
	s.Steps, s.Slopes = s.Steps.times(fading.Kept(seconds, stepMemory)), s.Slopes.times(fading.Kept(seconds, slopeMemory))
	came, watched := s.load(bin)
	r, _ := s.expect(bin, bin-int64(math.Ceil(lead/binSeconds)), each)
	if !watched || !r.counts {
		return
	}
	score, unit, weight := s.scoreOf(r), 1.0, slopeShortfall
	if score == &s.Steps {
		// Steps are few, so each counts alike, and one odd day cannot outweigh the rest.
		unit, weight = max(1, came, r.Load), stepShortfall
	}
	loss := func(expected float64) float64 {
		off := (came - expected) / unit
		if off > 0 {
			return weight * off * off
		}
		return off * off
	}
	score.Error, score.Baseline = score.Error+loss(r.Load), score.Baseline+loss(r.level)
	if score.Of++; came > (r.level+r.Load)/2 {
		score.Came++
	}
}
