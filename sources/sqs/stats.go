package sqs

import (
	"math"
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/awsconn"
	"github.com/qscaled/qscaled/scaler"
)

const (
	// maxTrail is how far one series may trail the newest before it counts as unknown,
	// and no longer holds the others back.
	maxTrail = 2 * awsconn.Period
	// maxLag is the age at which figures that were not refreshed are dropped.
	maxLag = 15 * time.Minute
)

// The order of a queue's series in a reading.
const (
	ageSeries = iota
	sentSeries
	deletedSeries
)

// metricsOf names the account, or a queue in another one would get the figures of its namesake in ours.
func metricsOf(queue queueURL) []awsconn.Metric {
	metric := func(name, statistic string) awsconn.Metric {
		return awsconn.Metric{
			Namespace: "AWS/SQS", Name: name, Statistic: statistic,
			Account: queue.account, Dimensions: []awsconn.Dimension{{Name: "QueueName", Value: queue.name}},
		}
	}
	return []awsconn.Metric{
		ageSeries:     metric("ApproximateAgeOfOldestMessage", "Maximum"),
		sentSeries:    metric("NumberOfMessagesSent", "Sum"),
		deletedSeries: metric("NumberOfMessagesDeleted", "Sum"),
	}
}

// stats turns CloudWatch's points into an age and two totals that were all true at one moment.
type stats struct {
	fetchedAt time.Time
	// asOf is that moment. It is zero while nothing is known.
	asOf                    time.Time
	age                     *float64
	sentKnown, deletedKnown bool

	sent, deleted counter
	// countedTo is the end of the last minute in the counters.
	countedTo time.Time
}

func (s *stats) update(reading awsconn.Reading) {
	if reading.At.Equal(s.fetchedAt) {
		return
	}
	s.fetchedAt, s.asOf, s.age, s.sentKnown, s.deletedKnown = reading.At, time.Time{}, nil, false, false
	if reading.Err != nil {
		return
	}
	// The sum for a minute that is still running would pass for a fall in traffic.
	sent, deleted := endedBy(reading.Series[sentSeries], reading.At), endedBy(reading.Series[deletedSeries], reading.At)
	ages := reading.Series[ageSeries]

	oldestUseful := newestStart(endedBy(ages, reading.At), sent, deleted).Add(-maxTrail)
	isKnown := func(points []awsconn.Point) bool { return len(points) > 0 && !newestStart(points).Before(oldestUseful) }
	s.sentKnown, s.deletedKnown = isKnown(sent), isKnown(deleted)
	if !isKnown(ages) {
		ages = nil
	}

	// The figures are all as of the last minute that every known series has reached.
	for _, points := range [][]awsconn.Point{ages, sent, deleted} {
		if end := newestStart(points).Add(awsconn.Period); isKnown(points) && (s.asOf.IsZero() || end.Before(s.asOf)) {
			s.asOf = end
		}
	}
	if s.sentKnown || s.deletedKnown {
		s.count(reading, sent, deleted)
		s.asOf = s.countedTo
	} else if s.asOf.After(reading.At) {
		s.asOf = reading.At
	}
	for i, point := range ages {
		// A queue that has just woken may have no point before asOf, and then its first is the nearest.
		if i == 0 || point.Start.Before(s.asOf) {
			s.age = new(point.Value)
		}
	}
}

// count brings the counters up to asOf. They change only together with their time,
// or a late correction would look like messages that came in no time at all.
func (s *stats) count(reading awsconn.Reading, sent, deleted []awsconn.Point) {
	clockWentBack := s.countedTo.After(reading.At)
	if !s.asOf.After(s.countedTo) && !clockWentBack {
		return
	}
	missedMinutes := !s.countedTo.IsZero() && s.countedTo.Before(reading.From)
	s.sent.add(endedBy(sent, s.asOf), reading.From)
	s.deleted.add(endedBy(deleted, s.asOf), reading.From)
	if missedMinutes || clockWentBack {
		// The counters start again, since the scaler ignores a reset but would believe too small a rise.
		s.sent.total, s.deleted.total = 0, 0
	}
	s.countedTo = s.asOf
}

func (s *stats) fill(queue *scaler.Queue, now time.Time) {
	lag := now.Sub(s.asOf)
	if s.asOf.IsZero() || lag > maxLag {
		return
	}
	queue.StatsLagSeconds = max(0, lag.Round(time.Millisecond).Seconds())
	if s.age != nil {
		queue.OldestAgeSeconds = new(*s.age)
		if queue.Ready == 0 {
			// CloudWatch's age is late, and also covers messages that are being worked on.
			*queue.OldestAgeSeconds = 0
		}
	}
	if s.sentKnown {
		queue.EnqueuedTotal = new(s.sent.total)
	}
	if s.deletedKnown {
		queue.CompletedTotal = new(s.deleted.total)
	}
}

// A counter adds up per-minute sums. Each fetch repeats the recent minutes, whose sums may have grown.
type counter struct {
	total int64
	// counted holds what each minute that may be shown again has added so far.
	counted []awsconn.Point
}

func (c *counter) add(points []awsconn.Point, from time.Time) {
	c.counted = slices.DeleteFunc(c.counted, func(p awsconn.Point) bool { return p.Start.Before(from) })
	for _, point := range points {
		if point.Start.Before(from) {
			continue
		}
		i := slices.IndexFunc(c.counted, func(p awsconn.Point) bool { return p.Start.Equal(point.Start) })
		if i < 0 {
			i, c.counted = len(c.counted), append(c.counted, awsconn.Point{Start: point.Start})
		}
		if sum := math.Round(point.Value); sum > c.counted[i].Value {
			c.total += int64(sum - c.counted[i].Value)
			c.counted[i].Value = sum
		}
	}
}

// endedBy returns the points whose minute was over at t.
func endedBy(points []awsconn.Point, t time.Time) []awsconn.Point {
	if i := slices.IndexFunc(points, func(p awsconn.Point) bool { return p.Start.Add(awsconn.Period).After(t) }); i >= 0 {
		return points[:i]
	}
	return points
}

// newestStart returns the start of the newest point in any series, or zero if there is none.
func newestStart(series ...[]awsconn.Point) (newest time.Time) {
	for _, points := range series {
		if n := len(points); n > 0 && points[n-1].Start.After(newest) {
			newest = points[n-1].Start
		}
	}
	return newest
}
