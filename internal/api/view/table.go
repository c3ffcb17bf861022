package view

// Align pads each cell, in place, to the width of its column. The first
// textColumns columns are aligned left. The rest hold figures, and are aligned right.
func Align(rows [][]string, textColumns int) {
	for i := range rows[0] {
		width, pad := 0, widths.FillLeft
		if i < textColumns {
			pad = widths.FillRight
		}
		for _, row := range rows {
			width = max(width, columns(row[i]))
		}
		for _, row := range rows {
			row[i] = pad(row[i], width)
		}
	}
}
