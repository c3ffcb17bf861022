package busyprobe

import "time"

// abandonedAfter is how long a target may be read with no attempt to scale down before its wait is over.
const abandonedAfter = time.Minute

// A Wait times a scale-down that is waiting for busy workers, across the polls that attempt it.
// The zero value is no wait.
type Wait struct {
	since, lastAttempt time.Time
	// firstRead is the first read of the target after the last attempt.
	firstRead time.Time
}

// Attempt records an attempt to scale down and returns how long the wait has lasted, which is zero
// for a new one. A wait starts again after more than maxGap with no attempt, such as a time on standby.
func (w *Wait) Attempt(now time.Time, maxGap time.Duration) time.Duration {
	abandoned := !w.firstRead.IsZero() && now.Sub(w.firstRead) > abandonedAfter
	if w.since.IsZero() || abandoned || now.Sub(w.lastAttempt) > maxGap {
		w.since = now
	}
	w.lastAttempt, w.firstRead = now, time.Time{}
	return now.Sub(w.since)
}

// NoteRead records a read of the target. Reads that no attempt follows show that the scale-down is no longer wanted.
func (w *Wait) NoteRead(now time.Time) {
	if w.firstRead.IsZero() {
		w.firstRead = now
	}
}

// End is for a scale-down that is done or no longer wanted.
func (w *Wait) End() { *w = Wait{} }
