package scaler

import "testing"

func TestPrefetchedIsPartOfInFlight(t *testing.T) {
	five := new(int64(5))
	for _, test := range []struct {
		inFlight   *int64
		prefetched int64
		kept       bool
	}{{five, 0, true}, {five, 5, true}, {five, 6, false}, {five, -1, false}, {nil, 0, false}} {
		seen := withoutImpossibleReadings(Observation{Queue: &Queue{InFlight: test.inFlight, Prefetched: &test.prefetched}})
		if kept := seen.Queue.Prefetched != nil; kept != test.kept {
			t.Errorf("%d prefetched: kept is %t, want %t", test.prefetched, kept, test.kept)
		}
	}
}
