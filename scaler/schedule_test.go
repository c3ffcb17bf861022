package scaler_test

import (
	"testing"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

func TestScheduledBounds(t *testing.T) {
	berlin := func(cron string, length time.Duration) []scaler.Schedule {
		return []scaler.Schedule{{Cron: cron, Duration: length, Timezone: "Europe/Berlin", Min: new(10)}}
	}
	for _, c := range []struct {
		name      string
		schedules []scaler.Schedule
		minAt     map[string]int
	}{
		{"office hours in winter and summer", berlin("0 8 * * mon-fri", 10*time.Hour), map[string]int{
			"2026-01-05T06:59:59Z": 1, "2026-01-05T07:00:00Z": 10, "2026-01-05T16:59:59Z": 10, "2026-01-05T17:00:00Z": 1,
			"2026-01-10T09:00:00Z": 1, "2026-07-06T05:59:59Z": 1, "2026-07-06T06:00:00Z": 10,
		}},
		{"a start that summer time skips happens at the change", berlin("30 2 * * *", time.Hour), map[string]int{
			"2026-03-29T00:59:59Z": 1, "2026-03-29T01:00:00Z": 10, "2026-03-29T01:59:59Z": 10, "2026-03-29T02:00:00Z": 1,
		}},
		{"a start that winter time repeats happens once", berlin("30 2 * * *", 20*time.Minute), map[string]int{
			"2026-10-25T00:30:00Z": 10, "2026-10-25T00:50:00Z": 1, "2026-10-25T01:30:00Z": 1,
		}},
		{"every minute covers the hour that winter time repeats", berlin("* * * * 0,6", time.Minute), map[string]int{
			"2026-10-25T00:59:59Z": 10, "2026-10-25T01:00:00Z": 10, "2026-10-25T01:30:30Z": 10, "2026-10-25T02:00:00Z": 10, "2026-10-25T23:00:00Z": 1,
		}},
		{"a range of hours starts in both of the repeated ones", berlin("30 1-3 * * *", 10*time.Minute), map[string]int{
			"2026-10-25T00:35:00Z": 10, "2026-10-25T01:29:59Z": 1, "2026-10-25T01:30:00Z": 10, "2026-10-25T01:40:00Z": 1,
		}},
		{"winter time adds no start to a range that ends before it", berlin("* 0-1 * * *", time.Hour), map[string]int{
			"2026-10-25T00:58:00Z": 10, "2026-10-25T01:10:00Z": 1,
		}},
		{"a spell runs past midnight", berlin("0 22 * * 7", 4*time.Hour), map[string]int{
			"2026-01-04T20:59:00Z": 1, "2026-01-05T00:30:00Z": 10, "2026-01-05T21:30:00Z": 1,
		}},
		{"a range ending on day 7", berlin("0 12 * * 6-7", time.Hour), map[string]int{
			"2026-01-02T11:30:00Z": 1, "2026-01-03T11:30:00Z": 10, "2026-01-04T11:30:00Z": 10,
		}},
		{"the last day of a leap year beyond the zone's table", berlin("0 8 * * *", time.Hour), map[string]int{
			"2040-12-31T06:59:00Z": 1, "2040-12-31T07:30:00Z": 10, "2041-01-01T07:30:00Z": 10, "2028-12-31T07:30:00Z": 10,
		}},
		{"UTC by default", []scaler.Schedule{{Cron: "0 8 * * *", Duration: time.Hour, Min: new(0)}}, map[string]int{
			"2026-07-06T07:30:00Z": 1, "2026-07-06T10:30:00+02:00": 0,
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newRig(t, scaler.Policy{Min: 1, Max: 30, BacklogPerWorker: 30, Schedule: c.schedules}, 0).scaler
			for text, want := range c.minAt {
				at, err := time.Parse(time.RFC3339, text)
				if err != nil {
					t.Fatal(err)
				}
				if least, most := s.Bounds(at); least != want || most != 30 {
					t.Errorf("at %s: %d to %d, want %d to 30", text, least, most, want)
				}
			}
		})
	}
}

func TestOverlappingSchedulesTakeTheHighest(t *testing.T) {
	policy := withoutWindow(scaler.Policy{Min: 1, Max: 30, BacklogPerWorker: 30, Schedule: []scaler.Schedule{
		{Cron: "0 0 * * *", Duration: 2 * time.Minute, Min: new(5), Max: new(8)},
		{Cron: "1 0 * * *", Duration: 2 * time.Minute, Min: new(2), Max: new(50)},
	}})
	newRig(t, policy, 1).queue(0, 0).keeps(5, 2*time.Minute).keeps(2, time.Minute).decides(1)
	newRig(t, policy, 1).queue(9000, 0).keeps(8, time.Minute).keeps(50, 2*time.Minute).decides(30)
}
