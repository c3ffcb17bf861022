package daemon

import (
	"testing"
	"time"
)

func TestPollsAreSpread(t *testing.T) {
	const interval = 5 * time.Second
	for pools, longestWait := range map[int]time.Duration{1: 0, 10: 0, 1000: 2 * time.Second, 10_000: 20 * time.Second} {
		firstPolls, laterPolls := map[time.Duration]int{}, map[time.Duration]int{}
		for i := range pools {
			first, phase := turn(i, pools, interval)
			firstPolls[first]++
			laterPolls[phase%interval]++
			if first > longestWait || first > phase || firstPolls[first] > 50 || laterPolls[phase%interval] > pools/50+1 {
				t.Fatalf("pool %d of %d: first after %s with %d others, then at %s with %d", i, pools, first, firstPolls[first], phase, laterPolls[phase%interval])
			}
		}
	}
}
