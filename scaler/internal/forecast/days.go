package forecast

import "slices"

// A pastDay is the load of one moment on an earlier day, and the level from which it had risen.
type pastDay struct {
	watched     bool
	level, load float64
}

func (d pastDay) rise() float64 { return d.load - d.level }

func (d pastDay) isLike(load float64) bool {
	return d.watched && max(d.load, load) <= likeRatio*min(d.load, load)+likeLoad
}

// pastDays is indexed by how many days ago each was.
type pastDays [keptDays + 1]pastDay

// typicalLoad picks the load that today is likely to have: that of this weekday while the weeks
// repeat, and otherwise the middle one of the last three days. One that no other day is like was a one-off.
func (days *pastDays) typicalLoad() (float64, bool) {
	var room [5]float64
	candidates := room[:0]
	if days.weeksRepeat() {
		for _, d := range [...]pastDay{days[week], days[2*week]} {
			if d.watched {
				candidates = append(candidates, d.load)
			}
		}
		// The busier comes first, as the other may have been a holiday.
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
			if d.isLike(load) {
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
func (days *pastDays) weeksRepeat() bool {
	for ago := 1; ago <= 2; ago++ {
		if recent, before := days[ago], days[ago+week]; !recent.watched || !before.watched || recent.isLike(before.load) {
			return true
		}
	}
	return false
}
