package view

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/prose"
)

// A Report is the words of the pools' reports, for the terminal, the page and the dashboard.
type Report struct {
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Totals are the figures at the head, for all the pools together.
	Totals []Line `json:"totals"`
	// Headings name the Cells of each pool and of Total.
	Headings []string `json:"headings"`
	// Pools are worst first.
	Pools []PoolReport `json:"pools"`
	Total []string     `json:"total"`
	// Notes say how to read the figures.
	Notes []string `json:"notes"`
}

// A PoolReport is one pool's row, and what there is to say about it.
type PoolReport struct {
	Pool  string   `json:"pool"`
	Tone  Tone     `json:"tone,omitempty"`
	Cells []string `json:"cells"`
	// Sections are left out if they would be empty.
	Sections []Section `json:"sections"`
}

// A Section is a title and its lines.
type Section struct {
	Title string `json:"title"`
	Lines []Line `json:"lines"`
}

// ReportOf words the reports, which are all for one range.
func ReportOf(reports []api.Report) Report {
	reports = slices.Clone(reports)
	slices.SortStableFunc(reports, func(a, b api.Report) int {
		return cmp.Or(cmp.Compare(lateShare(&b), lateShare(&a)), cmp.Compare(b.WorkerHours, a.WorkerHours))
	})
	total := totalOf(reports)
	priced := total.Cost != nil
	r := Report{Since: total.Since, Until: total.Until, Totals: totalLines(&total, reports), Pools: []PoolReport{}, Notes: reportNotes(reports)}
	r.Headings = []string{"Target", "On time", "Over", "Longest", "Covered", "Worker-hours", "Fixed at peak", "At max", "Idle at min"}
	if priced {
		r.Headings = append(r.Headings, "Cost")
	}
	for i := range reports {
		pool := &reports[i]
		r.Pools = append(r.Pools, PoolReport{pool.Pool, onTimeTone(pool, 1), reportCells(pool, 1, priced), reportSections(pool, len(reports) == 1)})
	}
	r.Total = reportCells(&total, len(reports), priced)
	return r
}

// lateShare ranks a pool that nothing is known about with the worst.
func lateShare(r *api.Report) float64 {
	if r.CoveredSeconds == 0 {
		return 1
	}
	return r.OverTargetSeconds / r.CoveredSeconds
}

// onTimeTone is Fine only if nearly all of the range was covered.
func onTimeTone(r *api.Report, pools int) Tone {
	switch share := lateShare(r); {
	case r.CoveredSeconds == 0:
		return Unpolled
	case share > 0.05:
		return Alerting
	case share > 0.01 || r.CoveredSeconds < 0.9*r.CountedSeconds || r.Error != "":
		return Warning
	case r.CoveredSeconds < 0.9*float64(pools)*r.Until.Sub(r.Since).Seconds():
		return Plain
	}
	return Fine
}

func totalOf(reports []api.Report) (total api.Report) {
	for i := range reports {
		r := &reports[i]
		total.Since, total.Until, total.AgeEstimated = r.Since, r.Until, total.AgeEstimated || r.AgeEstimated
		total.Error = cmp.Or(total.Error, r.Error)
		total.CoveredSeconds += r.CoveredSeconds
		total.CountedSeconds += r.CountedSeconds
		total.OverTargetSeconds += r.OverTargetSeconds
		total.AtMaxSeconds += r.AtMaxSeconds
		total.IdleAtMinSeconds += r.IdleAtMinSeconds
		total.WorkerHours += r.WorkerHours
		total.FixedWorkerHours += r.FixedWorkerHours
		total.Cost, total.FixedCost = plus(total.Cost, r.Cost), plus(total.FixedCost, r.FixedCost)
		if r.PeakAgeSeconds != nil && (total.PeakAgeSeconds == nil || *r.PeakAgeSeconds > *total.PeakAgeSeconds) {
			total.PeakAgeSeconds = r.PeakAgeSeconds
		}
	}
	return total
}

func plus(a, b *float64) *float64 {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return new(*a + *b)
}

// percentOf shows neither 0% nor 100% unless it is so, to within the hundredth of a second that is stored.
func percentOf(seconds, ofSeconds float64) string {
	switch percent := 100 * seconds / ofSeconds; {
	case ofSeconds <= 0:
		return unknown
	case seconds <= 0:
		return "0%"
	case seconds > ofSeconds-0.01:
		return "100%"
	case percent < 0.1:
		return "<0.1%"
	default:
		return prose.Number(min(math.Round(percent*10)/10, 99.9)) + "%"
	}
}

func money(amount *float64) string {
	if amount == nil {
		return "-"
	}
	cents := int64(math.Round(min(*amount, 1e15) * 100))
	return fmt.Sprintf("%s.%02d", prose.Count(cents/100), cents%100)
}

func onTime(r *api.Report) string {
	return when(r.AgeEstimated && r.CoveredSeconds > 0, "~") + percentOf(r.CoveredSeconds-r.OverTargetSeconds, r.CoveredSeconds)
}

func coverage(r *api.Report, pools int) string {
	return percentOf(r.CoveredSeconds, float64(pools)*r.Until.Sub(r.Since).Seconds())
}

func reportCells(r *api.Report, pools int, priced bool) []string {
	over, longest, hours, fixed := unknown, unknown, unknown, unknown
	if r.CoveredSeconds > 0 {
		over = when(r.AgeEstimated, "~") + prose.Seconds(r.OverTargetSeconds)
	}
	if r.PeakAgeSeconds != nil && r.CoveredSeconds > 0 {
		longest = when(r.AgeEstimated, "~") + prose.Seconds(*r.PeakAgeSeconds)
	}
	if r.CountedSeconds > 0 {
		hours, fixed = prose.Number(r.WorkerHours), prose.Number(r.FixedWorkerHours)
	}
	cells := []string{
		when(r.TargetSeconds > 0, prose.Seconds(r.TargetSeconds)) + when(r.TargetSetting == "alert_age", "*"), onTime(r), over, longest, coverage(r, pools),
		hours, fixed, percentOf(r.AtMaxSeconds, r.CoveredSeconds), percentOf(r.IdleAtMinSeconds, r.CoveredSeconds),
	}
	if priced {
		cells = append(cells, money(r.Cost))
	}
	return cells
}

func totalLines(total *api.Report, reports []api.Report) []Line {
	several := len(reports) > 1
	lines := []Line{
		{Label: "On time", Value: onTime(total), Tone: onTimeTone(total, len(reports)), Text: "nothing was recorded in this range"},
		{Label: "Covered", Value: coverage(total, len(reports)), Text: prose.Seconds(total.CoveredSeconds/float64(max(1, len(reports)))) + " of " + prose.Duration(total.Until.Sub(total.Since)) + when(several, ", on average")},
	}
	if total.CoveredSeconds > 0 {
		lines[0].Text = "over target for " + prose.Seconds(total.OverTargetSeconds) + when(several, ", added up over the pools")
	}
	if total.CountedSeconds == 0 {
		return lines
	}
	fixed := "fixed at each pool's peak"
	if peak := reports[0].PeakWorkers; !several && peak != nil {
		fixed = "fixed at the peak of " + prose.Number(*peak)
	}
	lines = append(lines, Line{Label: "Worker-hours", Value: prose.Number(total.WorkerHours), Text: fmt.Sprintf("against %s if %s", prose.Number(total.FixedWorkerHours), fixed)})
	if total.Cost != nil {
		priced := len(slices.DeleteFunc(slices.Clone(reports), func(r api.Report) bool { return r.Cost == nil }))
		lines = append(lines, Line{Label: "Cost", Value: money(total.Cost), Text: fmt.Sprintf("against %s if %s", money(total.FixedCost), fixed) +
			when(priced < len(reports), ", for the "+prose.Plural(priced, "pool")+" with a worker_cost")})
	}
	return lines
}

func reportNotes(reports []api.Report) []string {
	some := func(has func(api.Report) bool) bool { return slices.ContainsFunc(reports, has) }
	return slices.DeleteFunc([]string{
		"Shares are of the covered time. Time in which a pool was blind or not watched is not covered, and never counts as on time.",
		when(some(func(r api.Report) bool { return r.TargetSetting == "alert_age" }), "* The pool has no target_age, so it is judged by its alert_age."),
		when(some(func(r api.Report) bool { return r.AgeEstimated }), "~ The queue did not always report its oldest message's age, so qscaled estimated it."),
		when(some(func(r api.Report) bool { return r.TargetChanged }), "A target changed in this range. Each moment is judged by the target then in force."),
		when(!some(func(r api.Report) bool { return r.Cost != nil || r.CountedSeconds == 0 }), "Set worker_cost in a pool to see what its hours cost."),
		when(len(reports) > 1 && some(func(r api.Report) bool { return r.NoAdvice != "" }), "A pool with too little history gets no advice."),
	}, func(note string) bool { return note == "" })
}

// reportSections says that there is no advice only for a pool that is shown alone.
func reportSections(r *api.Report, alone bool) []Section {
	var episodes, advice, problems []Line
	if r.Error != "" {
		problems = []Line{{Label: "History", Text: "some could not be read, and is not covered: " + r.Error, Tone: Warning}}
	}
	for _, e := range r.Episodes {
		episodes = append(episodes, Line{At: e.Start, End: e.End, Label: "for " + prose.Seconds(e.OverTargetSeconds), Text: fmt.Sprintf("The wait reached %s, with up to %s waiting: %s.",
			when(e.AgeEstimated, "~")+prose.Seconds(e.PeakAgeSeconds), prose.Number(e.PeakReady), e.Message)})
	}
	for _, a := range r.Advice {
		advice = append(advice, Line{Label: a.Setting, Text: a.Message + " " + a.Evidence})
	}
	if alone && len(advice) == 0 {
		advice = []Line{{Label: "none", Text: asSentence(cmp.Or(r.NoAdvice, "the figures call for no change to a setting"))}}
	}
	return slices.DeleteFunc([]Section{
		{"Problems", problems}, {"Verdict on the dry run", verdictLines(r.Verdict)}, {"Worst episodes", episodes},
		{"Forecast", forecastReportLines(r.Forecast)}, {"Advice", advice},
	}, func(s Section) bool { return len(s.Lines) == 0 })
}

func verdictLines(v *api.Verdict) []Line {
	if v == nil {
		return nil
	} else if v.Measured == nil || v.Simulated == nil {
		return []Line{{Label: "none", Text: asSentence(v.Unavailable)}}
	}
	words := func(o *api.Outcome) string {
		return prose.Number(o.WorkerHours) + " worker-hours" + when(o.Cost != nil, " costing "+money(o.Cost)) + ", and " + prose.Seconds(o.OverTargetSeconds) + " over target."
	}
	return []Line{
		{Label: "Present scaler, measured", Text: words(v.Measured)},
		{Label: "qscaled, simulated", Text: words(v.Simulated)},
		{Label: "Basis", Text: "Both are for the same " + prose.Seconds(v.ComparedSeconds) + " of arrivals. " + strings.Join(v.Assumptions, " ")},
	}
}

// asSentence is for the daemon's own clauses, which begin with a plain letter.
func asSentence(clause string) string {
	first := min(1, len(clause))
	return strings.ToUpper(clause[:first]) + clause[first:] + "."
}
