package report

import (
	_ "embed"
	"fmt"
	"html"
	"io"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/prose"
)

//go:embed page.css
var styles string

// markup builds the page without html/template, whose use of reflection makes the linker
// keep every method of every SDK, and the daemon's binary two thirds larger.
type markup struct{ strings.Builder }

// add writes a line of trusted format, with each text escaped.
func (m *markup) add(format string, texts ...string) {
	escaped := make([]any, len(texts))
	for i, text := range texts {
		escaped[i] = html.EscapeString(text)
	}
	fmt.Fprintf(m, format+"\n", escaped...)
}

func (m *markup) each(format string, texts []string) {
	for _, text := range texts {
		m.add(format, text)
	}
}

// WriteHTML writes the report as a page that loads nothing and runs no script.
func (r Report) WriteHTML(w io.Writer) error {
	var m markup
	m.add(`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>%s · qscaled simulate</title>
<style>`, r.Name)
	m.WriteString(styles)
	for i := range r.Outcomes {
		m.add(`body:has(.%s input:not(:checked)) svg .%[1]s { display: none; }`, class(i))
	}
	m.add(`</style></head><body><main>
<header><p class="quiet">Simulated by qscaled · %s</p><h1>%s</h1><p>%s</p></header>`, r.headline(), r.Name, r.About)
	if r.Warning != "" {
		m.add(`<section><strong>Warning:</strong> %s</section>`, r.Warning)
	}
	m.table(r)
	m.add(`<div class="legend">`)
	for i, o := range r.Outcomes {
		m.add(`<label class="%s"><input type="checkbox" checked> %s</label>`, class(i), o.Name)
	}
	m.add(`</div>`)
	for _, c := range r.charts() {
		m.chart(r, c)
	}
	m.add(`<section><h2>What was assumed</h2><ul>`)
	m.each(`<li>%s</li>`, r.Notes)
	m.add(`</ul></section><section><h2>Changes of count</h2>`)
	for i, o := range r.Outcomes {
		count := prose.Plural(o.ScaleUps+o.ScaleDowns, "change")
		if len(o.Actions) < o.ScaleUps+o.ScaleDowns {
			count = "the first " + prose.Count(len(o.Actions)) + " of " + count
		}
		m.add(`<details><summary><span class="key %s">%s</span>: %s</summary><pre>`, class(i), o.Name, count)
		for _, action := range o.Actions {
			m.add(`%s`, r.describe(action))
		}
		m.add(`</pre></details>`)
	}
	m.add(`</section></main></body></html>`)
	_, err := io.WriteString(w, m.String())
	return err
}

func (m *markup) table(r Report) {
	m.add(`<section><div class="wide"><table><thead><tr>`)
	m.each(`<th scope="col">%s</th>`, headings)
	m.add(`</tr></thead><tbody>`)
	for i, o := range r.Outcomes {
		m.add(`<tr><th scope="row" class="key %s">%s<small>%s</small></th>`, class(i), o.Name, settings(o))
		for column, figure := range cells(o)[1:] {
			m.add(`<td data-heading="%s">%s</td>`, headings[column+1], figure)
		}
		m.add(`</tr>`)
	}
	m.add(`</tbody></table></div><p class="quiet explain">%s</p>`, strings.Join(r.key(), " "))
	for i, o := range r.Outcomes {
		for _, finding := range r.findings(o) {
			m.add(`<p class="key quiet %s">%s: %s</p>`, class(i), o.Name, finding)
		}
	}
	m.add(`</section>`)
}

func (m *markup) chart(r Report, c chart) {
	length := r.billed()
	x := func(t time.Duration) string { return fmt.Sprintf("%.2f%%", across(t, length)) }
	m.add(`<section><h2>%s<small>%s</small></h2><svg class="plot" role="img" aria-label="%[1]s over time">`, c.title, c.remark)
	for _, value := range c.y.ticks {
		m.add(`<line x2="100%%" y1="%s" y2="%[1]s"/><text x="-8" y="%[1]s" dy="4" text-anchor="end">%s</text>`, c.y.position(value), c.y.label(value))
	}
	for _, t := range r.timeTicks() {
		m.add(`<text x="%s" y="100%%" dy="18" text-anchor="middle">%s</text>`, x(t.at), t.label)
	}
	for _, limit := range c.limits {
		m.add(`<line class="limit" x2="100%%" y1="%s" y2="%[1]s"/><text x="100%%" y="%[1]s" dy="-4" text-anchor="end">late after %s</text>`, c.y.position(limit), prose.Seconds(limit))
	}
	m.add(`<svg viewBox="0 0 100 100" preserveAspectRatio="none">`)
	for _, s := range c.lines {
		m.add(`<path class="%s" d="%s"/>`, s.class, s.path(c.y, length))
	}
	m.add(`</svg>`)
	for _, dot := range c.marks {
		m.add(`<circle class="%s" cx="%s" cy="%s" r="2.2"><title>%s  %s</title></circle>`, dot.class, x(dot.At), c.y.position(float64(dot.To)), dot.policy, r.describe(dot.Action))
	}
	m.add(`</svg></section>`)
}
