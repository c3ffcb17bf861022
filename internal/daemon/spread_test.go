package daemon

import (
	"testing"
	"time"
)

func TestPollsAreSpread(t *testing.T) {
	for _, c := range []struct {
		pools                 int
		interval, longestWait time.Duration
		mostAtOnce            int
	}{
		{1, 5 * time.Second, 0, 1},
		{10, 5 * time.Second, 0, 1},
		{40, 2 * time.Second, 0, 4},
		{1000, 2 * time.Second, 2 * time.Second, 100},
		{1000, 5 * time.Second, 2 * time.Second, 100},
		{1200, time.Minute, 3 * time.Second, 10},
		{1500, 5 * time.Second, 3 * time.Second, 100},
		{10_000, 5 * time.Second, 20 * time.Second, 200},
	} {
		firstPolls, laterPolls := map[time.Duration]int{}, map[time.Duration]int{}
		for i := range c.pools {
			first, phase := turn(i, c.pools, c.interval)
			firstPolls[first]++
			laterPolls[phase%c.interval]++
			if first > c.longestWait || first >= phase+longestSlot || firstPolls[first] > 50 || laterPolls[phase%c.interval] > c.mostAtOnce {
				t.Fatalf("pool %d of %+v: first after %s with %d others, then at %s with %d", i, c, first, firstPolls[first], phase, laterPolls[phase%c.interval])
			}
		}
		// Each slot wakes the process.
		if fewest := c.pools / c.mostAtOnce; len(laterPolls) != fewest {
			t.Errorf("%+v takes %d slots, want %d", c, len(laterPolls), fewest)
		}
	}
}
