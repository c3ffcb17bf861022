package view

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/prose"
)

const columnGap = 2

// The first columns of the table hold text, and the rest hold figures.
const statusTextColumns = 2

type cell struct{ text, color string }

type statusRow struct {
	cells  []cell
	reason cell
}

// Status is a table of the pools, worst first.
func (t Terminal) Status(pools []*api.Pool, now time.Time) string {
	if len(pools) == 0 {
		return "No pools. Add one to the configuration, or write one with: qscaled init\n"
	}
	pools = WorstFirst(pools, now)
	total := len(pools)
	if t.Height > 0 {
		pools = pools[:min(total, t.Height)]
	}
	rows := []statusRow{headerRow()}
	for _, pool := range pools {
		rows = append(rows, poolRow(Summarize(pool, now)))
	}
	padded := make([][]string, len(rows))
	for i, row := range rows {
		for _, cell := range row.cells {
			padded[i] = append(padded[i], cell.text)
		}
	}
	Align(padded, statusTextColumns)
	t.addLabels(rows, padded, pools)

	var text strings.Builder
	lines := 0
	for i, row := range rows {
		drawn := t.drawRow(row, padded[i], i == 0)
		lines += strings.Count(drawn, "\n")
		isLast := i == total
		if t.Height > 0 && i > 0 && (lines > t.Height || (lines == t.Height && !isLast)) {
			text.WriteString(t.paint(faint, "… and "+prose.Count(total-i+1)+" more") + "\n")
			break
		}
		text.WriteString(drawn)
	}
	return text.String()
}

// addLabels adds a last column, if any pool has labels and there is room for it.
func (t Terminal) addLabels(rows []statusRow, padded [][]string, pools []*api.Pool) {
	if !slices.ContainsFunc(pools, func(p *api.Pool) bool { return len(p.Labels) > 0 }) {
		return
	}
	texts := []string{"LABELS"}
	width := columns(texts[0])
	for _, pool := range pools {
		text := cmp.Or(Clean(pool.Labels.String()), none)
		texts, width = append(texts, text), max(width, columns(text))
	}
	if used := columns(strings.Join(padded[0], spaces(columnGap))) + columnGap; t.Width > 0 && used+width > t.Width {
		return
	}
	for i, text := range texts {
		rows[i].cells, padded[i] = append(rows[i].cells, cell{text, faint}), append(padded[i], widths.FillRight(text, width))
	}
}

func headerRow() statusRow {
	row := statusRow{reason: cell{"REASON", faint}}
	for _, title := range []string{"POOL", "STATE", "WAITING", "OLDEST", "WORKERS", "TREND", "DRAIN"} {
		row.cells = append(row.cells, cell{title, faint})
	}
	return row
}

func poolRow(summary Summary) statusRow {
	state := summary.State
	for _, tag := range summary.Tags {
		state += ", " + tag.State
	}
	return statusRow{
		cells: []cell{
			{Clean(summary.Pool), bold},
			{Clean(state), toneColors[summary.Tone]},
			{summary.Waiting, ""},
			{summary.OldestAge, when(summary.AgeTone != Fine, toneColors[summary.AgeTone])},
			{summary.Workers, ""},
			{summary.Trend, ""},
			{summary.Drain, ""},
		},
		reason: cell{Clean(summary.Reason), ""},
	}
}

// drawRow puts the reason beside the figures if there is room, and otherwise on the next line.
func (t Terminal) drawRow(row statusRow, padded []string, isHeader bool) string {
	var line strings.Builder
	used := 0
	for i, cell := range row.cells {
		width := columns(padded[i])
		if t.Height > 0 && t.Width > 0 && used+width > t.Width {
			break
		}
		line.WriteString(strings.Replace(padded[i], cell.text, t.paint(cell.color, cell.text), 1) + spaces(columnGap))
		used += width + columnGap
	}
	start, reason := line.String(), row.reason
	if t.Width > 0 && t.Width-used < 2*minWrapWidth {
		start = strings.TrimRight(start, " ") + "\n"
		if isHeader {
			return start
		}
		start, used, reason.color = start+spaces(columnGap), columnGap, faint
	}
	if t.Height > 0 && t.Width > 0 {
		return start + t.paint(reason.color, cut(reason.text, t.Width-used)) + "\n"
	}
	return start + t.paint(reason.color, t.wrap(reason.text, used)) + "\n"
}
