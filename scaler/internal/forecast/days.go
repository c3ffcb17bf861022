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
// repeat, and otherwise the middle one of the last three days. At least two days have had a load like it.
func (days *pastDays) typicalLoad() (float64, bool) {
	if busier, quieter := days[week], days[2*week]; busier.watched && days.weeksRepeat() {
		if quieter.watched && quieter.load > busier.load {
			busier, quieter = quieter, busier
		}
		// The quieter one may have been a holiday, and the busier one a one-off.
		switch {
		case days.hasTwoLike(busier.load):
			return busier.load, true
		case quieter.watched && days.hasTwoLike(quieter.load):
			return quieter.load, true
		}
		if load, ok := days.nearestUsual(busier.load); ok {
			return load, true
		}
	}
	var room [3]float64
	last := room[:0]
	for _, d := range days {
		if d.watched && len(last) < len(room) {
			last = append(last, d.load)
		}
	}
	if slices.Sort(last); len(last) == 0 {
		return 0, false
	}
	load := last[(len(last)-1)/2]
	return load, days.hasTwoLike(load)
}

func (days *pastDays) hasTwoLike(load float64) bool {
	like := 0
	for _, d := range days {
		if d.isLike(load) {
			like++
		}
	}
	return like >= 2
}

// nearestUsual is the load nearest to an odd one, of those that two days have had. An odd day still shows what kind of day it was.
func (days *pastDays) nearestUsual(odd float64) (load float64, ok bool) {
	ratio := func(x float64) float64 { return (max(x, odd) + likeLoad) / (min(x, odd) + likeLoad) }
	for _, d := range days {
		if d.watched && (!ok || ratio(d.load) < ratio(load)) && days.hasTwoLike(d.load) {
			load, ok = d.load, true
		}
	}
	return load, ok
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
