package forecast

import (
	"math"
	"slices"
)

const (
	// Two loads are alike if neither is over likeRatio times the other, plus likeLoad.
	likeRatio, likeLoad = 1.6, 0.25
	// A rise counts if it is over leastRise, riseShare of the level, and its own standard error.
	leastRise, riseShare = 0.3, 0.04
	// A rise is scaled by today's level over the usual one, each plus levelPrior, up to mostScale.
	levelPrior, mostScale = 0.5, 1.5
	// stepErrors is how many standard errors a bin must differ by from the mean with its neighbours, to be a step and not noise.
	stepErrors = 2.0
	// rippleShare is the share of an expected load by which it may wobble without that being a burst.
	rippleShare = 0.05
)

// A Rise is a load that the shape expects.
type Rise struct {
	// At is when it begins.
	At, Load float64
	// It came on Days of the last Of days that were watched.
	Days, Of int
	// level is the load before it, err the standard error of Load, and counts whether Load is clearly above level.
	level, err float64
	counts     bool
}

// highestRise is the highest rise that is expected between two times, of the kinds that are trusted.
func (s *Shape) highestRise(from, until, each float64) (highest Rise) {
	if !s.trusted() {
		return highest
	}
	for bin := binAt(from); bin <= binAt(until); bin++ {
		if r, _ := s.expect(bin, binAt(from), each); r.counts && r.Load > highest.Load && s.scoreOf(r).Trusted() {
			highest = r
		}
	}
	return highest
}

// explained is how far above its recent level the load may now be without that being a surprise.
func (s *Shape) explained(now, each float64) float64 {
	if !s.trusted() {
		return 0
	}
	r, _ := s.expect(binAt(now), binAt(now)-1, each)
	if !s.scoreOf(r).Trusted() {
		return 0
	}
	return max(0, r.Load-r.level) + rippleShare*r.Load
}

// expect is the load of a bin as it looked when the bin asOf began: the level then, plus the rise on the days like this one.
// It returns false if there are not two such days.
func (s *Shape) expect(bin, asOf int64, each float64) (Rise, bool) {
	if len(s.Bins) < 2*int(binsPerDay)-int(bin-s.Open)-1 {
		return Rise{}, false
	}
	sharp, ok := s.expectOver(bin, 0, asOf, each)
	if !ok || sharp.Load == 0 {
		return sharp, ok
	}
	smooth, ok := s.expectOver(bin, 1, asOf, each)
	if ok && math.Abs(sharp.Load-smooth.Load) < stepErrors*sharp.err {
		return smooth, true
	}
	return sharp, true
}

// expectOver is expect for the mean of a bin and so many on each side.
func (s *Shape) expectOver(bin, around, asOf int64, each float64) (Rise, bool) {
	var days pastDays
	for ago := 1; ago <= keptDays; ago++ {
		back := int64(ago) * binsPerDay
		if load, ok := s.mean(bin-back-around, bin-back+around+1); ok {
			level, ok := s.level(asOf - back)
			days[ago] = pastDay{ok, level, load}
		}
	}
	typical, ok := days.typicalLoad()
	if !ok {
		return Rise{}, false
	}
	var rises, levels [keptDays]float64
	like := 0
	for _, d := range days {
		if d.isLike(typical) {
			rises[like], levels[like] = d.rise(), d.level
			like++
		}
	}
	rise, usual := median(rises[:like]), median(levels[:like])
	r := Rise{At: float64(bin) * binSeconds}
	if r.level, ok = s.level(asOf); !ok {
		r.level = usual
	}
	for _, d := range days {
		if d.watched {
			if r.Of++; d.rise() >= rise/2 {
				r.Days++
			}
		}
	}
	r.Load = max(0, r.level+rise*min((r.level+levelPrior)/(usual+levelPrior), mostScale))
	// Jobs vary in length about as much as messages do in number, which doubles the variance.
	r.err = math.Sqrt(2 * r.Load * each / (binSeconds * float64(like) * float64(2*around+1)))
	r.counts = r.Load-r.level > max(leastRise, riseShare*r.level, r.err) && r.Days >= 2
	return r, true
}

// median sorts its values.
func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
