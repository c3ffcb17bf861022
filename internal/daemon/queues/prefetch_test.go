package queues

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/qscaled/qscaled/scaler"
)

func TestMergesPrefetchedAndPartial(t *testing.T) {
	holding := func(inFlight, prefetched int64) scaler.Queue {
		return scaler.Queue{InFlight: &inFlight, Prefetched: &prefetched}
	}
	partial := func(inFlight int64) scaler.Queue { return scaler.Queue{InFlight: &inFlight, InFlightPartial: true} }
	for name, test := range map[string]struct{ a, b, want scaler.Queue }{
		"both are exact":       {holding(7, 5), holding(3, 1), holding(10, 6)},
		"one is partial":       {holding(7, 5), partial(1), partial(8)},
		"one has no in_flight": {holding(7, 5), scaler.Queue{}, partial(7)},
		"neither has":          {},
	} {
		test.a.OldestAgeSeconds, test.b.OldestAgeSeconds, test.want.OldestAgeSeconds = new(0.0), new(0.0), new(0.0)
		if diff := cmp.Diff(test.want, *merge([]Reading{{Queue: &test.a}, {Queue: &test.b}}).Queue); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAPrefetchedMessageGoesOnAgeing(t *testing.T) {
	var ages ageEstimator
	sent := time.Now()
	ages.observe(sent, scaler.Queue{Ready: 7, InFlight: new(int64(0)), Prefetched: new(int64(0))})
	if age, _ := ages.observe(sent.Add(time.Minute), scaler.Queue{InFlight: new(int64(7)), Prefetched: new(int64(5))}); age != time.Minute {
		t.Errorf("got %s, want a minute", age)
	}
}
