package report

import (
	_ "embed"
	"fmt"
	"html"
	"strings"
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

func (m *markup) page(p page) {
	m.add(`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>%s · qscaled simulate</title>
<style>`, p.Name)
	m.WriteString(styles)
	for _, policy := range p.Policies {
		m.add(`body:has(.%s input:not(:checked)) svg .%[1]s { display: none; }`, policy.Class)
	}
	m.add(`</style></head><body><main>
<header><p class="quiet">Simulated by qscaled · %s</p><h1>%s</h1><p>%s</p></header>`, p.Headline, p.Name, p.About)
	if p.Warning != "" {
		m.add(`<section><strong>Warning:</strong> %s</section>`, p.Warning)
	}
	m.table(p)
	m.add(`<div class="legend">`)
	for _, policy := range p.Policies {
		m.add(`<label class="%s"><input type="checkbox" checked> %s</label>`, policy.Class, policy.Name)
	}
	m.add(`</div>`)
	for _, c := range p.Charts {
		m.chart(c)
	}
	m.add(`<section><h2>What was assumed</h2><ul>`)
	m.each(`<li>%s</li>`, p.Notes)
	m.add(`</ul></section><section><h2>Changes of count</h2>`)
	for _, policy := range p.Policies {
		m.add(`<details><summary><span class="key %s">%s</span>: %s</summary><pre>%s</pre></details>`,
			policy.Class, policy.Name, policy.ChangeCount, strings.Join(policy.Changes, "\n"))
	}
	m.add(`</section></main></body></html>`)
}

func (m *markup) table(p page) {
	m.add(`<section><div class="wide"><table><thead><tr>`)
	m.each(`<th scope="col">%s</th>`, p.Headings)
	m.add(`</tr></thead><tbody>`)
	for _, policy := range p.Policies {
		m.add(`<tr><th scope="row" class="key %s">%s<small>%s</small></th>`, policy.Class, policy.Name, policy.Settings)
		m.each(`<td>%s</td>`, policy.Figures)
		m.add(`</tr>`)
	}
	m.add(`</tbody></table></div>`)
	for _, policy := range p.Policies {
		for _, finding := range policy.Findings {
			m.add(`<p class="key quiet %s">%s: %s</p>`, policy.Class, policy.Name, finding)
		}
	}
	m.add(`</section>`)
}

func (m *markup) chart(c chart) {
	m.add(`<section><h2>%s<small>%s</small></h2><svg class="plot" role="img" aria-label="%[1]s over time">`, c.Title, c.Remark)
	for _, row := range c.Rows {
		m.add(`<line x2="100%%" y1="%s" y2="%[1]s"/><text x="-8" y="%[1]s" dy="4" text-anchor="end">%s</text>`, row.At, row.Label)
	}
	for _, column := range c.Columns {
		m.add(`<text x="%s" y="100%%" dy="18" text-anchor="middle">%s</text>`, column.At, column.Label)
	}
	for _, limit := range c.Limits {
		m.add(`<line class="limit" x2="100%%" y1="%s" y2="%[1]s"/><text x="100%%" y="%[1]s" dy="-4" text-anchor="end">%s</text>`, limit.At, limit.Label)
	}
	m.add(`<svg viewBox="0 0 100 100" preserveAspectRatio="none">`)
	for _, l := range c.Lines {
		m.add(`<path class="%s" d="%s"/>`, l.Class, l.Path)
	}
	m.add(`</svg>`)
	for _, dot := range c.Marks {
		m.add(`<circle class="%s" cx="%s" cy="%s" r="2.2"><title>%s</title></circle>`, dot.Class, dot.X, dot.Y, dot.Text)
	}
	m.add(`</svg></section>`)
}
