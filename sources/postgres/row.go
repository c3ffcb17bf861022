package postgres

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/signals"
	"github.com/qscaled/qscaled/scaler"
)

// decode reads a row whose columns are named after signals. NULL is unknown.
func decode(row []column) (scaler.Queue, error) {
	if len(row) == 1 && !slices.Contains(signals.Names, row[0].name) {
		row[0].name = signals.Ready
	}
	var queue scaler.Queue
	var seen []string
	for _, c := range row {
		if slices.Contains(seen, c.name) {
			return scaler.Queue{}, fmt.Errorf("the query returned two columns named %q: name each with AS", c.name)
		}
		seen = append(seen, c.name)
		if err := c.addTo(&queue); err != nil {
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

func (c column) addTo(queue *scaler.Queue) error {
	switch {
	case !slices.Contains(signals.Names, c.name):
		return fmt.Errorf("column %q is not one of %s%s", c.name, strings.Join(signals.Names, ", "), signals.Suggest(c.name))
	case c.null && (c.name == signals.Ready || c.name == signals.InFlight):
		return fmt.Errorf("%s is NULL: if that means none, wrap it in coalesce(..., 0)", c.name)
	case c.null:
		return nil
	case c.name == signals.Paused && (c.text == "t" || c.text == "f"):
		queue.Paused = c.text == "t"
		return nil
	case c.name == signals.InFlightPartial && (c.text == "t" || c.text == "f"):
		queue.InFlightPartial = c.text == "t"
		return nil
	}
	// The text is not quoted back, since it could be a job's arguments.
	value, err := strconv.ParseFloat(c.text, 64)
	if err != nil {
		return fmt.Errorf("%s is not a number (turn an interval into one with extract(epoch FROM ...))", c.name)
	}
	if c.name == signals.OldestAge && value < 0 {
		// The row was written by a clock that runs ahead.
		value = 0
	}
	return signals.Set(queue, c.name, value)
}

func isTrue(row []column, i int) bool { return i < len(row) && row[i].text == "t" }
