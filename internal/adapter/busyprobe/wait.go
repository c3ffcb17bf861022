package busyprobe

import "time"

const (
	// abandonedAfter is how long a target may be read with no attempt to scale down before its wait is over.
	abandonedAfter = time.Minute
	// shortestBreak is the least time between two reads that can mean a time on standby.
	shortestBreak = 5 * time.Minute
)

// A Wait times a scale-down that is waiting for busy workers, across the polls that attempt it.
// The zero value is no wait.
type Wait struct {
	since time.Time
	// firstRead is the first read of the target after the last attempt.
	firstRead, lastRead time.Time
	// readGap is the time between the last two reads. It stands in for the pool's interval, which a target is not told.
	readGap time.Duration
}

// Attempt records an attempt to scale down and returns how long the wait has lasted, which is zero for a new one.
func (w *Wait) Attempt(now time.Time) time.Duration {
	if abandoned := !w.firstRead.IsZero() && now.Sub(w.firstRead) > abandonedAfter; abandoned || w.since.IsZero() {
		w.since = now
	}
	w.firstRead = time.Time{}
	return now.Sub(w.since)
}

// NoteRead records a read of the target. Reads that no attempt follows show that the scale-down
// is no longer wanted. A break in the reads, in which the workers went unwatched, also ends the wait.
func (w *Wait) NoteRead(now time.Time) {
	if !w.lastRead.IsZero() {
		gap := now.Sub(w.lastRead)
		if gap > max(shortestBreak, 2*w.readGap) {
			w.End()
		}
		w.readGap = gap
	}
	if w.lastRead = now; w.firstRead.IsZero() {
		w.firstRead = now
	}
}

// End is for a scale-down that is done or no longer wanted.
func (w *Wait) End() { w.since = time.Time{} }
