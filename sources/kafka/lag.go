package kafka

import (
	"time"

	"github.com/qscaled/qscaled/scaler"
)

func (p partition) uncommitted() bool { return p.commit == noOffset }

// committedBeyondEnd means that the topic was truncated or recreated since the commit.
func (p partition) committedBeyondEnd() bool { return p.commit > p.end }

// position is where a worker would begin reading the partition.
func (s *source) position(p partition) int64 {
	if p.uncommitted() && s.resetToLatest {
		return p.end
	}
	return min(max(p.commit, p.start), p.end)
}

// needsWorker reports that the partition's lag cannot be known until a worker has committed in it.
func (s *source) needsWorker(p partition) bool {
	return p.uncommitted() && s.resetToLatest || p.committedBeyondEnd() && p.end > p.start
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
