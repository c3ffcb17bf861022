package metrics

import (
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/api"
)

var (
	queueReady       = gauge("queue_ready", "Messages that a worker could take now.", "pool")
	queueInFlight    = gauge("queue_in_flight", "Messages that workers hold.", "pool")
	queueDelayed     = gauge("queue_delayed", "Messages that are not yet due.", "pool")
	oldestAge        = gauge("oldest_message_age_seconds", "How long the oldest message has waited.", "pool")
	backlogPerWorker = gauge("backlog_per_worker", "Ready messages for each ready worker, counting at least one worker.", "pool")
	sourceUp         = gauge("source_up", "1 if the last poll read every queue.", "pool")

	workersDesired = gauge("workers_desired", "The count that the target has been asked for.", "pool")
	workersReady   = gauge("workers_ready", "Workers that can take messages.", "pool")
	workersDecided = gauge("workers_decided", "The count that the last decision chose.", "pool")
	workersCPU     = gauge("workers_cpu_percent", "The ready workers' mean CPU.", "pool")
	targetUp       = gauge("target_up", "1 if the last read of the target worked.", "pool")

	workersMin = gauge("workers_min", "The pool's min.", "pool")
	workersMax = gauge("workers_max", "The pool's max.", "pool")
	alertAge   = gauge("alert_age_seconds", "The pool's alert_age.", "pool")
	targetAge  = gauge("target_age_seconds", "The pool's target_age.", "pool")
	interval   = gauge("interval_seconds", "The pool's poll interval.", "pool")
	dryRun     = gauge("dry_run", "1 if decisions are not carried out.", "pool")

	alertFiring = gauge("alert_firing", "1 while the alert fires.", "alert", "pool")
	override    = gauge("override", "1 while the pool is paused or pinned, and otherwise absent.", "kind", "pool")
	lastPoll    = gauge("last_poll_timestamp_seconds", "When the pool was last polled.", "pool")

	scaleActions   = counter("scale_actions_total", "Changes of count that qscaled made.", "direction", "pool")
	outsideChanges = counter("outside_changes_total", "Changes of count that something else made.", "pool")
	polls          = counter("polls_total", "Polls made.", "pool")
	missedPolls    = counter("missed_polls_total", "Polls skipped because the previous poll ran late.", "pool")

	workerSeconds     = counter("worker_seconds_total", "Workers multiplied by the time for which the pool had them.", "pool")
	overTargetSeconds = counter("over_target_seconds_total", "Time in which the oldest message was older than target_age, or alert_age without one.", "pool")
)

func collectPool(out output, p *api.Pool, now time.Time) {
	collectInfo(out, p)
	collectSettings(out, p.Pool, p.Settings)
	collectCounters(out, p.Pool, p.Counters)
	if p.Time.IsZero() {
		return
	}
	out.put(lastPoll, float64(p.Time.UnixMilli())/1000, p.Pool)
	collectQueue(out, p)
	collectWorkers(out, p)
	collectForecast(out, p)
	for _, name := range api.AlertNames {
		firing := slices.ContainsFunc(p.Alerts, func(a api.Alert) bool { return a.Name == name })
		out.put(alertFiring, oneIf(firing), string(name), p.Pool)
	}
	if p.Override.ActiveAt(now) {
		kind := "pause"
		if p.Override.Pin != nil {
			kind = "pin"
		}
		out.put(override, 1, kind, p.Pool)
	}
}

// collectInfo is the only place for a pool's own labels, so that changing them starts one new series and not thirty.
func collectInfo(out output, p *api.Pool) {
	names, values := []string{"pool"}, []string{p.Pool}
	for name, value := range p.Labels {
		names, values = append(names, name), append(values, value)
	}
	out.put(gauge("pool_info", "Always 1, with the pool's labels.", names...), 1, values...)
}

func collectSettings(out output, pool string, s api.Settings) {
	out.put(workersMin, float64(s.Min), pool)
	out.put(workersMax, float64(s.Max), pool)
	out.put(alertAge, s.AlertAgeSeconds, pool)
	out.put(interval, s.IntervalSeconds, pool)
	out.put(dryRun, oneIf(s.DryRun), pool)
	if s.TargetAgeSeconds > 0 {
		out.put(targetAge, s.TargetAgeSeconds, pool)
	}
}

func collectCounters(out output, pool string, c api.Counters) {
	out.put(scaleActions, float64(c.ScaleUps), "up", pool)
	out.put(scaleActions, float64(c.ScaleDowns), "down", pool)
	out.put(outsideChanges, float64(c.OutsideChanges), pool)
	out.put(polls, float64(c.Polls), pool)
	out.put(missedPolls, float64(c.MissedPolls), pool)
	out.put(workerSeconds, c.WorkerSeconds, pool)
	out.put(overTargetSeconds, c.OverTargetSeconds, pool)
}

func collectQueue(out output, p *api.Pool) {
	q := p.Queue
	out.put(sourceUp, oneIf(q != nil && p.QueueError == ""), p.Pool)
	if q == nil {
		return
	}
	// If one of several queues could not be read, the age is only a lower bound. It is still worth alerting on.
	putKnown(out, oldestAge, q.OldestAgeSeconds, p.Pool)
	if p.QueueError != "" {
		return
	}
	out.put(queueReady, float64(q.Ready), p.Pool)
	putKnown(out, queueInFlight, q.InFlight, p.Pool)
	putKnown(out, queueDelayed, q.Delayed, p.Pool)
	if p.Workers != nil {
		out.put(backlogPerWorker, float64(q.Ready)/float64(max(p.Workers.Ready, 1)), p.Pool)
	}
}

func collectWorkers(out output, p *api.Pool) {
	out.put(targetUp, oneIf(p.Workers != nil), p.Pool)
	if w := p.Workers; w != nil {
		out.put(workersDesired, float64(w.Desired), p.Pool)
		out.put(workersReady, float64(w.Ready), p.Pool)
		putKnown(out, workersCPU, w.CPUPercent, p.Pool)
	}
	if p.Decision != nil {
		putKnown(out, workersDecided, p.Decision.Replicas, p.Pool)
	}
}
