package learn

// Overrun times how long arrivals have outrun what the most workers allowed could do.
type Overrun struct {
	// Since is when it was first seen, or nil if it is not on.
	Since *float64 `json:"since,omitempty"`
	// Seconds is how long it is known to have lasted, and zero unless the latest reading shows it.
	Seconds float64 `json:"seconds,omitempty"`
}

// Observe takes the growth in messages outstanding since the last reading, and how many more the pool could have finished.
func (o *Overrun) Observe(now, growth, spare float64) {
	o.Seconds = 0
	switch {
	case growth > max(0, spare) && o.Since == nil:
		o.Since = new(now)
	case growth > max(0, spare):
		o.Seconds = now - *o.Since
	case growth != 0 || o.Since != nil && now-*o.Since > 4*countsRefresh:
		// Counts that have not moved at all may only be stale.
		o.Since = nil
	}
}
