// Package view puts a pool's state into words, once, for the terminal and the dashboard alike.
package view

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/scaler"
)

// A Tone says how much attention something deserves.
type Tone string

// The tones. Plain is for what is neither good nor bad.
const (
	Plain    Tone = ""
	Alerting Tone = "alerting"
	Warning  Tone = "warning"
	Held     Tone = "held"
	Unpolled Tone = "unpolled"
	Fine     Tone = "fine"
)

var worstFirst = []Tone{Alerting, Warning, Held, Unpolled, Fine}

// Health is a pool's condition in a word or two.
type Health struct {
	Tone  Tone   `json:"tone"`
	State string `json:"state"`
}

// HealthOf names the worst thing about a pool.
func HealthOf(pool *api.Pool, now time.Time) Health {
	switch {
	case len(pool.Alerts) > 0:
		return Health{Alerting, alertLabel(sortedAlerts(pool)[0].Name)}
	case pool.Time.IsZero():
		return Health{Unpolled, "not polled"}
	case isOutdated(pool, now):
		return Health{Warning, "stale"}
	case isBlind(pool):
		return Health{Warning, "blind"}
	case pool.Blocked != "":
		return Health{Warning, "blocked"}
	case pool.Decision != nil && pool.Decision.Diagnosis != nil && pool.Decision.Diagnosis.Constraint == scaler.ConstraintStalled:
		return Health{Warning, "stalled"}
	case ageShare(pool) > 1:
		return Health{Warning, "late"}
	case oldestAge(pool) == unknown:
		return Health{Warning, "age unknown"}
	case pool.Override.ActiveAt(now):
		return Health{Held, overrideState(pool.Override)}
	default:
		return Health{Fine, "ok"}
	}
}

func isBlind(pool *api.Pool) bool {
	return pool.QueueError != "" || pool.WorkersError != "" || (pool.Decision != nil && pool.Decision.Blind != "")
}

func fires(pool *api.Pool, name api.AlertName) bool {
	return slices.ContainsFunc(pool.Alerts, func(alert api.Alert) bool { return alert.Name == name })
}

// isStale allows for a few polls, and for one that runs to its deadline.
func isStale(pool *api.Pool, now time.Time) bool {
	return !pool.Time.IsZero() && now.Sub(pool.Time).Seconds() > 3*pool.Settings.IntervalSeconds+15
}

// longestLagSeconds allows for CloudWatch, whose figures are a few minutes old when all is well.
const longestLagSeconds = 10 * 60

// lags reports whether the source answers with figures too old to say how the queue is now.
func lags(pool *api.Pool) bool {
	return pool.Queue != nil && pool.Queue.StatsLagSeconds > longestLagSeconds
}

func isOutdated(pool *api.Pool, now time.Time) bool { return isStale(pool, now) || lags(pool) }

// ageInDoubt reports whether the oldest message may be any amount older than it is shown to be.
func ageInDoubt(pool *api.Pool, now time.Time) bool {
	return oldestAge(pool) == unknown || pool.QueueError != "" || isOutdated(pool, now)
}

// sortedAlerts keeps to the order of api.AlertNames, which has the one that users feel first.
func sortedAlerts(pool *api.Pool) []api.Alert {
	return slices.SortedStableFunc(slices.Values(pool.Alerts), func(a, b api.Alert) int {
		return slices.Index(api.AlertNames, a.Name) - slices.Index(api.AlertNames, b.Name)
	})
}

func alertLabel(name api.AlertName) string { return strings.ReplaceAll(string(name), "_", " ") }

// ageGoal is the age that a pool should stay under.
func ageGoal(settings api.Settings) float64 {
	return cmp.Or(settings.TargetAgeSeconds, settings.AlertAgeSeconds)
}

// ageShare is the oldest age over its goal, or 0 if either is unknown.
func ageShare(pool *api.Pool) float64 {
	goal := ageGoal(pool.Settings)
	if pool.Queue == nil || pool.Queue.OldestAgeSeconds == nil || goal <= 0 {
		return 0
	}
	return min(*pool.Queue.OldestAgeSeconds/goal, math.MaxFloat32)
}

// WorstFirst returns the pools by tone, then by how far their oldest message is towards its goal, then by name.
// An age in doubt counts as the highest, so that a pool does not sink when its queue stops answering.
func WorstFirst(pools []*api.Pool, now time.Time) []*api.Pool {
	type ranked struct {
		pool     *api.Pool
		tone     int
		quarters float64 // coarse, so that a live list does not reshuffle on every poll
	}
	ranking := make([]ranked, len(pools))
	for i, pool := range pools {
		ranking[i] = ranked{pool, slices.Index(worstFirst, HealthOf(pool, now).Tone), math.Floor(4 * ageShare(pool))}
		if ageInDoubt(pool, now) {
			ranking[i].quarters = math.Inf(1)
		}
	}
	slices.SortFunc(ranking, func(a, b ranked) int {
		return cmp.Or(a.tone-b.tone, cmp.Compare(b.quarters, a.quarters), strings.Compare(a.pool.Pool, b.pool.Pool))
	})
	sorted := make([]*api.Pool, len(pools))
	for i, entry := range ranking {
		sorted[i] = entry.pool
	}
	return sorted
}

// A Notice is something about the whole daemon that a reader must know before trusting its pools.
type Notice struct {
	Tone  Tone   `json:"tone"`
	Title string `json:"title"`
	Text  string `json:"text"`
}

// Notices lists what is unusual about the daemon and the pools it was asked about.
func Notices(daemon api.Daemon, pools []*api.Pool) []Notice {
	notices := []Notice{}
	if daemon.Role == api.RoleStandby {
		holder := "the copy that holds the lease"
		if daemon.LeaseHolder != "" {
			holder = daemon.LeaseHolder + ", which holds the lease"
		}
		notices = append(notices, Notice{Held, "Standing by", "This copy polls and scales nothing. For live figures, ask " + holder + "."})
	}
	if daemon.LeaseError != "" {
		notices = append(notices, Notice{Alerting, "Lease failing", daemon.LeaseError})
	}
	if daemon.IncludeError != "" {
		notices = append(notices, Notice{Warning, "Included file failed", daemon.IncludeError})
	}
	if daemon.ReloadError != "" && daemon.ReloadError != daemon.IncludeError {
		notices = append(notices, Notice{Warning, "Reload refused, old configuration still in use", daemon.ReloadError})
	}
	notices = append(notices, DiscoveryNotices(daemon.Discovery, MostRefusalsShown)...)
	if len(daemon.RestartNeeded) > 0 {
		notices = append(notices, Notice{Warning, "Restart needed",
			"A reload cannot change " + strings.Join(daemon.RestartNeeded, ", ") + ". Restart qscaled to apply the new configuration in full."})
	}
	if daemon.StateError != "" {
		notices = append(notices, Notice{Warning, "State not saved, scaling continues", daemon.StateError})
	}
	if len(pools) > 0 && !slices.ContainsFunc(pools, func(pool *api.Pool) bool { return !pool.Settings.DryRun }) {
		notices = append(notices, Notice{Held, "Dry run", "Decisions are shown, but no count is changed."})
	}
	return notices
}
