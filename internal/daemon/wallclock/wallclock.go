// Package wallclock is the daemon's one way to read the time of day, which can jump.
// Lengths of time are measured with time.Now, which cannot.
// The fault tests build the daemon with this file replaced by a clock that they can set.
package wallclock

import "time"

// Now returns the time of day in UTC, with no monotonic reading.
func Now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
