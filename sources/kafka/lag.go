package kafka

import (
	"time"

	"github.com/qscaled/qscaled/scaler"
)

func (p partition) uncommitted() bool { return p.commit == noOffset }

func (p partition) hasRecords() bool { return p.end > p.start }

// committedBeyondEnd means that the topic was truncated or recreated since the commit.
func (p partition) committedBeyondEnd() bool { return p.commit > p.end }

// position is where a worker would begin reading the partition. Most clients begin
// at the end of one that has no commit, so its log counts only if the user says otherwise.
func (s *source) position(p partition) int64 {
	if p.uncommitted() && s.offsetReset != resetEarliest {
		return p.end
	}
	return min(max(p.commit, p.start), p.end)
}

// needsWorker reports that the partition's lag cannot be known until a worker has committed in it.
func (s *source) needsWorker(p partition) bool {
	if p.uncommitted() {
		// Under latest, records are lost if they arrive before a worker has a position.
		return s.offsetReset == resetLatest || s.offsetReset == "" && p.hasRecords()
	}
	return p.committedBeyondEnd() && p.hasRecords()
}

// queue has no in-flight count: a record is part of the lag until it is committed.
func (s *source) queue(partitions survey, now time.Time) scaler.Queue {
	var (
		lag, ends            int64
		age                  float64
		dated, undated, wake bool
	)
	for _, p := range partitions {
		ends += p.end
		wake = wake || s.needsWorker(p)
		front := s.peeker.front(p, s.position(p))
		behind := p.end - front.next
		if behind == 0 || !front.found && behind <= s.lagTolerance {
			continue
		}
		lag += behind
		if front.time.IsZero() {
			undated = true
		} else {
			dated, age = true, max(age, now.Sub(front.time).Seconds())
		}
	}
	queue := scaler.Queue{Ready: lag, EnqueuedTotal: &ends, CompletedTotal: new(ends - lag), MaxWorkers: new(len(partitions))}
	if wake {
		queue.Ready = max(lag, 1)
	}
	if dated || !undated {
		queue.OldestAgeSeconds, queue.OldestAgeEstimated = &age, undated
	}
	return queue
}
