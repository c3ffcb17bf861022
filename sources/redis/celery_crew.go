package redis

import "time"

// claimLimit bounds how long a task that may be another queue's keeps a worker. It is Celery's visibility timeout.
const claimLimit = time.Hour

// A crew follows the workers that may serve one queue from poll to poll.
type crew struct {
	members map[workerID]crewMember

	// These describe the live workers at the last poll.
	live, active int64
	// earliest is the time of the oldest of their last heartbeats.
	earliest time.Time
	// doubtful says that a worker has lately gone silent or shared its id, so active may be too low.
	doubtful bool
	// claimed says that a task still runs which began just after this queue had tasks waiting.
	claimed bool

	// started and finished never fall, and do not move when a worker comes or goes. changes counts those.
	started, finished, changes int64
	// cleared is a time such that no live worker holds, unstarted, a task that was fetched before it.
	cleared time.Time
	// allSilentFrom is when the last worker that was heard can no longer be taken for alive.
	allSilentFrom time.Time
}

type crewMember struct {
	celeryWorker
	live    bool
	cleared time.Time
	// A worker starts tasks in order, so by the start numbered passStart it has passed all it held at passFrom.
	passStart int64
	passFrom  time.Time
	// claimUntil is the number of its finished tasks at which those that may be this queue's have all ended.
	claimUntil int64
	claimedAt  time.Time
}

// update takes in the heartbeats. held is the number of tasks that all workers hold,
// and lastWaiting is when this queue was last known to have a task that had not started.
func (c *crew) update(heard hearing, held int64, lastWaiting, now time.Time) {
	members := make(map[workerID]crewMember, len(heard.workers))
	c.live, c.active, c.earliest, c.doubtful, c.claimed = 0, 0, now, false, false
	cleared := now
	for id, worker := range heard.workers {
		before := c.members[id]
		m := before
		m.celeryWorker, m.live = worker, !worker.offline && now.Before(worker.silentFrom())
		c.started += max(0, m.started-before.started)
		c.finished += max(0, m.finished-before.finished)
		if m.live != before.live || m.processed < before.processed {
			c.changes++
		}
		// Any new task began after the heartbeat before, which a loaded worker may have followed late.
		began := later(before.heard, m.heard.Add(-missedHeartbeats*m.period))
		if m.processed > before.processed && !lastWaiting.Before(began) {
			m.claimUntil, m.claimedAt = m.processed, now
		}
		if m.started >= m.passStart {
			m.cleared = m.passFrom
			// Twice the number allows for starts that have not been heard of yet.
			m.passStart, m.passFrom = m.started+2*held+m.mostActive+1, now
		}
		members[id] = m

		c.allSilentFrom = later(c.allSilentFrom, m.silentFrom())
		c.doubtful = c.doubtful || !m.live && !m.offline || now.Sub(m.clashed) < forgetAfter
		if m.live {
			c.live, c.active = c.live+1, c.active+m.active
			c.earliest, cleared = earlier(c.earliest, m.heard), earlier(cleared, later(m.cleared, m.freeAt))
			c.claimed = c.claimed || m.active > 0 && m.processed-m.active < m.claimUntil && now.Sub(m.claimedAt) < claimLimit
		}
	}
	c.members = members
	if c.live == 0 {
		// Whatever was fetched after the last worker fell silent is held by one that sends no heartbeats.
		cleared = earlier(now.Add(-hearingTime), c.allSilentFrom)
	}
	if heard.complete {
		c.cleared = later(c.cleared, cleared)
	}
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
