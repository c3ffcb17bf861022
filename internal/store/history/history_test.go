package history_test

import (
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/store/history"
	"github.com/qscaled/qscaled/scaler"
)

func seenAt(second, ready int64) *scaler.Observation {
	return &scaler.Observation{Time: time.Unix(1_800_000_000+second, 0), Queue: &scaler.Queue{Ready: ready}}
}

func TestHoldsAnHourInFixedRoom(t *testing.T) {
	log := history.New(2*time.Second, 120)
	for second := int64(0); second < 4*3600; second += 2 {
		log.Add(seenAt(second, second))
	}
	got := log.Export()
	if span := got.Points[len(got.Points)-1].Time.Sub(got.Points[0].Time); len(got.Points) != 120 || (span-time.Hour).Abs() > time.Minute {
		t.Errorf("%d points span %s", len(got.Points), span)
	}
	for i, p := range got.Points[1:] {
		if gap := p.Time.Sub(got.Points[i].Time).Seconds(); gap > got.StepSeconds+2 {
			t.Fatalf("a gap of %gs with a step of %gs", gap, got.StepSeconds)
		}
	}
}

func TestUnknownStaysUnknown(t *testing.T) {
	log, seen := history.New(time.Second, 10), seenAt(0, 5)
	seen.QueueError, seen.Workers = "one source failed", &scaler.Workers{Desired: 4, CPUPercent: new(11.3)}
	log.Add(seen)
	if p := log.Export().Points[0]; p.Ready != nil || p.InFlight != nil || *p.WorkersDesired != 4 || *p.CPUPercent != 11.3 {
		t.Errorf("point: %+v", p)
	}
}

func TestClockSetBackKeepsThePointsInOrder(t *testing.T) {
	log := history.New(time.Second, 10)
	for _, second := range []int64{0, 100, 101, 50} {
		log.Add(seenAt(second, second))
	}
	if points := log.Export().Points; len(points) != 2 || *points[1].Ready != 50 {
		t.Errorf("points: %+v", points)
	}
}

func TestTrendCoversTheLastMinuteOnly(t *testing.T) {
	log := history.New(2*time.Second, 120)
	if log.Trend(seenAt(0, 9), time.Minute) != nil {
		t.Error("a trend from one reading")
	}
	for second := int64(0); second < 200; second += 2 {
		log.Add(seenAt(second, min(second/100, 1)*(9000-10*second)))
	}
	if trend := log.Trend(seenAt(200, 7000), time.Minute); trend == nil || *trend != -10 {
		t.Errorf("trend %v, want -10", trend)
	}
	if log.Trend(seenAt(5000, 0), time.Minute) != nil {
		t.Error("a trend across a gap")
	}
}

func TestBatchThatIsDrainingIsNotGrowth(t *testing.T) {
	log := history.New(2*time.Second, 120)
	for second := int64(0); second < 120; second += 2 {
		log.Add(seenAt(second, second/100*(50_000-100*(second-100))))
	}
	if trend := log.Trend(seenAt(120, 48_000), time.Minute); trend == nil || *trend != -100 {
		t.Errorf("trend %v, want -100", *trend)
	}
}
