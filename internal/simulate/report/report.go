// Package report presents a simulation's outcomes as a table, as JSON and as a web page.
package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/api/view"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/simulate"
	"github.com/qscaled/qscaled/scaler"
)

// A Report compares at least one outcome on one scenario.
type Report struct {
	// Name is the built-in scenario's, or the file's.
	Name, About string
	Scenario    simulate.Scenario
	// Began is when a recording began, as far as its file says. If it is set, times are shown by the clock.
	Began string
	// Warning, if any, is shown above the figures, because it may make them wrong.
	Warning string
	// Notes say what was assumed.
	Notes    []string
	Outcomes []simulate.Outcome
}

// planned is the load's length, and billed the time for which every policy ran.
func (r Report) planned() time.Duration { return cmp.Or(r.Scenario.Duration, r.Scenario.Load.Length) }
func (r Report) billed() time.Duration {
	return time.Duration(r.Outcomes[0].DurationSeconds * float64(time.Second)).Round(time.Microsecond)
}

func (r Report) headline() string {
	text := prose.Plural(r.Outcomes[0].Messages, "message") + " in " + prose.Duration(r.planned())
	if r.Began != "" {
		text += " from " + r.Began
	}
	return text
}

// moment writes a time of the run by the clock or, if the input has none, from the start.
func (r Report) moment(at time.Duration) string {
	switch at = at.Round(time.Second); {
	case r.Began == "":
		return fmt.Sprintf("%d:%02d:%02d", at/time.Hour, at/time.Minute%60, at/time.Second%60)
	case r.billed() > 24*time.Hour:
		return r.Scenario.Load.Start.Add(at).Format("Jan 2 15:04:05")
	}
	return r.Scenario.Load.Start.Add(at).Format(time.TimeOnly)
}

// key explains the table's columns, and says what time the costs cover.
func (r Report) key() []string {
	cost := "Worker-hours cover the same " + prose.Duration(r.billed()) + " for every policy"
	if overtime := r.billed() - r.planned(); overtime >= time.Millisecond {
		cost += fmt.Sprintf(", to %s. That is %s past the end of the load, because messages were still waiting", r.moment(r.billed()), prose.Duration(overtime))
	}
	return []string{
		`"Late" is the share of messages that waited longer than "After" to start. "Starts" and "Peak" count workers.`,
		cost + ".",
	}
}

var headings = []string{"Policy", "Late", "After", "Wait p50", "p95", "p99", "Longest", "Worker-hours", "Starts", "Peak"}

func cells(o simulate.Outcome) []string {
	return []string{
		o.Name, percent(o.LatePercent), prose.Duration(o.LateAfter),
		prose.Seconds(o.Wait.P50), prose.Seconds(o.Wait.P95), prose.Seconds(o.Wait.P99), prose.Seconds(o.Wait.Longest),
		prose.Number(o.WorkerHours), prose.Count(o.Starts), prose.Count(o.PeakWorkers),
	}
}

// percent never rounds some to none, or most to all.
func percent(share float64) string {
	switch {
	case share == 0 || share == 100:
		return fmt.Sprintf("%.0f%%", share)
	case share < 0.1:
		return "<0.1%"
	case share > 99.9:
		return ">99.9%"
	}
	return fmt.Sprintf("%.1f%%", share)
}

// settings sums up a candidate in the configuration's own keys.
func settings(o simulate.Outcome) string {
	p := o.Policy
	parts := []string{fmt.Sprintf("%s to %s workers", prose.Count(p.Min), prose.Count(p.Max))}
	if p.Min == p.Max {
		parts[0] = prose.Plural(p.Max, "worker")
	}
	parts = append(parts, prose.Count(o.Concurrency)+" at once")
	if p.Min == p.Max && len(p.Schedule) == 0 {
		return strings.Join(parts, ", ")
	}
	if p.TargetAge > 0 {
		parts = append(parts, "target_age "+prose.Duration(p.TargetAge))
	}
	if p.Forecast != "" {
		parts = append(parts, "forecast "+string(p.Forecast))
	}
	if p.BacklogPerWorker > 0 {
		parts = append(parts, "backlog_per_worker "+prose.Number(p.BacklogPerWorker))
	}
	if p.CPUPercent > 0 {
		parts = append(parts, "cpu_percent "+prose.Number(p.CPUPercent))
	}
	if p.ScaleDownWindow != nil {
		parts = append(parts, "scale_down_window "+prose.Duration(*p.ScaleDownWindow))
	}
	return strings.Join(append(parts, "interval "+prose.Duration(o.Interval)), ", ")
}

// findings says what went wrong under a policy, if anything did.
func (r Report) findings(o simulate.Outcome) []string {
	var found []string
	if o.LeftWaiting > 0 && o.Samples[len(o.Samples)-1].OldestAgeSeconds > o.LateAfterSeconds {
		found = append(found, prose.Count(o.LeftWaiting)+" still waited at the end, and count with their wait so far")
	}
	if o.Late == 0 {
		return found
	}
	if o.PeakWaiting > 0 {
		found = append(found, fmt.Sprintf("at its worst: %s waiting, at %s", prose.Count(o.PeakWaiting), r.moment(o.PeakWaitingAt)))
	}
	if d := o.Diagnosis; d != nil && d.Constraint != scaler.ConstraintNone && d.Constraint != scaler.ConstraintUnknown {
		found = append(found, "diagnosis at "+r.moment(o.DiagnosisAt)+": "+d.Message)
	}
	return found
}

// WriteTable writes the report for a terminal.
func (r Report) WriteTable(w io.Writer) error {
	lines := []string{fmt.Sprintf("Simulated %s: %s", r.Name, r.headline())}
	if r.About != "" {
		lines = append(lines, r.About)
	}
	if r.Warning != "" {
		lines = append(lines, "", "Warning: "+r.Warning)
	}
	rows := [][]string{strings.Split(strings.ToUpper(strings.Join(headings, "\t")), "\t")}
	for _, o := range r.Outcomes {
		rows = append(rows, cells(o))
	}
	view.Align(rows, 1)
	lines = append(lines, "")
	for _, row := range rows {
		lines = append(lines, strings.Join(row, "  "))
	}
	lines = slices.Concat(lines, []string{""}, r.key(), []string{""})
	for _, o := range r.Outcomes {
		lines = append(lines, o.Name+": "+settings(o))
		for _, finding := range r.findings(o) {
			lines = append(lines, "  "+finding)
		}
	}
	lines = append(append(lines, ""), r.Notes...)
	for i, line := range lines {
		lines[i] = view.Clean(line)
	}
	_, err := io.WriteString(w, strings.Join(lines, "\n")+"\n")
	return err
}

type jsonReport struct {
	Scenario          string       `json:"scenario"`
	DurationSeconds   float64      `json:"duration_seconds"`
	Seed              uint64       `json:"seed"`
	ServiceSeconds    float64      `json:"service_seconds"`
	Spread            float64      `json:"spread"`
	StartupSeconds    float64      `json:"startup_seconds"`
	Prefetch          int          `json:"prefetch,omitempty"`
	ReadyAfterSeconds float64      `json:"ready_after_seconds,omitempty"`
	DependencyLimit   int          `json:"dependency_limit,omitempty"`
	Warning           string       `json:"warning,omitempty"`
	Notes             []string     `json:"notes"`
	Results           []jsonResult `json:"results"`
}

type jsonResult struct {
	Name            string  `json:"name"`
	Min             int     `json:"min"`
	Max             int     `json:"max"`
	Concurrency     int     `json:"concurrency"`
	IntervalSeconds float64 `json:"interval_seconds"`
	*simulate.Result
}

// WriteJSON writes the report as one JSON object.
func (r Report) WriteJSON(w io.Writer) error {
	s := r.Scenario
	out := jsonReport{r.Name, r.billed().Seconds(), s.Seed, s.Service.Seconds(), s.Spread, s.Startup.Seconds(), s.Prefetch, s.ReadyAfter.Seconds(), s.DependencyLimit, r.Warning, r.Notes, nil}
	for _, o := range r.Outcomes {
		out.Results = append(out.Results, jsonResult{o.Name, o.Policy.Min, o.Policy.Max, o.Concurrency, o.Interval.Seconds(), o.Result})
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(out)
}
