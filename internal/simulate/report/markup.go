package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/qscaled/qscaled/internal/api/page"
	"github.com/qscaled/qscaled/internal/prose"
)

// WriteHTML writes the report as a page that loads nothing and runs no script.
func (r Report) WriteHTML(w io.Writer) error {
	var hiding []string
	for i := range r.Outcomes {
		hiding = append(hiding, fmt.Sprintf(`body:has(.%s input:not(:checked)) svg .%[1]s { display: none; }`, class(i)))
	}
	m := new(page.Markup)
	m.Begin(r.Name+" · qscaled simulate", hiding...)
	m.Add(`<header><p class="quiet">Simulated by qscaled · %s</p><h1>%s</h1><p>%s</p></header>`, r.headline(), r.Name, r.About)
	if r.Warning != "" {
		m.Add(`<section><strong>Warning:</strong> %s</section>`, r.Warning)
	}
	r.table(m)
	m.Add(`<div class="legend">`)
	for i, o := range r.Outcomes {
		m.Add(`<label class="%s"><input type="checkbox" checked> %s</label>`, class(i), o.Name)
	}
	m.Add(`</div>`)
	for _, c := range r.charts() {
		m.Add(`<section>`)
		m.Chart(c, page.Period{Start: r.Scenario.Load.Start, Length: r.billed(), ByClock: r.Began != ""})
		m.Add(`</section>`)
	}
	m.Add(`<section><h2>What was assumed</h2><ul>`)
	m.Each(`<li>%s</li>`, r.Notes)
	m.Add(`</ul></section><section><h2>Changes of count</h2>`)
	for i, o := range r.Outcomes {
		count := prose.Plural(o.ScaleUps+o.ScaleDowns, "change")
		if len(o.Actions) < o.ScaleUps+o.ScaleDowns {
			count = "the first " + prose.Count(len(o.Actions)) + " of " + count
		}
		m.Add(`<details><summary><span class="key %s">%s</span>: %s</summary><pre>`, class(i), o.Name, count)
		for _, action := range o.Actions {
			m.Add(`%s`, r.describe(action))
		}
		m.Add(`</pre></details>`)
	}
	m.Add(`</section>`)
	_, err := io.WriteString(w, m.End())
	return err
}

func (r Report) table(m *page.Markup) {
	m.Add(`<section><div class="wide"><table><thead><tr>`)
	m.Each(`<th scope="col">%s</th>`, headings)
	m.Add(`</tr></thead><tbody>`)
	for i, o := range r.Outcomes {
		m.Add(`<tr><th scope="row" class="key %s">%s<small>%s</small></th>`, class(i), o.Name, settings(o))
		for column, figure := range cells(o)[1:] {
			m.Add(`<td data-heading="%s">%s</td>`, headings[column+1], figure)
		}
		m.Add(`</tr>`)
	}
	m.Add(`</tbody></table></div><p class="quiet explain">%s</p>`, strings.Join(r.key(), " "))
	for i, o := range r.Outcomes {
		for _, finding := range r.findings(o) {
			m.Add(`<p class="key quiet %s">%s: %s</p>`, class(i), o.Name, finding)
		}
	}
	m.Add(`</section>`)
}
