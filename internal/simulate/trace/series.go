package trace

import (
	"slices"
	"strings"
)

// maxSeries bounds the names that are told apart in one column.
const maxSeries = 100

// A series is the metric to read, in a file that names one in each row, as Datadog's exports do.
// Rows that differ in other ways, such as by queue, are added together.
type series struct {
	// name is empty if the file names none.
	name   string
	column int
	// all has the names in the file's first rows.
	all []string
}

// findSeries chooses the only metric, or else the only one that counts messages sent.
func (s *sheet) findSeries() (series, error) {
	isOutcome := func(name string) bool { return says(name, outcomeWords) }
	for _, column := range s.holding(func(cell string) bool { return !isValue(cell) }, without(s.columns(), append(s.timeIn, s.countIn)...)) {
		header, all := s.header.cell(column), []string(nil)
		for _, r := range s.data {
			if name := r.cell(column); r.holds(s.options.Series) && name != header && name != "" && len(all) < maxSeries && !slices.Contains(all, name) {
				all = append(all, name)
			}
		}
		if !says(header, metricWords) && (says(header, []string{"queue"}) || !slices.ContainsFunc(all, isOutcome)) {
			continue
		}
		sent := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !says(name, sentWords) || isOutcome(name) })
		switch {
		case len(all) <= 1 || s.options.Series != "":
			return series{strings.Join(all, " + "), column, all}, nil
		case len(sent) == 1:
			return series{sent[0], column, all}, nil
		}
		return series{}, severalSeries(s.top(), all[0], all[1])
	}
	return series{}, nil
}

// inSeries reports whether a row is one of those to read.
func (s *sheet) inSeries(r row) (bool, error) {
	name := r.cell(s.series.column)
	switch {
	case s.options.Series != "" || s.series.name == "":
		return r.holds(s.options.Series), nil
	case !slices.Contains(s.series.all, name):
		return false, severalSeries(r, s.series.name, name)
	}
	return name == s.series.name, nil
}

func severalSeries(at row, one, other string) error {
	return at.errorf("the rows name several series, such as %.80q and %.80q: choose the arrivals with --series and part of their name", one, other)
}
