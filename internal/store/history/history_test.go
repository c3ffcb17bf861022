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
