package trace

import (
	"maps"
	"slices"
	"strings"
)

// findSeries chooses the metric to read in a file that names one in each row, as Datadog's exports do: the only one, or else
// the only one that counts messages sent. Rows that differ in other ways, such as by queue, are added together.
func (s *sheet) findSeries() error {
	columns := s.holding(isText, without(s.saying(metricWords, s.columns()), append(s.timeIn, s.countIn)...))
	if len(columns) == 0 || s.countIn == noColumn {
		return nil
	}
	s.seriesIn, s.seriesSeen = columns[0], map[string]bool{}
	for _, r := range s.data {
		if name := r.cell(s.seriesIn); r.holds(s.options.Series) && name != s.header.cell(s.seriesIn) {
			s.seriesSeen[name] = true
		}
	}
	all := slices.Sorted(maps.Keys(s.seriesSeen))
	sent := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !says(name, sentWords) || says(name, outcomeWords) })
	switch {
	case len(all) <= 1 || s.options.Series != "":
		s.series = strings.Join(all, " + ")
	case len(sent) == 1:
		s.series = sent[0]
	default:
		return severalSeries(s.top(), all[0], all[1])
	}
	return nil
}

// inSeries reports whether a row is one of those to read.
func (s *sheet) inSeries(r row) (bool, error) {
	name := r.cell(s.seriesIn)
	switch {
	case s.options.Series != "" || s.series == "":
		return r.holds(s.options.Series), nil
	case !s.seriesSeen[name]:
		return false, severalSeries(r, s.series, name)
	}
	return name == s.series, nil
}

func severalSeries(at row, one, other string) error {
	return at.errorf("the rows name several series, such as %.80q and %.80q: choose the arrivals with --series and part of their name", one, other)
}
