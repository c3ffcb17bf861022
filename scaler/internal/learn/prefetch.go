package learn

import (
	"math"

	"github.com/qscaled/qscaled/scaler/internal/fading"
)

// mostLimits takes the limits that are tried up to 4,096 slots.
const mostLimits = 24

const (
	// A comparison of the limits needs this many jobs, and this many polls to average the number in flight.
	compareJobs, comparePolls = 8.0, 12.0
	// modelError is the share by which even the right limit mispredicts a stretch's completions, as jobs differ.
	modelError = 0.1
	// Predictions count as the same within this many standard deviations of the number in flight, plus this share of its latest change.
	wanderDeviations, lagShare = 0.25, 0.25

	// Misfits are in squared standard deviations. One stretch counts for at most worstMisfit, and at most longestMisfit is remembered.
	worstMisfit, longestMisfit = 20.0, 30.0
	// A limit that is too high is rejected at highMisfit, and one that is too low at lowMisfit.
	highMisfit, lowMisfit = 3.0, 1.5
	// misfitMemory, in seconds, lets a rejected limit be tried again, in case the workers have changed.
	misfitMemory = 8 * 3600.0
	// shownShare is the share of the highest plausible limit that is planned on, once prefetch has been shown.
	shownShare = 2.0 / 3

	// trialShare is the share of what a full worker holds that is planned on during a trial. With long jobs, a milder trial shows too little.
	trialShare = 0.3
	// A trial lasts this many times a message's time in flight, and at least this many seconds. The next comes after this many trials' length.
	trialFlights, shortestTrial, trialRest = 3.0, 300.0, 10.0
	// harmlessShare is the share of the target under which a message's whole time in flight is too short to be worth a trial.
	harmlessShare = 0.1
	// inferredShare is the same where completions are only inferred. That evidence can mislead, so no limit is used until it matters.
	inferredShare = 0.3
)

// Prefetch tells a worker's slots from its prefetch, where neither the settings nor the queue do.
//
// Up to the number of slots, completions rise with the messages in flight. Beyond it they do not,
// and only the time in flight grows. So each of several limits on the slots predicts the completions,
// and those that predict badly are rejected. Full workers look the same under every limit, so a
// low one is put on trial. That is on time if the workers do prefetch, and it brings in the readings that settle the question.
type Prefetch struct {
	// Limit is the slots that a worker is taken to have, or zero if all that it holds is running.
	Limit float64 `json:"limit,omitempty"`
	// Limits has an entry for each limit under the most that a worker has held.
	Limits []Fit `json:"limits,omitempty"`
	// Open is the stretch being gathered for the next comparison, and Weight its weight times its seconds.
	Open   Span    `json:"open,omitzero"`
	Weight float64 `json:"weight,omitempty"`
	// Trial counts trials' lengths. Under 1 a trial is on, and then there is a rest until the next.
	Trial float64 `json:"trial,omitempty"`
	// Lagged follows the number in flight a service time behind, and Swing sums the difference over the open stretch.
	Lagged float64 `json:"lagged,omitempty"`
	Swing  float64 `json:"swing,omitempty"`
}

// A Fit is how well one limit on a worker's slots explains the completions.
type Fit struct {
	// Work is the slot-seconds that the remembered jobs took, under that limit.
	Work float64 `json:"work"`
	// Expected is the completions that it predicts for the open stretch.
	Expected float64 `json:"expected,omitempty"`
	// Misfit is how much worse than the best limit it has predicted, in squared standard deviations.
	Misfit float64 `json:"misfit,omitempty"`
}

func (f *Fit) add(work, weight, keep, completed float64) {
	if completed >= fewestJobs && f.Work > 0 {
		f.Expected += work * completed / f.Work
	}
	f.Work = fading.Trim(f.Work*keep) + weight*work
}

// limitAt gives 1, 2, 3, 4, 6, 8, 12, 16 and so on.
func limitAt(i int) float64 {
	if i%2 == 1 || i == 0 {
		return float64(int(1) << ((i + 1) / 2))
	}
	return float64(int(3) << (i/2 - 1))
}

func (v *Service) chosen() *Fit {
	for i := range v.Limits {
		if limitAt(i) == v.Limit {
			return &v.Limits[i]
		}
	}
	return &v.All
}

// extend adds the limits under the most that a worker has held. Until now they have agreed with having none.
func (v *Service) extend(most float64) {
	for len(v.Limits) < mostLimits && limitAt(len(v.Limits)) < most {
		v.Limits = append(v.Limits, v.All)
	}
}

// judge adds a span to the open stretch and, once that is long enough, compares each limit's prediction with what happened.
func (v *Service) judge(span Span, weight, seconds, interval float64) {
	inFlight := span.Started / span.Seconds
	v.Lagged += (inFlight - v.Lagged) * (1 - fading.Kept(span.Seconds, seconds))
	v.Open, v.Weight, v.Swing = v.Open.plus(span), v.Weight+weight*span.Seconds, v.Swing+(inFlight-v.Lagged)*span.Seconds
	open := v.Open
	if weight = v.Weight / open.Seconds; open.Completed*weight < compareJobs || open.Seconds < comparePolls*interval {
		return
	}
	// The number in flight wanders with the length of the jobs, and completions lag behind a change in it.
	// Neither says anything about slots, so predictions that differ by no more than that are taken as the same.
	samples := open.Started / min(open.Seconds, max(seconds, interval))
	unlimited := v.All.Expected
	same := unlimited * (wanderDeviations/math.Sqrt(1+samples) + lagShare*math.Abs(v.Swing)/max(1, open.Started))
	variance := max(1, open.Completed)/weight + modelError*modelError*open.Completed*open.Completed
	score := func(f *Fit) float64 {
		gap := f.Expected - unlimited
		off := open.Completed - unlimited - math.Copysign(max(0, math.Abs(gap)-same), gap)
		base := open.Completed - unlimited
		if unlimited > 0 {
			f.Misfit = f.Misfit*fading.Kept(open.Seconds, misfitMemory) + min(max((off*off-base*base)/variance, -worstMisfit), worstMisfit)
		}
		f.Expected = 0
		return f.Misfit
	}
	best := score(&v.All)
	for i := range v.Limits {
		best = min(best, score(&v.Limits[i]))
	}
	v.All.Misfit = min(v.All.Misfit-best, longestMisfit)
	for i := range v.Limits {
		v.Limits[i].Misfit = min(v.Limits[i].Misfit-best, longestMisfit)
	}
	v.Open, v.Weight, v.Swing = Span{}, 0, 0
}

// Shown reports whether the workers have been seen to hold more messages than they run.
func (v *Service) Shown() bool { return v.All.Misfit > highMisfit }

// plausible returns the lowest and highest limits that have not been rejected. Infinity is no limit.
func (v *Service) plausible() (lowest, highest float64) {
	lowest, highest = math.Inf(1), math.Inf(1)
	for i, f := range v.Limits {
		if f.Misfit <= lowMisfit {
			lowest = min(lowest, limitAt(i))
		}
		if f.Misfit <= highMisfit && v.Shown() {
			highest = limitAt(i)
		}
	}
	return lowest, highest
}

// choose sets Limit, and returns the ratio of the slot-seconds under the new one to those under the old.
func (v *Service) choose(held PerWorker, seconds float64, counted bool, set Settings) float64 {
	before := v.chosen().Work
	lowest, aim := v.plausible()
	flight := v.All.Work / max(1, v.Completed)
	switch {
	case !counted && flight < inferredShare*set.Target:
		aim = math.Inf(1)
	case v.Shown():
		aim *= shownShare
	case set.Planned && held.Full && v.Known() && flight > harmlessShare*set.Target:
		length := max(shortestTrial, trialFlights*flight)
		if v.Trial += seconds / length; v.Trial > 1+trialRest {
			v.Trial = 0
		}
		if v.Trial < 1 {
			aim = trialShare * held.Most
		}
	}
	v.Limit = 0
	aim = max(aim, lowest)
	for i := range v.Limits {
		if limitAt(i) <= aim && aim < nearlyFull*held.Most {
			v.Limit = limitAt(i)
		}
	}
	if after := v.chosen().Work; before > 0 && after > 0 {
		return after / before
	}
	return 1
}
