package sqs

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/qscaled/qscaled/internal/adapter/awsconn"
	"github.com/qscaled/qscaled/scaler"
)

func minute(n float64) time.Time {
	return time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC).Add(time.Duration(n * float64(time.Minute)))
}

// from makes a point a minute, beginning at minute first.
func from(first int, values ...float64) (points []awsconn.Point) {
	for i, value := range values {
		points = append(points, awsconn.Point{Start: minute(float64(first + i)), Value: value})
	}
	return points
}

func fetched(at float64, ages, sent, deleted []awsconn.Point) awsconn.Reading {
	return awsconn.Reading{
		From: minute(at).Truncate(awsconn.Period).Add(-awsconn.Window), At: minute(at),
		Series: [][]awsconn.Point{ageSeries: ages, sentSeries: sent, deletedSeries: deleted},
	}
}

func show[T any](value *T) string {
	if value == nil {
		return "?"
	}
	return fmt.Sprint(*value)
}

func (s *stats) shown(ready int64, now time.Time) string {
	queue := scaler.Queue{Ready: ready}
	s.fill(&queue, now)
	return fmt.Sprintf("age %s, sent %s, deleted %s, lag %v", show(queue.OldestAgeSeconds), show(queue.EnqueuedTotal), show(queue.CompletedTotal), queue.StatsLagSeconds)
}

func TestStats(t *testing.T) {
	type step struct {
		reading awsconn.Reading
		want    string
	}
	const unknown = "age ?, sent ?, deleted ?, lag 0"
	first := step{fetched(3.5, from(0, 10, 70), from(0, 100, 200), from(0, 1, 2)), "age 70, sent 300, deleted 3, lag 90"}
	for name, steps := range map[string][]step{
		"nothing fetched yet": {{awsconn.Reading{}, unknown}},
		"no points":           {{fetched(3, nil, nil, nil), unknown}},
		"overlapping windows count a minute once": {
			first, first,
			{fetched(4.5, from(0, 10, 70, 130), from(0, 100, 200, 400), from(0, 1, 2, 4)), "age 130, sent 700, deleted 7, lag 90"},
		},
		"a running minute is left out": {
			{fetched(1.5, from(0, 10, 40), from(0, 100, 5), from(0, 1, 1)), "age 10, sent 100, deleted 1, lag 30"},
		},
		"a late correction comes with the next minute": {
			first,
			{fetched(4.5, from(0, 10, 70), from(0, 100, 250), from(0, 1, 2)), "age 70, sent 300, deleted 3, lag 150"},
			{fetched(5.5, from(0, 10, 70, 0), from(0, 90, 250, 0), from(0, 1, 2, 0)), "age 0, sent 350, deleted 3, lag 150"},
		},
		"series wait for one a little behind": {
			{fetched(3, from(0, 10, 70, 130), from(0, 100, 200, 400), from(0, 1, 2)), "age 70, sent 300, deleted 3, lag 60"},
		},
		"a series far behind is unknown": {
			{fetched(5, from(0, 10), from(0, 1, 1, 1, 1, 1), from(0, 9)), "age ?, sent 5, deleted ?, lag 0"},
		},
		"age alone": {
			{fetched(3.5, from(0, 10, 70), nil, nil), "age 70, sent ?, deleted ?, lag 90"},
			{fetched(4.5, from(3, 190, 220), nil, nil), "age 220, sent ?, deleted ?, lag 0"},
		},
		"a failure hides the figures and loses no count": {
			first,
			{awsconn.Reading{At: minute(4.5), Err: errors.New("denied")}, unknown},
			{fetched(5.5, from(2, 0, 5), from(0, 100, 200, 400, 800), from(0, 1, 2, 4, 8)), "age 5, sent 1500, deleted 15, lag 90"},
		},
		"minutes that were missed reset the totals": {
			first,
			{fetched(60, from(58, 1), from(57, 900, 900), from(57, 9, 9)), "age 1, sent 0, deleted 0, lag 60"},
			{fetched(61, from(59, 2), from(57, 900, 900, 50), from(57, 9, 9, 5)), "age 2, sent 50, deleted 5, lag 60"},
		},
		"a clock set back does not freeze the totals": {
			first,
			{fetched(-60, from(-62, 1), from(-62, 7), from(-62, 7)), "age 1, sent 0, deleted 0, lag 60"},
			{fetched(-59, from(-61, 2), from(-62, 7, 8), from(-62, 7, 9)), "age 2, sent 8, deleted 9, lag 60"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var s stats
			for i, step := range steps {
				s.update(step.reading)
				if got := s.shown(1, step.reading.At); got != step.want {
					t.Errorf("step %d: got %s, want %s", i, got, step.want)
				}
			}
		})
	}

	var s stats
	s.update(first.reading)
	for _, c := range []struct{ name, got, want string }{
		{"between fetches", s.shown(1, minute(4)), "age 70, sent 300, deleted 3, lag 120"},
		{"with nothing waiting", s.shown(0, minute(4)), "age 0, sent 300, deleted 3, lag 120"},
		{"long after the fetch", s.shown(1, minute(18)), unknown},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, c.got, c.want)
		}
	}
}

func TestATotalIsTheTrueSumAsOfItsLag(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		perMinute := rapid.SliceOfN(rapid.IntRange(0, 100_000), 60, 60).Draw(t, "sent")
		var s stats
		for now := 5.0; now < 60; now += float64(rapid.IntRange(1, 12).Draw(t, "quarter minutes")) / 4 {
			var points []awsconn.Point
			published := int(now) - rapid.IntRange(0, 4).Draw(t, "minutes late")
			for m := max(0, int(now)-10); m <= published; m++ {
				points = append(points, from(m, float64(perMinute[m]))...)
			}
			s.update(fetched(now, nil, points, points))
			var queue scaler.Queue
			s.fill(&queue, minute(now))

			var want int64
			for _, n := range perMinute[:int(now-queue.StatsLagSeconds/60)] {
				want += int64(n)
			}
			if got := show(queue.EnqueuedTotal); got != fmt.Sprint(want) {
				t.Fatalf("at minute %v with a lag of %vs: got %s, want %d", now, queue.StatsLagSeconds, got, want)
			}
		}
	})
}
