package alert

import "time"

// refireWithin is how soon after resolving an alert must fire again to count as the same trouble.
const refireWithin = 10 * time.Minute

// clearFor is how long an alert must stay clear to resolve, by how many times in a row it has fired again.
var clearFor = [...]time.Duration{0, 10 * time.Second, 5 * time.Minute}

// A damper keeps an alert whose condition comes and goes from flapping.
type damper struct {
	refires    int
	resolved   bool
	resolvedAt time.Duration
	clear      spell
}

// damp holds back a resolve until the alert has been clear for long enough.
func (d *damper) damp(v verdict, firing bool, now time.Duration) verdict {
	settled := d.clear.lasted(v == resolve, now, clearFor[d.refires])
	switch {
	case v == fire && !firing && d.resolved && now-d.resolvedAt < refireWithin:
		d.refires = min(d.refires+1, len(clearFor)-1)
	case v == fire && !firing:
		d.refires = 0
	case v == resolve && !settled:
		return unchanged
	case v == resolve && firing:
		d.resolved, d.resolvedAt = true, now
	}
	return v
}
