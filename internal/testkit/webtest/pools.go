package webtest

import (
	"fmt"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/scaler"
)

// Now is the time that the sample pools are relative to.
var Now = time.Date(2026, time.January, 5, 9, 0, 0, 0, time.UTC)

// Quiet is a pool with nothing wrong.
func Quiet(name string) *api.Pool {
	return &api.Pool{
		Observation: scaler.Observation{
			Time: Now.Add(-time.Second), Pool: name,
			Queue:   &scaler.Queue{Ready: 12, InFlight: new(int64(2)), OldestAgeSeconds: new(3.0)},
			Workers: &scaler.Workers{Desired: 2, Ready: 2},
		},
		Decision: &scaler.Decision{
			Replicas: new(2), Rule: scaler.RuleBusy, Reason: "2 in flight keep 2 workers busy",
			Proposals: []scaler.Proposal{{Rule: scaler.RuleBusy, Replicas: 2, Reason: "2 in flight keep 2 workers busy"}},
		},
		Alerts:         []api.Alert{},
		Settings:       api.Settings{Min: 1, Max: 10, AlertAgeSeconds: 900, IntervalSeconds: 2, Source: "redis jobs", Target: "compose app/worker"},
		TrendPerSecond: new(0.0),
	}
}

// Many returns n quiet pools, named pool-0000 and up.
func Many(n int) []*api.Pool {
	pools := make([]*api.Pool, n)
	for i := range pools {
		pools[i] = Quiet(fmt.Sprintf("pool-%04d", i))
	}
	return pools
}

// Incident is the pool "ingest", an hour behind and held by its max.
func Incident() *api.Pool {
	return &api.Pool{
		Observation: scaler.Observation{
			Time: Now.Add(-2 * time.Second), Pool: "ingest",
			Queue:   &scaler.Queue{Ready: 50000, InFlight: new(int64(64)), OldestAgeSeconds: new(3720.0), StatsLagSeconds: 60},
			Workers: &scaler.Workers{Desired: 4, Ready: 4, CPUPercent: new(11.2), CPULagSeconds: 30},
		},
		Decision: &scaler.Decision{
			Replicas: new(30), Rule: scaler.RuleBacklog, Limit: scaler.LimitMax,
			Reason: "50,000 waiting is 12,500 per worker (target 30): wants 1,667, limited to max 30",
			Proposals: []scaler.Proposal{
				{Rule: scaler.RuleBacklog, Replicas: 1667, Reason: "50,000 waiting is 12,500 per worker (target 30)"},
				{Rule: scaler.RuleBusy, Replicas: 4, Reason: "64 in flight at 16 each"},
				{Rule: scaler.RuleCPU, Replicas: 1, Reason: "CPU is 11% (target 70%)"},
			},
			Steps: []scaler.Step{
				{Limit: scaler.LimitRate, From: 1667, Replicas: 104, Reason: "at most 100 more a minute", Until: Now.Add(45 * time.Second)},
				{Limit: scaler.LimitMax, From: 104, Replicas: 30, Reason: "max is 30"},
			},
			Learnt:    &scaler.Learnt{ArrivalsPerSecond: new(20.0), CompletionsPerSecond: new(8.0), ServiceSeconds: new(8.0), Concurrency: new(16.0)},
			Diagnosis: &scaler.Diagnosis{Constraint: scaler.ConstraintConcurrency, Message: "all 64 slots are full while CPU is 11%"},
		},
		Alerts: []api.Alert{
			{Name: api.AlertAtMax, Since: Now.Add(-3 * time.Minute), Condition: "wants 1,667 workers, and max is 30",
				Message: "wants 1,667 workers, and max is 30. Diagnosis: all 64 slots are full while CPU is 11%"},
			{Name: api.AlertOldMessage, Since: Now.Add(-52 * time.Minute), Message: "the oldest message has waited 1h2m"},
		},
		Settings: api.Settings{
			Min: 4, Max: 30, BacklogPerWorker: 30, TargetAgeSeconds: 300, CPUPercent: 70, AlertAgeSeconds: 600, IntervalSeconds: 2,
			Source: "sqs documents", Target: "nomad ingest/worker",
		},
		WorkersReadAt:  Now.Add(-9 * time.Second),
		TrendPerSecond: new(12.0),
	}
}

// IncidentHistory is the 50 minutes before Incident. The queue could not be read
// from 40 to 35 minutes ago, and no daemon ran from 20 to 15 minutes ago.
func IncidentHistory() api.History {
	const step = 10 * time.Second
	minutesAgo := func(n int) time.Time { return Now.Add(-time.Duration(n) * time.Minute) }
	history := api.History{StepSeconds: step.Seconds(), Changes: []api.Change{
		{Time: minutesAgo(45), From: 4, To: 12, Reason: "360 waiting is 90 per worker (target 30)"},
		{Time: minutesAgo(10), From: 12, To: 4, Reason: "something else set the count", Outside: true},
	}}
	for at := minutesAgo(50); !at.After(Now); at = at.Add(step) {
		within := func(from, to int) bool { return !at.Before(minutesAgo(from)) && at.Before(minutesAgo(to)) }
		progress, workers := at.Sub(minutesAgo(50)).Minutes()/50, 4.0
		if within(45, 10) {
			workers = 12
		}
		point := api.Point{Time: at, WorkersDesired: &workers, WorkersReady: &workers, CPUPercent: new(11.2)}
		if !within(40, 35) {
			point.Ready, point.InFlight, point.OldestAgeSeconds = new(50000*progress), new(16*workers), new(3720*progress)
		}
		if !within(20, 15) {
			history.Points = append(history.Points, point)
		}
	}
	return history
}

// IncidentEvents holds the changes of IncidentHistory.
func IncidentEvents() (events []api.Event) {
	for _, change := range IncidentHistory().Changes {
		events = append(events, api.Event{
			Time: change.Time, Pool: "ingest", Kind: api.EventScaled, Message: change.Reason, From: &change.From, To: &change.To, Outside: change.Outside,
		})
	}
	return events
}

// Everywhere is a pool with text in every place that a queue, a target or a configuration can put some.
func Everywhere(text string) *api.Pool {
	pool := Incident()
	pool.Pool, pool.QueueError, pool.Blocked, pool.Workers.HoldDown = text, text, text, text
	pool.Settings.Source, pool.Settings.Target = text, text
	pool.Alerts = []api.Alert{{Name: api.AlertName(text), Since: Now, Message: text}}
	pool.Override = &scaler.Override{}
	pool.Decision = &scaler.Decision{
		Replicas: new(4), Rule: scaler.Rule(text), Reason: text, Blind: text,
		Proposals: []scaler.Proposal{{Rule: scaler.Rule(text), Reason: text}},
		Steps:     []scaler.Step{{Limit: scaler.Limit(text), Reason: text}},
		Diagnosis: &scaler.Diagnosis{Constraint: scaler.Constraint(text), Message: text},
	}
	return pool
}
