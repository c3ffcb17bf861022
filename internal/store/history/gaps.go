package history

import "time"

// Writing costs more the more pools there are, so the time between writes grows with them.

// GapAfterAll is how long to leave between calls of WriteAll. Its limit keeps what a crash loses of the figures under a minute.
func GapAfterAll(pools int) time.Duration {
	const least, perPool, longest = 5 * time.Second, 250 * time.Millisecond, 50 * time.Second
	return min(max(least, time.Duration(pools)*perPool), longest)
}

// GapAfterUrgent is the least time to leave between calls of WriteUrgent.
func GapAfterUrgent(pools int) time.Duration {
	const least, perPool, longest = 50 * time.Millisecond, 40 * time.Millisecond, 8 * time.Second
	return min(max(least, time.Duration(pools)*perPool), longest)
}
