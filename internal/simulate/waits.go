package simulate

import (
	"math"
	"time"
)

// droppedBits leaves eight bits of a float32's fraction, so that a bucket is at most 0.4% wide.
const droppedBits = 15

// waits is a histogram of how long messages waited, in seconds.
type waits struct {
	lateAfter    float64
	buckets      []int64
	count, late  int64
	sum, longest float64
}

func newWaits(lateAfter time.Duration) waits {
	return waits{lateAfter: lateAfter.Seconds(), buckets: make([]int64, 1<<(31-droppedBits))}
}

func (w *waits) add(seconds float64) {
	w.buckets[math.Float32bits(float32(max(seconds, 0)))>>droppedBits]++
	w.count++
	w.sum += seconds
	w.longest = max(w.longest, seconds)
	if seconds > w.lateAfter {
		w.late++
	}
}

// percentile is the least wait that the given percentage of messages did not exceed.
func (w *waits) percentile(percent int64) float64 {
	below := int64(0)
	for i, count := range w.buckets {
		if below += count; below*100 >= w.count*percent {
			return min(float64(math.Float32frombits(uint32(i)<<droppedBits)), w.longest)
		}
	}
	return w.longest
}
