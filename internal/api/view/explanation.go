package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler"
)

const recentChanges = 10

// An Explanation is a pool's last decision, step by step.
type Explanation struct {
	// Verdict is the decision in a few words, and Reason is why.
	Verdict string `json:"verdict"`
	Reason  string `json:"reason"`
	// Override words the pause or pin in force, if any.
	Override string `json:"override,omitempty"`

	// Problems holds the alerts, and a change that could not be made.
	Problems  []Line `json:"problems,omitempty"`
	Diagnosis []Line `json:"diagnosis,omitempty"`
	Warnings  []Line `json:"warnings,omitempty"`
	Readings  []Line `json:"readings,omitempty"`
	Proposals []Line `json:"proposals,omitempty"`
	Limits    []Line `json:"limits,omitempty"`
	Budgets   []Line `json:"budgets,omitempty"`
	Forecast  []Line `json:"forecast,omitempty"`
	Learnt    []Line `json:"learnt,omitempty"`
	// Changes is newest first.
	Changes []Line `json:"changes,omitempty"`
}

// A Line is one fact: what it is, its figure and a remark.
type Line struct {
	Label string `json:"label"`
	Value string `json:"value,omitempty"`
	Text  string `json:"text,omitempty"`
	Tone  Tone   `json:"tone,omitempty"`
	// Heading marks a line that introduces those after it.
	Heading bool `json:"heading,omitempty"`
	// At and Until are left for the reader's side to write, in the reader's time zone.
	At    time.Time `json:"at,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// End is when what began At was over. It is not written, but lets the dashboard link to that time.
	End time.Time `json:"end,omitzero"`
}

// ExplanationOf words a pool's last decision. The changes are oldest first.
func ExplanationOf(pool *api.Pool, changes []api.Change, now time.Time) Explanation {
	explanation := Explanation{
		Verdict:  verdict(pool),
		Problems: problems(pool, now),
		Readings: readings(pool, now),
		Budgets:  budgetLines(pool),
		Forecast: forecastLines(pool),
		Changes:  changeLines(changes, now),
	}
	for _, warning := range pool.Warnings {
		// One that blocks the pool is among the problems already.
		if adapter, text, _ := strings.Cut(warning, ": "); !strings.Contains(pool.Blocked, text) {
			explanation.Warnings = append(explanation.Warnings, Line{Label: adapter, Text: text, Tone: Warning})
		}
	}
	if pool.Override.ActiveAt(now) {
		explanation.Override = overrideText(pool, now)
	}
	if decision := pool.Decision; decision != nil {
		explanation.Reason = decision.Reason
		explanation.Diagnosis = diagnosis(decision.Diagnosis)
		explanation.Proposals = proposals(decision)
		explanation.Limits = limits(decision.Steps, now)
		explanation.Learnt = learnt(decision.Learnt)
	}
	return explanation
}

func verdict(pool *api.Pool) string {
	if pool.Decision == nil {
		return "No decision yet"
	}
	if pool.Decision.Replicas == nil || pool.Workers == nil {
		return "No decision"
	}
	from, to := pool.Workers.Desired, *pool.Decision.Replicas
	if from == to {
		return "Hold at " + prose.Plural(to, "worker")
	}
	direction := "up"
	if to < from {
		direction = "down"
	}
	text := fmt.Sprintf("Scale %s from %s to %s", direction, prose.Count(from), prose.Plural(to, "worker"))
	switch {
	case pool.Settings.DryRun:
		text += " (dry run: not done)"
	case pool.Blocked != "":
		text += " (blocked)"
	}
	return text
}

func problems(pool *api.Pool, now time.Time) []Line {
	var lines []Line
	for _, alert := range sortedAlerts(pool) {
		firing := "for " + wholeSeconds(now.Sub(alert.Since).Seconds())
		lines = append(lines, Line{Label: alertLabel(alert.Name), Value: firing, Text: cmp.Or(alert.Condition, alert.Message), Tone: Alerting})
	}
	if isStale(pool, now) {
		lines = append(lines, Line{Label: "stale", Tone: Warning, Text: fmt.Sprintf("last polled %s, though the interval is %s: see the daemon's log",
			ago(now.Sub(pool.Time).Seconds()), prose.Seconds(pool.Settings.IntervalSeconds))})
	}
	if lags(pool) {
		lines = append(lines, Line{Label: "stale", Tone: Warning, Text: lagText(pool) + ": check whatever collects them"})
	}
	if pool.Decision != nil && pool.Decision.Blind != "" && !fires(pool, api.AlertBlind) {
		lines = append(lines, Line{Label: "blind", Text: withReadErrors(pool.Decision.Blind, pool), Tone: Warning})
	}
	if pool.Blocked != "" && !fires(pool, api.AlertBlocked) {
		lines = append(lines, Line{Label: "blocked", Text: pool.Blocked, Tone: Warning})
	}
	return lines
}

var constraintLabels = map[scaler.Constraint]string{
	scaler.ConstraintNone:        "no constraint",
	scaler.ConstraintUnknown:     "not clear yet",
	scaler.ConstraintConcurrency: "short of concurrency",
	scaler.ConstraintCPU:         "short of CPU",
	scaler.ConstraintMax:         "held by max",
	scaler.ConstraintBudget:      "held by a budget",
	scaler.ConstraintDependency:  "held by a dependency",
	scaler.ConstraintOverride:    "held by an override",
	scaler.ConstraintStalled:     "stalled",
}

func diagnosis(diagnosis *scaler.Diagnosis) []Line {
	if diagnosis == nil {
		return nil
	}
	line := Line{Label: cmp.Or(constraintLabels[diagnosis.Constraint], string(diagnosis.Constraint)), Text: diagnosis.Message, Tone: Warning}
	if !isCause(diagnosis.Constraint) {
		line.Tone = Plain
	}
	return []Line{line}
}

func proposals(decision *scaler.Decision) []Line {
	var lines []Line
	for _, proposal := range decision.Proposals {
		line := Line{Label: string(proposal.Rule), Value: prose.Count(proposal.Replicas), Text: proposal.Reason}
		if proposal.Rule == decision.Rule {
			line.Label, line.Tone = line.Label+" (wins)", Held
		}
		lines = append(lines, line)
	}
	return lines
}

func limits(steps []scaler.Step, now time.Time) []Line {
	var lines []Line
	for _, step := range steps {
		line := Line{Label: string(step.Limit), Value: fromTo(step.From, step.Replicas), Text: step.Reason}
		if step.Until.After(now) {
			line.Until = step.Until
		}
		lines = append(lines, line)
	}
	return lines
}

func learnt(figures *scaler.Learnt) []Line {
	if figures == nil {
		return nil
	}
	var lines []Line
	add := func(label string, figure *float64, write func(float64) string, text string) {
		if figure != nil {
			lines = append(lines, Line{Label: label, Value: write(*figure), Text: text})
		}
	}
	perSecond := func(rate float64) string { return prose.Number(rate) + "/s" }
	add("arrivals", figures.ArrivalsPerSecond, perSecond, "")
	add("completions", figures.CompletionsPerSecond, perSecond, "")
	add("service time", figures.ServiceSeconds, prose.Seconds, "for one message")
	add("concurrency", figures.Concurrency, prose.Number, "at once, per worker")
	add("start-up", figures.StartupSeconds, prose.Seconds, "until a new worker takes work")
	add("margin", figures.Margin, func(x float64) string { return prose.Number(x) + "×" }, "widened after waits that the plan did not foresee")
	return lines
}

func changeLines(changes []api.Change, now time.Time) []Line {
	var lines []Line
	for _, change := range slices.Backward(changes[max(0, len(changes)-recentChanges):]) {
		line := Line{Label: ago(now.Sub(change.Time).Seconds()), Value: fromTo(change.From, change.To), Text: change.Reason, At: change.Time}
		if change.Outside {
			line.Value, line.Tone = line.Value+" (outside)", Warning
		}
		lines = append(lines, line)
	}
	return lines
}

// NoChanges words an hour's history that holds no change. It claims no more than was watched.
func NoChanges(history api.History, now time.Time) string {
	const gapSteps = 2.5
	longestStep := max(time.Minute.Seconds(), gapSteps*history.StepSeconds)
	watchedSince := now
	for _, point := range slices.Backward(history.Points) {
		if watchedSince.Sub(point.Time).Seconds() > longestStep {
			break
		}
		watchedSince = point.Time
	}
	switch watched := now.Sub(watchedSince).Seconds(); {
	case history.Error != "":
		return "Not known: " + history.Error
	case watched < 1:
		return "Not known: this pool has no recent readings."
	case watched+longestStep < time.Hour.Seconds():
		return "None in the last " + wholeSeconds(watched) + ". Just before that, the pool was not being watched."
	default:
		return "None in the last hour."
	}
}

func fromTo(from, to int) string { return prose.Count(from) + " → " + prose.Count(to) }
