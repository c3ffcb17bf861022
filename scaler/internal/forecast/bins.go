package forecast

import (
	"math"
	"slices"
)

const (
	binSeconds = 5 * minute
	binsPerDay = int64(day / binSeconds)
	// keptDays holds two of each weekday. keptBins adds the bins before the oldest, from which its rise is measured.
	keptDays = 2 * week
	keptBins = keptDays*int(binsPerDay) + int(hour/binSeconds)

	// A bin is a byte: unwatched, idle, or a load of smallestLoad times a power of loadStep.
	unwatched, idle        = 0, 1
	smallestLoad, loadStep = 0.02, 1.055
)

// loads holds the load for each value of a bin.
var loads = func() (loads [256]float64) {
	for i := idle + 1; i < len(loads); i++ {
		loads[i] = smallestLoad * math.Pow(loadStep, float64(i-idle-1))
	}
	return loads
}()

func encode(load float64) byte {
	if !(load >= smallestLoad/2) {
		return idle
	}
	return byte(min(255, idle+1+max(0, math.Round(math.Log(load/smallestLoad)/math.Log(loadStep)))))
}

// Shape is the load that has arrived in each five minutes of the last two weeks.
type Shape struct {
	// Bins ends just before the bin numbered Open, counting from 1970.
	Bins []byte `json:"bins,omitempty"`
	Open int64  `json:"open,omitempty"`
	// Work has arrived in the Watched seconds of the open bin.
	Work    float64 `json:"work,omitempty"`
	Watched float64 `json:"watched,omitempty"`
	// Steps and Slopes score the steep rises and the gentle ones. Kept together, the many gentle ones would drown the few that matter most.
	Steps  Score `json:"steps,omitzero"`
	Slopes Score `json:"slopes,omitzero"`
}

func binAt(at float64) int64 { return int64(math.Floor(at / binSeconds)) }

// add takes the load of the seconds up to now.
func (s *Shape) add(now, seconds, load, lead, each float64) {
	for from := now - seconds; from < now; {
		s.advance(from, lead, each)
		until := min(now, float64(binAt(from)+1)*binSeconds)
		s.Work, s.Watched, from = s.Work+load*(until-from), s.Watched+until-from, until
	}
	s.advance(now, lead, each)
}

// advance closes the bins that have ended by now.
func (s *Shape) advance(now, lead, each float64) {
	passed := binAt(now) - s.Open
	switch {
	case passed <= 0:
		return
	case passed >= int64(keptBins):
		*s = Shape{Open: binAt(now)}
		return
	}
	bins := make([]byte, min(len(s.Bins)+int(passed), keptBins))
	closed := len(bins) - int(passed)
	copy(bins, s.Bins[len(s.Bins)-closed:])
	if s.Watched >= binSeconds/2 {
		bins[closed] = encode(s.Work / s.Watched)
	}
	if !slices.ContainsFunc(bins, func(b byte) bool { return b != unwatched }) {
		bins = nil
	}
	judged := s.Open
	s.Bins, s.Open, s.Work, s.Watched = bins, s.Open+passed, 0, 0
	s.judge(judged, passed, lead, each)
}

// load returns a bin's load, unless it was not watched.
func (s *Shape) load(bin int64) (float64, bool) {
	i := int64(len(s.Bins)) - (s.Open - bin)
	if i < 0 || i >= int64(len(s.Bins)) {
		return 0, false
	}
	return loads[s.Bins[i]], s.Bins[i] != unwatched
}

// levelBins is how many bins make up the level from which a rise is measured.
const levelBins = 3

// level is the mean load of the bins just before one.
func (s *Shape) level(bin int64) (float64, bool) { return s.mean(bin-levelBins, bin) }

// mean is the mean load of the watched bins from one up to another, unless there are none.
func (s *Shape) mean(from, until int64) (float64, bool) {
	sum, watched := 0.0, 0.0
	for bin := from; bin < until; bin++ {
		if load, ok := s.load(bin); ok {
			sum, watched = sum+load, watched+1
		}
	}
	return sum / max(1, watched), watched > 0
}
