package view

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler"
)

const (
	unknown = "?"
	// none stands for a figure that does not apply, such as the time to drain an empty queue.
	none = "-"
)

// A Summary is a pool's row in a list.
type Summary struct {
	Pool string `json:"pool"`
	// Labels are each name=value.
	Labels []string `json:"labels,omitempty"`
	Health
	// Tags holds what else is unusual: further alerts, an override, a dry run.
	Tags []Health `json:"tags,omitempty"`

	Waiting   string `json:"waiting"`
	OldestAge string `json:"oldest_age"`
	// AgeGoal says what AgeShare is a share of.
	AgeGoal  string  `json:"age_goal"`
	AgeShare float64 `json:"age_share"`
	AgeTone  Tone    `json:"age_tone"`
	Workers  string  `json:"workers"`
	Trend    string  `json:"trend"`
	Drain    string  `json:"drain"`
	Reason   string  `json:"reason"`
}

// Summarize words a pool's row.
func Summarize(pool *api.Pool, now time.Time) Summary {
	health := HealthOf(pool, now)
	return Summary{
		Pool:      pool.Pool,
		Labels:    pool.Labels.Pairs(),
		Health:    health,
		Tags:      tags(pool, health, now),
		Waiting:   waiting(pool),
		OldestAge: oldestAge(pool),
		AgeGoal:   ageGoalText(pool.Settings),
		AgeShare:  math.Round(100*ageShare(pool)) / 100,
		AgeTone:   ageTone(pool, now),
		Workers:   workers(pool),
		Trend:     trend(pool),
		Drain:     drain(pool),
		Reason:    reason(pool, now),
	}
}

// States lists everything that a pool's row is labelled with, worst first.
func States(pool *api.Pool, now time.Time) []Health {
	health := HealthOf(pool, now)
	return append([]Health{health}, tags(pool, health, now)...)
}

func tags(pool *api.Pool, health Health, now time.Time) []Health {
	var list []Health
	add := func(tone Tone, state string) {
		if state != health.State {
			list = append(list, Health{tone, state})
		}
	}
	for _, alert := range sortedAlerts(pool) {
		add(Alerting, alertLabel(alert.Name))
	}
	if isOutdated(pool, now) {
		add(Warning, "stale")
	}
	if isBlind(pool) && !fires(pool, api.AlertBlind) {
		add(Warning, "blind")
	}
	if pool.Blocked != "" && !fires(pool, api.AlertBlocked) {
		add(Warning, "blocked")
	}
	if pool.Override.ActiveAt(now) {
		add(Held, overrideState(pool.Override))
	}
	if pool.Settings.DryRun {
		add(Held, "dry run")
	}
	return list
}

func waiting(pool *api.Pool) string {
	switch {
	case pool.Queue == nil:
		return unknown
	case pool.QueueError != "":
		return prose.Count(api.Waiting(pool.Queue)) + "+"
	default:
		return prose.Count(api.Waiting(pool.Queue))
	}
}

// oldestAge marks an estimate with ~, and with + an age that leaves out a source.
func oldestAge(pool *api.Pool) string {
	queue, partial := pool.Queue, pool.QueueError != ""
	switch {
	case queue == nil:
		return unknown
	case queue.OldestAgeSeconds == nil && api.Waiting(queue) == 0 && !partial:
		return none
	case queue.OldestAgeSeconds == nil:
		return unknown
	default:
		age := *queue.OldestAgeSeconds
		return when(queue.OldestAgeEstimated && age > 0, "~") + prose.Seconds(age) + when(partial, "+")
	}
}

func ageGoalText(settings api.Settings) string {
	switch {
	case settings.TargetAgeSeconds > 0:
		return "target " + prose.Seconds(settings.TargetAgeSeconds)
	case settings.AlertAgeSeconds > 0:
		return "alert at " + prose.Seconds(settings.AlertAgeSeconds)
	default:
		return ""
	}
}

// ageTone is never Fine for an age in doubt, though such an age can still prove a pool late.
func ageTone(pool *api.Pool, now time.Time) Tone {
	if pool.Queue == nil || pool.Queue.OldestAgeSeconds == nil {
		return Plain
	}
	switch alertAge := pool.Settings.AlertAgeSeconds; {
	case alertAge > 0 && *pool.Queue.OldestAgeSeconds > alertAge:
		return Alerting
	case ageShare(pool) > 1:
		return Warning
	case ageInDoubt(pool, now):
		return Plain
	default:
		return Fine
	}
}

// workers writes ready/asked for, and the decision where that differs: 4/4 -> 30.
func workers(pool *api.Pool) string {
	if pool.Workers == nil {
		return unknown
	}
	text := prose.Count(pool.Workers.Ready) + "/" + prose.Count(pool.Workers.Desired)
	if decision := pool.Decision; decision != nil && decision.Replicas != nil && *decision.Replicas != pool.Workers.Desired {
		text += " → " + prose.Count(*decision.Replicas)
	}
	return text
}

func trend(pool *api.Pool) string {
	if pool.TrendPerSecond == nil || pool.QueueError != "" {
		return unknown
	}
	rate, sign := *pool.TrendPerSecond, "+"
	if rate < 0 {
		rate, sign = -rate, "-"
	}
	switch {
	// A backlog that has gone is no longer shrinking, whatever it did in the last minute.
	case rate*60 < 0.5, sign == "-" && pool.Queue != nil && api.Waiting(pool.Queue) == 0:
		return "steady"
	case rate < 1:
		return fmt.Sprintf("%s%.0f/min", sign, math.Round(rate*60))
	default:
		return sign + prose.Number(math.Round(rate*10)/10) + "/s"
	}
}

func drain(pool *api.Pool) string {
	switch {
	case pool.Queue == nil || pool.QueueError != "":
		return unknown
	case api.Waiting(pool.Queue) == 0:
		return none
	case pool.DrainSeconds != nil:
		return wholeSeconds(*pool.DrainSeconds)
	case pool.TrendPerSecond == nil:
		return unknown
	default:
		return none
	}
}

// reason puts first whatever makes the decision's own reason beside the point.
func reason(pool *api.Pool, now time.Time) string {
	if pool.Decision == nil {
		return withReadErrors("no decision yet", pool)
	}
	text := withReadErrors(pool.Decision.Reason, pool)
	if diagnosed(pool, now) {
		text = pool.Decision.Diagnosis.Message
	}
	if pool.Blocked != "" {
		text = "cannot scale: " + pool.Blocked + "; " + text
	}
	if lags(pool) {
		text = lagText(pool) + "; " + text
	}
	if isStale(pool, now) {
		text = "last polled " + ago(now.Sub(pool.Time).Seconds()) + "; " + text
	}
	return text
}

// diagnosed reports whether a pool is in trouble for a known cause. That says more than the sum behind its count.
func diagnosed(pool *api.Pool, now time.Time) bool {
	tone, diagnosis := HealthOf(pool, now).Tone, pool.Decision.Diagnosis
	return (tone == Alerting || tone == Warning) && diagnosis != nil && isCause(diagnosis.Constraint) && pool.QueueError == "" && pool.WorkersError == ""
}

func isCause(constraint scaler.Constraint) bool {
	return constraint != "" && constraint != scaler.ConstraintNone && constraint != scaler.ConstraintUnknown
}

func lagText(pool *api.Pool) string {
	return "the source's figures are from " + ago(pool.Queue.StatsLagSeconds)
}

// withReadErrors adds the causes to a text that says only that something cannot be read.
func withReadErrors(text string, pool *api.Pool) string {
	if pool.WorkersError != "" {
		text += ": " + pool.WorkersError
	}
	if pool.QueueError != "" {
		text += when(pool.WorkersError != "", "; the queue cannot be read either") + ": " + pool.QueueError
	}
	return text
}

// wholeSeconds leaves out fractions, which only flicker on a live page.
func wholeSeconds(seconds float64) string { return prose.Seconds(max(1, math.Round(seconds))) }

func ago(seconds float64) string {
	if seconds < 1 {
		return "just now"
	}
	return wholeSeconds(seconds) + " ago"
}

// overrideText words the pause or pin in force, and how long it has left.
func overrideText(pool *api.Pool, now time.Time) string {
	override, remark := *pool.Override, ""
	// The bounds can move after a pin is made, and then they win.
	if pin := override.Pin; pin != nil && *pin > pool.Settings.Max {
		override.Pin, remark = &pool.Settings.Max, ", as max is now below the pin"
	} else if pin != nil && *pin < pool.Settings.Min {
		override.Pin, remark = &pool.Settings.Min, ", as min is now above the pin"
	}
	if override.Until.IsZero() {
		return held(&override) + " until resumed" + remark
	}
	return held(&override) + " for another " + wholeSeconds(override.Until.Sub(now).Seconds()) + remark
}

func overrideState(override *scaler.Override) string {
	return cmp.Or(when(override.Pin != nil, "pinned"), "paused")
}

func held(override *scaler.Override) string {
	if override.Pin == nil {
		return "paused"
	}
	return "pinned at " + prose.Plural(*override.Pin, "worker")
}

// Confirmation words what a pause, a pin or, given nil, a resume has done.
func Confirmation(pool string, override *scaler.Override, now time.Time) string {
	pool = Clean(pool)
	switch {
	case override == nil:
		return pool + " is resumed: its rules decide the count."
	case override.Until.IsZero():
		return fmt.Sprintf("%s is %s until you run `qscaled resume %[1]s`.", pool, held(override))
	default:
		return fmt.Sprintf("%s is %s for %s, until %s.", pool, held(override), wholeSeconds(override.Until.Sub(now).Seconds()), clock(override.Until, now))
	}
}
