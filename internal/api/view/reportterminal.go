package view

import (
	"slices"
	"strings"
	"time"
)

// Period words the report's range in a time zone.
func (r Report) Period(zone *time.Location) string {
	const layout = "Mon 2 Jan 2006 15:04"
	return r.Since.In(zone).Format(layout) + " to " + r.Until.In(zone).Format(layout+" MST")
}

// Report formats a report, with clock times in now's time zone.
func (t Terminal) Report(r Report, now time.Time) string {
	if len(r.Pools) == 0 {
		return "There are no pools to report on.\n"
	}
	var text strings.Builder
	text.WriteString(t.paint(bold, r.Period(now.Location())) + "\n")
	t.writeLines(&text, slices.Clone(r.Totals), now)

	rows := [][]string{{"POOL"}}
	for _, heading := range r.Headings {
		rows[0] = append(rows[0], strings.ToUpper(heading))
	}
	for _, pool := range r.Pools {
		rows = append(rows, append([]string{Clean(pool.Pool)}, pool.Cells...))
	}
	if len(r.Pools) > 1 {
		rows = append(rows, append([]string{"(total)"}, r.Total...))
	}
	Align(rows, 1)
	for i, pool := range r.Pools {
		const onTimeColumn = 2
		rows[i+1][onTimeColumn] = t.paint(toneColors[pool.Tone], rows[i+1][onTimeColumn])
	}
	text.WriteString("\n")
	for _, row := range rows {
		text.WriteString(strings.Join(row, "  ") + "\n")
	}

	for _, pool := range r.Pools {
		for _, section := range pool.Sections {
			text.WriteString("\n" + t.paint(bold, Clean(pool.Pool)+": "+strings.ToLower(section.Title)) + "\n")
			t.writeLines(&text, slices.Clone(section.Lines), now)
		}
	}
	text.WriteString("\n")
	for _, note := range r.Notes {
		text.WriteString(t.paint(faint, t.wrap(note, 0)) + "\n")
	}
	return text.String()
}
