package view

import (
	"cmp"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/prose"
)

// Figures are the four numbers at the head of a pool's page.
type Figures struct {
	Age     Line `json:"age"`
	Waiting Line `json:"waiting"`
	Workers Line `json:"workers"`
	CPU     Line `json:"cpu"`
}

// FiguresOf words a pool's four numbers.
func FiguresOf(pool *api.Pool, now time.Time) Figures {
	figures := Figures{
		Age:     Line{Label: "Oldest message", Value: oldestAge(pool), Text: ageAgainstGoal(pool, now), Tone: ageTone(pool, now)},
		Waiting: Line{Label: "Waiting", Value: waiting(pool), Text: outlook(pool)},
		Workers: Line{Label: "Workers", Value: unknown, Text: boundsText(pool)},
		CPU:     Line{Label: "CPU", Value: cpu(pool), Text: cmp.Or(cpuGoal(pool.Settings), "no CPU rule")},
	}
	if workers := pool.Workers; workers != nil {
		figures.Workers.Value = prose.Count(workers.Ready) + when(workers.Ready != workers.Desired, " of "+prose.Count(workers.Desired))
	}
	return figures
}

func ageAgainstGoal(pool *api.Pool, now time.Time) string {
	goal := prose.Seconds(ageGoal(pool.Settings)) + " target"
	if pool.Settings.TargetAgeSeconds == 0 {
		goal = prose.Seconds(ageGoal(pool.Settings)) + " alert age"
	}
	switch share := ageShare(pool); {
	case pool.Queue != nil && isOutdated(pool, now):
		return remarks("as of "+ago(now.Sub(pool.Time).Seconds()+pool.Queue.StatsLagSeconds), ageGoalText(pool.Settings))
	case pool.Queue != nil && pool.QueueError != "" && share <= 1:
		return remarks("a source is missing", ageGoalText(pool.Settings))
	case ageTone(pool, now) == Plain || ageGoal(pool.Settings) == 0:
		return ageGoalText(pool.Settings)
	case share >= 2:
		return prose.Count(int64(min(share, 1e9))) + "× the " + goal
	case share > 1:
		return "over the " + goal
	default:
		return "within the " + goal
	}
}
