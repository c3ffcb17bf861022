package view

import (
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/api"
)

// Explain words a pool's last decision step by step. The changes are oldest first,
// and clock times are written in now's time zone.
func (t Terminal) Explain(pool *api.Pool, changes []api.Change, now time.Time) string {
	explanation := ExplanationOf(pool, changes, now)
	var text strings.Builder
	text.WriteString(t.paint(bold, Clean(pool.Pool)+": "+explanation.Verdict) + "\n")
	if explanation.Reason != "" {
		text.WriteString("  " + t.wrap(Clean(explanation.Reason), 2) + "\n")
	}
	if len(pool.Labels) > 0 {
		text.WriteString("  " + t.paint(faint, t.wrap("Labels: "+Clean(strings.Join(pool.Labels.Pairs(), ", ")), 2)) + "\n")
	}
	if explanation.Override != "" {
		text.WriteString("  " + t.paint(toneColors[Held], "Override: "+explanation.Override+". To end it: qscaled resume "+Clean(pool.Pool)) + "\n")
	}
	section := func(title string, lines []Line) {
		if len(lines) == 0 {
			return
		}
		text.WriteString("\n")
		if title != "" {
			text.WriteString(t.paint(bold, title) + "\n")
		}
		t.writeLines(&text, lines, now)
	}
	section("Problems", explanation.Problems)
	section("Diagnosis", explanation.Diagnosis)
	section("Warnings", explanation.Warnings)
	section("", explanation.Readings)
	section("Proposals (the highest wins)", explanation.Proposals)
	section("Limits, in order", explanation.Limits)
	section("", explanation.Budgets)
	section("Forecast", explanation.Forecast)
	section("Learnt", explanation.Learnt)
	section("Recent changes", explanation.Changes)
	return text.String()
}

func (t Terminal) writeLines(text *strings.Builder, lines []Line, now time.Time) {
	var labelWidth, valueWidth int
	for i := range lines {
		line := &lines[i]
		line.Label, line.Value, line.Text = Clean(line.Label), Clean(line.Value), Clean(line.Text)
		if !line.At.IsZero() {
			line.Label = clock(line.At, now) + "  " + line.Label
		}
		if !line.Until.IsZero() {
			line.Text += " (until " + clock(line.Until, now) + ")"
		}
		if !line.Heading {
			labelWidth, valueWidth = max(labelWidth, columns(line.Label)), max(valueWidth, columns(line.Value))
		}
	}
	for _, line := range lines {
		if line.Heading {
			text.WriteString(t.paint(bold, line.Label) + when(line.Text != "", " ("+line.Text+")") + "\n")
			continue
		}
		row, indent := "  "+t.paint(toneColors[line.Tone], line.Label)+spaces(labelWidth-columns(line.Label)+2), labelWidth+4
		if line.Value != "" {
			row += spaces(valueWidth-columns(line.Value)) + t.paint(toneColors[line.Tone], line.Value) + "  "
			indent += valueWidth + 2
		}
		text.WriteString(strings.TrimRight(row+t.wrap(line.Text, indent), " ") + "\n")
	}
}

// clock writes a time of day, with its date unless that is today's.
func clock(at, now time.Time) string {
	at = at.In(now.Location())
	if at.Format(time.DateOnly) == now.Format(time.DateOnly) {
		return at.Format(time.TimeOnly)
	}
	return at.Format("Jan 2 15:04")
}
