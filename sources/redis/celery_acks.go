package redis

import "time"

// An ackMode says when a task leaves the unacked hash. Neither tasks nor heartbeats state it.
type ackMode int

const (
	acksUnknown ackMode = iota
	acksEarly           // as it starts, which is Celery's default
	acksLate            // as it ends
)

// earlyStreak is how many comparisons in a row must find far more tasks running than held.
// With late acknowledgement the opposite is as likely, so that is a chance of 1 in 30,000.
const earlyStreak = 15

// An ackObserver works out the mode by comparing the hash with the heartbeats.
type ackObserver struct {
	mode ackMode
	// recent are the last three tallies. Every worker was heard between each and the next.
	recent [3]ackTally
	streak int
}

// An ackTally is the crew's counts as last heard, and the hash as read just after.
type ackTally struct {
	at                                 time.Time
	active, started, finished, changes int64
	// ours and all count the tasks that are due, of this queue and of every queue.
	ours, all int64
}

func (o *ackObserver) observe(workers *crew, ours, all int64, now time.Time) {
	if !workers.earliest.After(o.recent[2].at) {
		return
	}
	a, b, c := o.recent[1], o.recent[2], ackTally{now, workers.active, workers.started, workers.finished, workers.changes, ours, all}
	o.recent = [3]ackTally{a, b, c}

	// Short tasks give no proof, since none runs from one heartbeat to the next.
	if c.active > 2*c.all {
		o.streak++
	} else if c.all > 0 {
		o.streak = 0
	}
	ranThroughout, left := c.active-(c.started-b.started), a.ours-b.ours
	switch {
	case o.streak >= earlyStreak, b.changes == c.changes && ranThroughout > b.all:
		o.mode = acksEarly
	case a.changes == c.changes && left > c.started-a.started && left <= c.finished-a.finished:
		// More tasks left the hash than started, and as many ended.
		o.mode = acksLate
	}
}
