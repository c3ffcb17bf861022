package view

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler"
)

// readings lists what was read from the queue and the target, and how long ago it was true.
func readings(pool *api.Pool, now time.Time) []Line {
	if pool.Time.IsZero() {
		return []Line{
			{Label: "Queue", Text: pool.Settings.Source, Heading: true},
			{Label: "Workers", Text: pool.Settings.Target, Heading: true},
		}
	}
	workersReadAt := pool.WorkersReadAt
	if workersReadAt.IsZero() || pool.Workers == nil {
		workersReadAt = pool.Time
	}
	sincePoll := now.Sub(pool.Time).Seconds()
	lines := []Line{heading("Queue", pool.Settings.Source, pool.Queue != nil, sincePoll)}
	lines = append(lines, queueReadings(pool, now)...)
	lines = append(lines, heading("Workers", pool.Settings.Target, pool.Workers != nil, now.Sub(workersReadAt).Seconds()))
	return append(lines, workerReadings(pool, sincePoll)...)
}

func heading(label, adapter string, read bool, secondsAgo float64) Line {
	verb := "read "
	if !read {
		verb = "tried "
	}
	return Line{Label: label, Text: remarks(adapter, verb+ago(secondsAgo)), Heading: true}
}

func queueReadings(pool *api.Pool, now time.Time) []Line {
	sincePoll := now.Sub(pool.Time).Seconds()
	var lines []Line
	if pool.QueueError != "" {
		lines = append(lines, Line{Label: "error", Text: pool.QueueError, Tone: Warning})
	}
	queue := pool.Queue
	if queue == nil {
		return lines
	}
	lines = append(lines, Line{Label: "waiting", Value: waiting(pool), Text: remarks(
		when(pool.QueueError != "", "at least: a source is missing"),
		when(queue.Paused, "the queue is paused, so these count as none"),
		outlook(pool),
	)})

	age := Line{Label: "oldest age", Value: oldestAge(pool), Text: remarks(
		when(pool.QueueError != "" && queue.OldestAgeSeconds != nil, "at least"),
		ageGoalText(pool.Settings),
		when(queue.OldestAgeEstimated, "estimated"),
		when(queue.OldestAgeSeconds != nil && queue.StatsLagSeconds >= 1, "as of "+ago(sincePoll+queue.StatsLagSeconds)),
	)}
	if tone := ageTone(pool, now); tone != Fine {
		age.Tone = tone
	}
	inFlight := Line{Label: "in flight", Value: unknown, Text: "the source does not say"}
	if queue.InFlight != nil {
		inFlight.Value, inFlight.Text = prose.Count(*queue.InFlight), when(queue.InFlightPartial, "at least: running jobs may be missing")
		if queue.Prefetched != nil && *queue.Prefetched > 0 {
			inFlight.Text = remarks(inFlight.Text, prose.Count(*queue.Prefetched)+" of them prefetched and still waiting")
		}
	}
	lines = append(lines, age, inFlight)
	if queue.Delayed != nil && *queue.Delayed > 0 {
		lines = append(lines, Line{Label: "delayed", Value: prose.Count(*queue.Delayed), Text: "not due yet"})
	}
	if queue.MaxWorkers != nil {
		lines = append(lines, Line{Label: "useful workers", Value: prose.Count(*queue.MaxWorkers), Text: "the most that can receive at once"})
	}
	return lines
}

func workerReadings(pool *api.Pool, sincePoll float64) []Line {
	workers := pool.Workers
	if workers == nil {
		return []Line{{Label: "error", Text: pool.WorkersError, Tone: Warning}}
	}
	lines := []Line{
		{Label: "asked for", Value: prose.Count(workers.Desired), Text: boundsText(pool)},
		{Label: "ready", Value: prose.Count(workers.Ready)},
	}
	if workers.CPUPercent != nil || pool.Settings.CPUPercent > 0 {
		lines = append(lines, Line{Label: "CPU", Value: cpu(pool), Text: remarks(
			cpuGoal(pool.Settings),
			when(workers.CPUPercent != nil && workers.CPULagSeconds >= 1, "mean from "+ago(sincePoll+workers.CPULagSeconds)),
		)})
	}
	if workers.HoldDown != "" {
		lines = append(lines, Line{Label: "hold", Text: workers.HoldDown, Tone: Held})
	}
	return lines
}

// outlook says where the backlog is heading, if that is known.
func outlook(pool *api.Pool) string {
	switch rate := trend(pool); {
	case rate == unknown || pool.Queue == nil:
		return ""
	case rate[0] == '+':
		return "growing " + rate[1:]
	case rate[0] == '-':
		return remarks("shrinking "+rate[1:], when(pool.DrainSeconds != nil && api.Waiting(pool.Queue) > 0, "gone in "+drain(pool)))
	default:
		return rate
	}
}

// boundsText words the min and max in force.
func boundsText(pool *api.Pool) string {
	var bounds scaler.Bounds
	if pool.Decision != nil {
		bounds = pool.Decision.Bounds
	}
	origins := map[scaler.Origin]string{scaler.OriginSchedule: " (scheduled)", scaler.OriginTarget: " (the target's own)"}
	return "min " + prose.Count(pool.Settings.Min) + origins[bounds.MinOrigin] + ", max " + prose.Count(pool.Settings.Max) + origins[bounds.MaxOrigin]
}

func cpu(pool *api.Pool) string {
	if pool.Workers == nil || pool.Workers.CPUPercent == nil {
		return unknown
	}
	return prose.Number(math.Round(*pool.Workers.CPUPercent)) + "%"
}

func cpuGoal(settings api.Settings) string {
	return when(settings.CPUPercent > 0, "target "+prose.Number(settings.CPUPercent)+"%")
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// remarks joins those that are not empty.
func remarks(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}
