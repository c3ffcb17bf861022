package pool

import (
	"time"

	"github.com/qscaled/qscaled/internal/daemon/wallclock"
)

// jumpTolerance is how far the two clocks may drift apart between polls before the wall clock is said to have jumped.
const jumpTolerance = time.Second

// watchClock measures how long a pool has been watched without a break.
type watchClock struct {
	watched        time.Duration
	last, lastWall time.Time
}

// read returns the time of day, and whether the time since the last reading cannot be counted:
// this is the first, the process was frozen or standing by, or the wall clock jumped.
func (c *watchClock) read(longestGap time.Duration) (wall time.Time, resumed bool) {
	now, wall := time.Now(), wallclock.Now()
	elapsed := now.Sub(c.last)
	resumed = c.last.IsZero() || elapsed > longestGap || (wall.Sub(c.lastWall)-elapsed).Abs() > jumpTolerance
	if !resumed {
		c.watched += elapsed
	}
	c.last, c.lastWall = now, wall
	return wall, resumed
}
