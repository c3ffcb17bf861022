package forecast

import (
	"math"
	"slices"
)

const (
	// Two loads are alike if neither is over likeRatio times the other, plus likeLoad.
	likeRatio, likeLoad = 1.6, 0.25
	// A rise counts if it is over leastRise, riseShare of the level, and riseDeviations of what chance would give.
	leastRise, riseShare, riseDeviations = 0.3, 0.1, 2.0
	// A rise is scaled by today's level over the usual one, each plus levelPrior, up to mostScale.
	levelPrior, mostScale = 0.5, 1.5
	// agreeingShare is the share of like days that must have seen half of a rise.
	agreeingShare = 0.65

	// scoreMemory is how long the shape's record is remembered for.
	scoreMemory = week * day
	// shortfallWeight is how much worse it is to expect too little than too much. Late messages cost more than idle workers.
	shortfallWeight = 2.0
	// leastJudged is how many expected rises it takes to judge the shape.
	leastJudged = 1.5
)

// A Rise is a load that the shape expects.
type Rise struct {
	// At is when it begins.
	At, Load float64
	// It came on Days of the last Of days that were watched.
	Days, Of int
	// level is the load before it, and counts is whether it is clearly above that.
	level  float64
	counts bool
}

// Score sets the rises that the shape expected against expecting no change. Its figures fade.
type Score struct {
	// Gain is how much smaller the squared errors have been.
	Gain float64 `json:"gain,omitempty"`
	// Came is how many of the Of rises came nearer to the forecast than to no change.
	Came float64 `json:"came,omitempty"`
	Of   float64 `json:"of,omitempty"`
}

func (s Score) trusted() bool { return s.Of >= leastJudged && s.Gain > 0 }

// judge scores what was expected of a bin that has just closed, a lead before it began.
func (s *Shape) judge(bin, passed int64, lead, each float64) {
	keep := fade(float64(passed)*binSeconds, scoreMemory)
	s.Score = Score{faded(keep * s.Score.Gain), faded(keep * s.Score.Came), faded(keep * s.Score.Of)}
	came, watched := s.load(bin)
	if !watched {
		return
	}
	r, _ := s.expect(bin, bin-int64(math.Ceil(lead/binSeconds)), each)
	if !r.counts {
		return
	}
	loss := func(expected float64) float64 {
		off := came - expected
		return off*max(off*shortfallWeight, 0) - off*max(-off, 0)
	}
	if s.Score.Gain, s.Score.Of = s.Score.Gain+loss(r.level)-loss(r.Load), s.Score.Of+1; came > (r.level+r.Load)/2 {
		s.Score.Came++
	}
}

// highestRise is the highest rise that is expected between two times, if the shape is trusted.
func (s *Shape) highestRise(from, until, each float64) (highest Rise) {
	if !s.Score.trusted() {
		return highest
	}
	for bin := binAt(from); bin <= binAt(min(until, from+hour)); bin++ {
		if r, _ := s.expect(bin, binAt(from), each); r.counts && r.Load > highest.Load {
			highest = r
		}
	}
	return highest
}

// justRisen is how far the load was expected to rise by now, over the last few bins.
func (s *Shape) justRisen(now, each float64) float64 {
	if !s.Score.trusted() {
		return 0
	}
	if r, _ := s.expect(binAt(now), binAt(now)-1, each); r.counts {
		return r.Load - r.level
	}
	return 0
}

// A pastDay is the level and the load of the same two moments on an earlier day.
type pastDay struct {
	watched     bool
	level, load float64
}

func (d pastDay) rise() float64 { return d.load - d.level }

func alike(a, b float64) bool { return max(a, b) <= likeRatio*min(a, b)+likeLoad }

// expect is the load of a bin, as it looked when the bin asOf began: the level then, plus the rise on the days like this one.
// It returns false if there are not two such days.
func (s *Shape) expect(bin, asOf int64, each float64) (Rise, bool) {
	var days [keptDays + 1]pastDay // by how many days ago
	for ago := 1; ago <= keptDays; ago++ {
		back := int64(ago) * binsPerDay
		if load, ok := s.load(bin - back); ok {
			level, ok := s.level(asOf - back)
			days[ago] = pastDay{ok, level, load}
		}
	}
	typical, ok := typicalLoad(&days)
	if !ok {
		return Rise{}, false
	}
	var rises, levels [keptDays]float64
	like := 0
	for _, d := range days {
		if d.watched && alike(d.load, typical) {
			rises[like], levels[like] = d.rise(), d.level
			like++
		}
	}
	rise, usual := median(rises[:like]), median(levels[:like])
	r := Rise{At: float64(bin) * binSeconds}
	if r.level, ok = s.level(asOf); !ok {
		r.level = usual
	}
	agreeing := 0
	for _, d := range days {
		if d.watched {
			r.Of++
		}
		if d.watched && d.rise() >= rise/2 {
			if r.Days++; alike(d.load, typical) {
				agreeing++
			}
		}
	}
	r.Load = max(0, r.level+rise*min((r.level+levelPrior)/(usual+levelPrior), mostScale))
	// Jobs vary in length about as much as messages do in number, which doubles the variance.
	noise := math.Sqrt(2 * r.Load * each / binSeconds / float64(like))
	r.counts = r.Load-r.level > max(leastRise, riseShare*r.level, riseDeviations*noise) && agreeing >= 2 && float64(agreeing) >= agreeingShare*float64(like)
	return r, true
}

// typicalLoad picks the load that today is likely to have: that of this weekday while the weeks
// repeat, and otherwise the middle one of the last three days. One that no other day is like was a one-off.
func typicalLoad(days *[keptDays + 1]pastDay) (float64, bool) {
	var room [5]float64
	candidates := room[:0]
	if weeksRepeat(days) {
		for _, d := range [...]pastDay{days[week], days[2*week]} {
			if d.watched {
				candidates = append(candidates, d.load)
			}
		}
		// The quieter one may have been a holiday.
		slices.Sort(candidates)
		slices.Reverse(candidates)
	}
	weekly := len(candidates)
	for _, d := range days {
		if d.watched && len(candidates) < weekly+3 {
			candidates = append(candidates, d.load)
		}
	}
	if last := candidates[weekly:]; len(last) > 0 {
		slices.Sort(last)
		candidates = append(candidates[:weekly], last[(len(last)-1)/2])
	}
	for _, load := range candidates {
		like := 0
		for _, d := range days {
			if d.watched && alike(d.load, load) {
				like++
			}
		}
		if like >= 2 {
			return load, true
		}
	}
	return 0, false
}

// weeksRepeat is false once both of the last two days have been unlike those a week before.
func weeksRepeat(days *[keptDays + 1]pastDay) bool {
	for ago := 1; ago <= 2; ago++ {
		if recent, before := days[ago], days[ago+week]; !recent.watched || !before.watched || alike(recent.load, before.load) {
			return true
		}
	}
	return false
}

// median sorts its values.
func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// Curve returns the load that is expected in each bin from now until a time, as far as there are days to go by.
func (m *Memory) Curve(now, until, each float64) (curve []Rise) {
	for bin := binAt(now); bin <= binAt(until); bin++ {
		if r, ok := m.Shape.expect(bin, binAt(now), each); ok {
			curve = append(curve, r)
		}
	}
	return curve
}
