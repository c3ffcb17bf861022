package sqlqueue

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/signals"
	"github.com/qscaled/qscaled/scaler"
)

// ErrSeveralRows is a Conn's error when a statement has a second row.
var ErrSeveralRows = errors.New("the query returned several rows: aggregate them into one, with count(*) or sum()")

// A Column is one value of a row, as text.
type Column struct {
	Name, Text string
	Null       bool
}

// A Row is a statement's result. It is nil if the statement returned none.
type Row []Column

// IsTrue reports whether the row has a column i that is true, as either database writes that.
func (r Row) IsTrue(i int) bool { return i < len(r) && (r[i].Text == "t" || r[i].Text == "1") }

// Decode reads a row whose columns are named after signals. NULL is unknown.
func (d *Dialect) Decode(row Row) (scaler.Queue, error) {
	if len(row) == 1 && !slices.Contains(signals.Names, row[0].Name) {
		row[0].Name = signals.Ready
	}
	var queue scaler.Queue
	var seen []string
	for _, c := range row {
		if slices.Contains(seen, c.Name) {
			return scaler.Queue{}, fmt.Errorf("the query returned two columns named %q: name each with AS", c.Name)
		}
		seen = append(seen, c.Name)
		if err := d.addColumn(&queue, c); err != nil {
			return scaler.Queue{}, fmt.Errorf("in the query's row, %w", err)
		}
	}
	if !slices.Contains(seen, signals.Ready) {
		return scaler.Queue{}, errors.New(`the query returned no column named "ready": name one with AS`)
	}
	// min() over no rows is NULL.
	if queue.Ready == 0 && queue.OldestAgeSeconds == nil && slices.Contains(seen, signals.OldestAge) {
		queue.OldestAgeSeconds = new(0.0)
	}
	return queue, nil
}

func (d *Dialect) addColumn(queue *scaler.Queue, c Column) error {
	switch {
	case !slices.Contains(signals.Names, c.Name):
		return fmt.Errorf("column %q is not one of %s%s", c.Name, strings.Join(signals.Names, ", "), signals.Suggest(c.Name))
	case c.Null && (c.Name == signals.Ready || c.Name == signals.InFlight):
		return fmt.Errorf("%s is NULL: if that means none, wrap it in coalesce(..., 0)", c.Name)
	case c.Null:
		return nil
	case c.Name == signals.Paused && (c.Text == "t" || c.Text == "f"):
		queue.Paused = c.Text == "t"
		return nil
	case c.Name == signals.InFlightPartial && (c.Text == "t" || c.Text == "f"):
		queue.InFlightPartial = c.Text == "t"
		return nil
	}
	// The text is not quoted back, since it could be a job's arguments.
	value, err := strconv.ParseFloat(c.Text, 64)
	if err != nil {
		return fmt.Errorf("%s is not a number (for an age, use %s)", c.Name, d.age("..."))
	}
	if c.Name == signals.OldestAge && value < 0 {
		// The row was written by a clock that runs ahead.
		value = 0
	}
	return signals.Set(queue, c.Name, value)
}
