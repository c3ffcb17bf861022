package page

import (
	_ "embed"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/api/view"
)

//go:embed report.css
var reportStyles string

// Charted is what a pool's charts are drawn from.
type Charted struct {
	api.History
	TargetSeconds float64
}

// Report returns the page of a report, with clock times in zone. Only the pools in charted get charts.
func Report(r view.Report, charted map[string]Charted, zone *time.Location) string {
	m := new(Markup)
	m.Begin("qscaled report", reportStyles)
	m.Add(`<header><p class="quiet">%s</p><h1>qscaled report</h1></header><div class="totals">`, r.Period(zone))
	for _, line := range r.Totals {
		m.Add(`<section>%s<strong class="%s">%s</strong><small>%s</small></section>`, line.Label, string(line.Tone), line.Value, line.Text)
	}
	m.Add(`</div>`)
	hasDetails := func(pool view.PoolReport) bool { return len(pool.Sections) > 0 || len(charted[pool.Pool].Points) > 0 }
	m.poolTable(r, hasDetails)
	for i, pool := range r.Pools {
		if !hasDetails(pool) {
			continue
		}
		m.Add(`<section class="pool" id="pool-%s"><h2>%s</h2>`, strconv.Itoa(i), pool.Pool)
		for _, section := range pool.Sections {
			m.section(section, zone)
		}
		if c := charted[pool.Pool]; len(c.Points) > 0 {
			m.poolCharts(c, r.Until, zone)
		}
		m.Add(`</section>`)
	}
	return m.End()
}

func (m *Markup) poolTable(r view.Report, hasDetails func(view.PoolReport) bool) {
	cells := func(texts []string, tone view.Tone) {
		const onTimeColumn = 1
		for i, text := range texts {
			class := view.Plain
			if i == onTimeColumn {
				class = tone
			}
			m.Add(`<td data-heading="%s" class="%s">%s</td>`, r.Headings[i], string(class), text)
		}
		m.Add(`</tr>`)
	}
	m.Add(`<section><div class="wide"><table><thead><tr><th scope="col">Pool</th>`)
	m.Each(`<th scope="col">%s</th>`, r.Headings)
	m.Add(`</tr></thead><tbody>`)
	for i, pool := range r.Pools {
		if hasDetails(pool) {
			m.Add(`<tr><th scope="row"><a href="#pool-%s">%s</a></th>`, strconv.Itoa(i), pool.Pool)
		} else {
			m.Add(`<tr><th scope="row">%s</th>`, pool.Pool)
		}
		cells(pool.Cells, pool.Tone)
	}
	if len(r.Pools) > 1 {
		m.Add(`<tr><th scope="row" class="quiet">Total</th>`)
		cells(r.Total, view.Plain)
	}
	m.Add(`</tbody></table></div>`)
	m.Each(`<p class="quiet explain">%s</p>`, r.Notes)
	m.Add(`</section>`)
}

func (m *Markup) section(section view.Section, zone *time.Location) {
	m.Add(`<h2>%s</h2><dl>`, section.Title)
	for _, line := range section.Lines {
		if !line.At.IsZero() {
			line.Label = line.At.In(zone).Format("Mon 2 Jan 15:04, ") + line.Label
		}
		m.Add(`<dt class="%s">%s</dt><dd>%s</dd>`, string(line.Tone), line.Label, strings.TrimSpace(line.Value+" "+line.Text))
	}
	m.Add(`</dl>`)
}

// poolCharts begins with the first point, and leaves a gap wherever the next does not follow at once.
func (m *Markup) poolCharts(c Charted, until time.Time, zone *time.Location) {
	start, step := c.Points[0].Time, time.Duration(c.StepSeconds*float64(time.Second))
	ages, workers := Series{Class: "p0"}, Series{Class: "p2"}
	for i, point := range c.Points {
		at := point.Time.Sub(start)
		ages.Add(at, OrGap(point.OldestAgeSeconds))
		workers.Add(at, OrGap(point.WorkersDesired))
		if i+1 == len(c.Points) || c.Points[i+1].Time.Sub(point.Time) > step {
			ages.Add(at+step, math.NaN())
			workers.Add(at+step, math.NaN())
		}
	}
	over := Period{Start: start.In(zone), Length: max(until.Sub(start), time.Second), ByClock: true}
	m.Chart(AgeChart([]Series{ages}, c.TargetSeconds), over)
	m.Chart(LinearChart("Workers", []Series{workers}, 1), over)
}
