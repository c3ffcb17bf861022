package cpumean_test

import (
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/cpumean"
)

func TestMeanLeavesOutYoungRestartedAndSilentWorkers(t *testing.T) {
	var tracker cpumean.Tracker
	for second := int64(0); second <= 300; second += 10 {
		now := time.Unix(second, 0)
		tracker.AddTotal("half", now, float64(second)/2)
		tracker.AddPercent("quarter", now, 25)
		tracker.AddTotal("restarted", now, float64(second%290))
		if second >= 280 {
			tracker.AddPercent("young", now, 100)
		}
		if second <= 100 {
			tracker.AddPercent("silent", now, 100)
		}
		if percent, _ := tracker.Mean(now); (percent == nil) != (second < 30) {
			t.Fatalf("at %ds the mean is %v", second, percent)
		}
	}
	if percent, lag := tracker.Mean(time.Unix(305, 0)); *percent != 37.5 || lag != 35 {
		t.Errorf("%g%% begun %gs ago, want 37.5%% and 35s", *percent, lag)
	}
	tracker.Retain(func(worker string) bool { return worker == "half" })
	if percent, _ := tracker.Mean(time.Unix(305, 0)); *percent != 50 {
		t.Errorf("%g%%, want 50%%", *percent)
	}
}
