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
	// ceilingSamples is how many samples the ceiling's throughput is averaged over.
	ceilingSamples = 6.0
	// Without a trial, a ceiling is confirmed by this many times the workers bringing under this share of what they should.
	flatRise, flatShare = 2.0, 1.0 / 3
)

// A CeilingState is how far a suspected bottleneck has been put to the test.
type CeilingState string

// The states. A pool under the age rule goes from OnTrial to Confirmed, and then back and forth between that and Probing.
// Any other pool cannot be capped, so it goes from Suspected to Confirmed on stronger evidence. Each state can lift to NoCeiling.
const (
	NoCeiling CeilingState = ""
	// Suspected is a ceiling that is only watched.
	Suspected CeilingState = "suspected"
	// OnTrial caps the pool mildly, to see whether fewer workers do as much. A wrong suspicion makes messages late.
	OnTrial CeilingState = "on_trial"
	// Confirmed caps the pool at the useful count.
	Confirmed CeilingState = "confirmed"
	// Probing allows more, to see whether they still bring nothing.
	Probing CeilingState = "probing"
)

// A Ceiling is a throughput that more workers do not raise.
type Ceiling struct {
	State CeilingState `json:"state"`
	// Useful is the workers it takes to reach Throughput.
	Useful     float64 `json:"useful"`
	Throughput float64 `json:"throughput"`
	// Tried is the latest sample with clearly more workers than that, and Base the sample that it failed to improve on.
	Tried Sample `json:"tried"`
	Base  Sample `json:"base"`
	// Trial is the cap while OnTrial.
	Trial float64 `json:"trial,omitempty"`

	// For and Against count the samples running that agree and disagree.
	For     int `json:"for,omitempty"`
	Against int `json:"against,omitempty"`
	// Wait counts down the seconds to the next probe, from Pause.
	Wait  float64 `json:"wait"`
	Pause float64 `json:"pause"`
}

// suspect starts a ceiling at the throughput tried, where pace is what a worker does unhindered.
func suspect(tried Sample, pace float64, base Sample, canCap bool) Ceiling {
	trial := max(1, math.Round(tried.Workers*clearFall))
	c := Ceiling{
		State: Suspected, Useful: min(trial, math.Ceil(capMargin*tried.Throughput/pace)), Throughput: tried.Throughput,
		Tried: tried, Base: base, Trial: trial, Wait: firstPause, Pause: firstPause,
	}
	if canCap {
		c.State = OnTrial
	}
	return c
}

// Sure reports whether the ceiling is more than a suspicion.
func (c *Ceiling) Sure() bool { return c.State == Confirmed || c.State == Probing }

// Cap is the most workers to run for now.
func (c *Ceiling) Cap() float64 {
	switch c.State {
	case NoCeiling:
		return math.Inf(1)
	case Confirmed:
		return c.Useful
	case Probing:
		return math.Ceil(c.Useful * probeRise)
	}
	return max(c.Useful, c.Trial)
}

// holds takes the next sample, so many seconds long, and reports whether the ceiling is still there.
// Settled means that the sample before had as many workers, so that none of this one's jobs began under another count.
func (c *Ceiling) holds(s Sample, seconds float64, settled bool, now Conditions) bool {
	if !now.Planned {
		if s.Workers*alike > c.Useful {
			return c.watch(s, now)
		}
		c.Against++
		return c.Against < liftAfter
	}
	// Probes start from the count that the pool really has, and need room above it.
	if c.Useful = max(c.Useful, now.Min); c.Useful > alike*now.Max {
		return false
	}
	switch above := s.Workers*alike > c.Cap(); {
	case above && (now.Ready*alike > c.Cap() || !c.Sure()):
		return c.watch(s, now)
	case s.Workers < c.Useful*clearFall:
		c.Against++ // the pool no longer presses on it
	case !settled || above:
	case !c.Sure():
		return c.judgeTrial(s)
	case c.State == Probing && s.Workers*alike > c.Useful:
		c.judgeProbe(s)
	default:
		c.rest(s, seconds)
	}
	return c.Against < liftAfter
}

// watch is for a pool that is above the cap: it does not obey one, or has not come down yet.
func (c *Ceiling) watch(s Sample, now Conditions) bool {
	grew := s.Throughput*alike > c.Throughput
	if !c.Sure() {
		// A suspicion is dropped at the first sign that workers help, or that the jobs are changing.
		if grew || s.Throughput < clearFall*c.Throughput || !now.Behind && !now.Planned {
			return false
		}
		needed := confirmations
		if c.For++; now.Planned {
			needed *= 2
			if now.Ready*alike <= c.Cap() {
				c.For = 0 // the trial is on, and will give better proof
			}
		}
		rise := s.Workers / c.Base.Workers
		if rise >= flatRise && c.Throughput/c.Base.Throughput-1 < flatShare*(rise-1) && now.Behind && c.For >= needed {
			c.State, c.For = Confirmed, 0
		}
	}
	if grew && s.Throughput > min(clearRise, alike*s.Workers/c.Useful)*c.Throughput {
		c.Against++
		return c.Against < liftAfter
	}
	c.Tried, c.Against = s, 0
	c.Throughput += (min(s.Throughput, c.Throughput/alike) - c.Throughput) / ceilingSamples
	return true
}

// judgeTrial sees whether the workers are faster for being fewer, as they must be if they share a limit.
func (c *Ceiling) judgeTrial(s Sample) bool {
	speedUp, expected := s.pace()/(c.Throughput/c.Tried.Workers), c.Tried.Workers/s.Workers
	if speedUp-1 < (expected-1)/2 {
		return false
	}
	// A second sample is asked for only if the first leaves room for doubt.
	if c.For++; s.Throughput >= nearlyAlike*c.Throughput || c.For >= confirmations {
		c.State, c.For = Confirmed, 0
	}
	return true
}

// rest waits for the next probe, and brings it forward if the throughput moves.
func (c *Ceiling) rest(s Sample, seconds float64) {
	c.Wait = max(0, c.Wait-seconds)
	// The workers of the margin have something to do only if the ceiling has risen.
	if s.Throughput < capMargin*c.Throughput && s.Throughput > alike*c.Throughput {
		c.Throughput += (s.Throughput - c.Throughput) / ceilingSamples
		c.For = 0
	} else if c.For++; c.For >= confirmations {
		c.Throughput, c.Wait, c.For = s.Throughput, 0, 0
	}
	if c.Wait == 0 {
		c.State = Probing
	} else {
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
	c.State, c.Tried, c.Wait, c.Against = Confirmed, s, c.Pause, 0
}
