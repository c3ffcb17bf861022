package learn

import "math"

const comebackMemory = 1800.0

// Comeback learns whether workers that are no longer wanted tend to be wanted again soon.
type Comeback struct {
	At      float64    `json:"at"`
	Wanted  float64    `json:"wanted"`
	Peaks   [4]float64 `json:"peaks"`
	Balance float64    `json:"balance"`
}

// Add takes the count wanted at now.
func (c *Comeback) Add(now, wanted, least, hold, worth float64) {
	wanted = max(wanted, least)
	width := hold / 3.5
	for range int(min(4, math.Floor(now/width)-math.Floor(c.At/width))) {
		c.Peaks = [4]float64{c.Wanted, c.Peaks[0], c.Peaks[1], c.Peaks[2]}
	}
	held, seconds := max(c.Peaks[0], c.Peaks[1], c.Peaks[2], c.Peaks[3]), now-c.At
	c.Balance *= math.Exp(-seconds / comebackMemory)
	c.Balance -= (held - c.Wanted) * seconds
	c.Balance += max(0, min(wanted, held)-c.Wanted) * worth
	c.At, c.Wanted, c.Peaks[0] = now, wanted, max(c.Peaks[0], wanted)
}

// Pays reports whether holding would have paid.
func (c *Comeback) Pays() bool { return c.Balance > 0 }
