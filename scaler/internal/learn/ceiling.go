package learn

import "math"

const (
	// capMargin keeps a few more workers than the dependency can serve, so that it is never left idle.
	capMargin = 1.1
	// Probes are this many samples apart, doubling while they fail.
	firstWait, longestWait = 8, 32
	// confirmations is how many samples running settle a question.
	confirmations = 2
)

// A Ceiling is a throughput that more workers do not raise. Where the pool obeys it, it is put to
// the test: first that fewer workers do as much, and then, now and again, that more still do not.
type Ceiling struct {
	// Useful is the workers it takes to reach Throughput.
	Useful     float64 `json:"useful"`
	Throughput float64 `json:"throughput"`
	// Tried is the latest sample with clearly more workers than that.
	Tried Sample `json:"tried"`
	// Flat is whether the first evidence was strong enough to stand without a test.
	Flat bool `json:"flat,omitempty"`
	// Sure is whether it is more than a suspicion. Once set, it stays so until the ceiling lifts.
	Sure bool `json:"sure,omitempty"`

	// For and Against count the samples running that agree and disagree.
	For     int `json:"for,omitempty"`
	Against int `json:"against,omitempty"`
	// Wait counts down the samples to the next probe, from Pause. At zero, one is on.
	Wait  int `json:"wait"`
	Pause int `json:"pause"`
}

// Probing reports whether more workers are being tried.
func (c *Ceiling) Probing() bool { return c.Wait <= 0 }

// Cap is the most workers to run for now.
func (c *Ceiling) Cap() float64 {
	if c.Probing() {
		return math.Ceil(c.Useful * clearRise)
	}
	return c.Useful
}

// holds takes the next sample, and reports whether the ceiling is still there.
func (c *Ceiling) holds(s Sample, now Conditions) bool {
	above := s.Workers*steadyPace > c.Useful
	switch {
	case c.Probing() && s.Workers > (c.Useful+c.Cap())/2:
		c.judgeProbe(s)
	case above:
		c.watch(s, now)
	case !now.Capped || s.Workers < c.Useful*clearFall:
		c.Against++ // the pool no longer presses on it
	case s.Workers < c.Useful*steadyPace:
	case !c.Sure:
		return c.judgeTrial(s)
	default:
		c.rest(s)
	}
	return c.Against < confirmations
}

// watch is for a pool that stays above the useful count.
func (c *Ceiling) watch(s Sample, now Conditions) {
	if s.Throughput > clearRise*c.Throughput || s.Throughput > steadyPace*s.Workers*c.Throughput/c.Useful && s.Throughput*steadyPace > c.Throughput {
		c.Against++
		return
	}
	c.Tried, c.Against = s, 0
	c.Throughput += (min(s.Throughput, c.Throughput/steadyPace) - c.Throughput) / 4
	// A pool that obeys is given time to come down, for the better proof.
	if c.For++; c.Flat && now.Behind && (!now.Capped || c.For > firstWait) {
		c.Sure = true
	}
	if !c.Sure && !now.Behind {
		c.Against = confirmations
	}
}

// judgeTrial sees whether the useful count does as much as the larger one did.
func (c *Ceiling) judgeTrial(s Sample) bool {
	switch {
	case s.Throughput >= steadyPace*c.Throughput && s.pace()*steadyPace > c.Tried.pace():
		c.Sure = true
	case s.pace()*steadyPace*steadyPace < c.Tried.pace():
		return false // the workers are no faster for being fewer
	default:
		c.Useful = math.Ceil(s.Workers * capMargin * c.Throughput / s.Throughput)
	}
	return c.Useful < c.Tried.Workers
}

// rest waits for the next probe, and brings it forward if the throughput moves.
func (c *Ceiling) rest(s Sample) {
	c.Wait = max(0, c.Wait-1)
	if s.Throughput < clearFall*c.Throughput || s.Throughput > clearRise*c.Throughput {
		c.Throughput, c.Wait = s.Throughput, 0
	}
	c.Throughput += (s.Throughput - c.Throughput) / 4
	c.Against = 0
}

// judgeProbe keeps the added workers if they brought at least half their share, and then tries more at once.
func (c *Ceiling) judgeProbe(s Sample) {
	gain, rise := s.Throughput/c.Throughput, s.Workers/c.Useful
	if gain-1 >= (rise-1)/2 {
		c.Useful, c.Throughput = math.Ceil(c.Useful*min(gain, rise)), s.Throughput
		c.Pause = firstWait / 2
		c.Against++
		return
	}
	c.Pause = min(2*max(1, c.Pause), longestWait)
	c.Tried, c.Wait, c.Against = s, c.Pause, 0
}
