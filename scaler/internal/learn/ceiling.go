package learn

import "math"

const (
	// capMargin keeps a few more workers than the dependency can serve, so that it is never left idle.
	capMargin = 1.1
	// probeRise is enough more workers for half their share to stand out from a sample's noise.
	probeRise = 4.0 / 3
	// Probes are this many seconds apart, doubling while they fail. Each costs a few starts.
	firstPause, longestPause = 300.0, 900.0
	// liftAfter is how many samples running must disagree with a ceiling to lift it.
	liftAfter = 3
)

// A Ceiling is a throughput that more workers do not raise. Where the pool obeys it, it is put to
// the test: first that fewer workers do as much, and then, now and again, that more still do not.
type Ceiling struct {
	// Useful is the workers it takes to reach Throughput.
	Useful     float64 `json:"useful"`
	Throughput float64 `json:"throughput"`
	// Tried is the latest sample with clearly more workers than that.
	Tried Sample `json:"tried"`
	// Base is the sample that Tried failed to improve on.
	Base Sample `json:"base"`
	// Sure is whether it is more than a suspicion. Once set, it stays so until the ceiling lifts.
	Sure bool `json:"sure,omitempty"`
	// Trial is the cap until fewer workers have been seen to do as much, and zero after.
	// It is a mild one, since a wrong suspicion makes messages late.
	Trial float64 `json:"trial,omitempty"`

	// For and Against count the samples running that agree and disagree.
	For     int `json:"for,omitempty"`
	Against int `json:"against,omitempty"`
	// Wait counts down the seconds to the next probe, from Pause. At zero, one is on.
	Wait  float64 `json:"wait"`
	Pause float64 `json:"pause"`
}

// suspect starts a ceiling at the throughput tried, where pace is what a worker does unhindered.
func suspect(tried Sample, pace float64, base Sample) *Ceiling {
	trial := max(1, math.Round(tried.Workers*clearFall))
	return &Ceiling{
		Useful: min(trial, math.Ceil(capMargin*tried.Throughput/pace)), Throughput: tried.Throughput,
		Tried: tried, Base: base, Trial: trial, Wait: firstPause, Pause: firstPause,
	}
}

// Probing reports whether more workers are being tried.
func (c *Ceiling) Probing() bool { return c.Wait <= 0 }

// Cap is the most workers to run for now.
func (c *Ceiling) Cap() float64 {
	if c.Probing() {
		return math.Ceil(c.Useful * probeRise)
	}
	return max(c.Useful, c.Trial)
}

// holds takes the next sample, so many seconds long, and reports whether the ceiling is still there.
// Settled means that the sample before had as many workers, so that none of this one's jobs began under another count.
func (c *Ceiling) holds(s Sample, seconds float64, settled bool, now Conditions) bool {
	limit := c.Useful
	if now.Capped {
		// Probes start from the count that the pool really has, and need room above it.
		if c.Useful = max(c.Useful, now.Min); c.Useful > alike*now.Max {
			return false
		}
		limit = c.Cap()
	}
	switch {
	case s.Workers*alike > limit && (!now.Capped || now.Ready*alike > limit || c.Trial > 0):
		return c.watch(s, now)
	case !now.Capped || s.Workers < c.Useful*clearFall:
		c.Against++ // the pool no longer presses on it
	case !settled || s.Workers*alike > limit:
	case c.Trial > 0:
		return c.judgeTrial(s)
	case c.Probing() && s.Workers*alike > c.Useful:
		c.judgeProbe(s)
	default:
		c.rest(s, seconds)
	}
	return c.Against < liftAfter
}

// watch is for a pool that is above the cap: it does not obey one, or has not come down yet.
func (c *Ceiling) watch(s Sample, now Conditions) bool {
	grew := s.Throughput*alike > c.Throughput
	if !c.Sure {
		// A suspicion is dropped at the first sign that workers help, or that the jobs are changing.
		if grew || s.Throughput < clearFall*c.Throughput || !now.Behind && !now.Capped {
			return false
		}
		if c.For++; now.Capped && now.Ready*alike <= c.Cap() {
			c.For = 0 // the trial is on, and will give better proof
		}
		// Without a trial, it takes twice the workers for less than a third of their share.
		rise := s.Workers / c.Base.Workers
		flat := rise >= 2 && c.Throughput/c.Base.Throughput-1 < (rise-1)/3
		c.Sure = flat && now.Behind && (c.For >= 2*confirmations || !now.Capped && c.For >= confirmations)
	}
	if grew && s.Throughput > min(clearRise, alike*s.Workers/c.Useful)*c.Throughput {
		c.Against++
		return c.Against < liftAfter
	}
	c.Tried, c.Against = s, 0
	c.Throughput += (min(s.Throughput, c.Throughput/alike) - c.Throughput) / 4
	return true
}

// judgeTrial sees whether the workers are faster for being fewer, as they must be if they share a limit.
func (c *Ceiling) judgeTrial(s Sample) bool {
	speedUp, expected := s.pace()/(c.Throughput/c.Tried.Workers), c.Tried.Workers/s.Workers
	if speedUp-1 < (expected-1)/2 {
		return false
	}
	// A second sample is asked for only if the first leaves room for doubt.
	if c.For++; s.Throughput >= (1+alike)/2*c.Throughput || c.For >= confirmations {
		c.Sure, c.Trial, c.For = true, 0, 0
	}
	return true
}

// rest waits for the next probe, and brings it forward if the throughput moves.
func (c *Ceiling) rest(s Sample, seconds float64) {
	c.Wait = max(0, c.Wait-seconds)
	// The workers of the margin have something to do only if the ceiling has risen.
	if s.Throughput < capMargin*c.Throughput && s.Throughput > alike*c.Throughput {
		c.Throughput += (s.Throughput - c.Throughput) / 8
		c.For = 0
	} else if c.For++; c.For >= confirmations {
		c.Throughput, c.Wait, c.For = s.Throughput, 0, 0
	}
	if !c.Probing() {
		c.Against = 0
	}
}

// judgeProbe keeps the added workers if they brought at least half their share, and then tries more at once.
func (c *Ceiling) judgeProbe(s Sample) {
	gain, rise := s.Throughput/c.Throughput, s.Workers/c.Useful
	if gain-1 >= (rise-1)/2 {
		c.Useful, c.Throughput, c.Pause = c.Cap(), s.Throughput, firstPause
		c.Against++
		return
	}
	c.Pause = min(2*max(firstPause, c.Pause), longestPause)
	c.Tried, c.Wait, c.Against = s, c.Pause, 0
}
