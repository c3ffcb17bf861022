package trace

import (
	"cmp"
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/config"
)

// Values says what the numbers in a CSV are.
type Values string

// The kinds of values.
const (
	Count Values = "count"
	Rate  Values = "rate"
	Total Values = "total"
)

var (
	// figureShape is a number as Grafana formats it, such as "1.20 K" or "2 ops/s".
	figureShape = regexp.MustCompile(`^(.*\d)[\s\x{a0}]*([kK]|M|Mil)?(?:[\s\x{a0}]+\pL*/[\s\x{a0}]*(\pL+))?$`)
	multipliers = map[string]float64{"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6}
	// periodNamed finds "per 5 min" or "/s" in a name, and increaseOver the window of a Prometheus query.
	periodNamed  = regexp.MustCompile(`\bper (\d*) ?(\pL+)`)
	increaseOver = regexp.MustCompile(`\b(?:increase|delta)\(.*\[(\d+)(\w+)[\]:]`)
	arithmetic   = regexp.MustCompile(`[)\]}]\s*[*/]|[\d)]\s*\*`)
)

// parseFigure returns a cell's number and, if the cell has a unit such as "ops/s", its period.
func parseFigure(text string, decimal rune) (number float64, per time.Duration, err error) {
	if number, err = parseNumber(text, decimal); err == nil {
		return number, 0, nil
	}
	m := figureShape.FindStringSubmatch(text)
	if m == nil || (m[3] != "" && periodOf("", m[3]) == 0) {
		return 0, 0, err
	}
	number, err = parseNumber(m[1], decimal)
	return number * multipliers[m[2]], periodOf("", m[3]), err
}

// periodOf returns zero for a unit that is not one of time.
func periodOf(count, unit string) time.Duration {
	period, _ := config.ParseDuration(cmp.Or(count, "1") + unit)
	return period
}

// ratePeriod returns the period that a name such as "messages/min" or "rate(jobs[5m])" gives, or zero.
func ratePeriod(name string) time.Duration {
	if m := increaseOver.FindStringSubmatch(name); m != nil {
		return periodOf(m[1], m[2])
	}
	if m := periodNamed.FindStringSubmatch(strings.Join(words(name), " ")); m != nil && periodOf(m[1], m[2]) != 0 {
		return periodOf(m[1], m[2])
	}
	if says(name, []string{"rate", "irate", "rps", "qps"}) {
		return time.Second
	}
	return 0
}

// meaning settles what a column's numbers are, from the flags, the cells' unit or the name, and refuses if they leave it open.
func (s *sheet) meaning(name string, entries []entry) (Values, time.Duration, error) {
	named := s.per
	if named == 0 && !arithmetic.MatchString(name) {
		named = ratePeriod(name)
	}
	rises, falls, fractions := 0, 0, false
	known := slices.DeleteFunc(slices.Clone(entries), entry.isBlank)
	for i, e := range known {
		fractions = fractions || e.count != math.Trunc(e.count)
		if before := known[max(0, i-1)].count; e.count > before {
			rises++
		} else if e.count < before {
			falls++
		}
	}
	isQuery, isIncrease := strings.ContainsAny(name, "{["), says(name, []string{"increase", "delta"})
	saysCount := (isIncrease && !increaseOver.MatchString(name)) || strings.Contains(name, "as_count") || (!isQuery && says(name, []string{"count", "counts", "n", "arrivals"}))
	saysTotal := !isIncrease && (strings.Contains(strings.ToLower(name), "_total") || says(name, []string{"cumulative", "counter"}))
	climbs := rises >= 2 && 5*falls < rises

	switch o := s.options; {
	case o.Values == Rate || o.Per != 0:
		if o.Per == 0 && named == 0 {
			return "", 0, errors.New("does not say what unit of time its rate is in: add --per, such as --per 1s or --per 1m")
		}
		return Rate, cmp.Or(o.Per, named), nil
	case o.Values != "":
		return o.Values, 0, nil
	case says(name, depthWords) && !says(name, arrivalWords) && (o.CountColumn == "" || s.series != ""):
		return "", 0, errDepth
	case named != 0:
		return Rate, named, nil
	case arithmetic.MatchString(name):
		return "", 0, openValues("is multiplied or divided by its query")
	case saysTotal && len(known) > 1 && 5*falls < len(known):
		return Total, 0, nil
	// A count may climb too, but from low down.
	case climbs && (!saysCount || known[0].count > known[len(known)-1].count/2):
		return "", 0, openValues("keeps rising, as a running total does")
	case !saysCount && (fractions || says(name, []string{"avg", "average", "mean", "max", "maximum"}) || (isQuery && !says(name, []string{"number"}))):
		return "", 0, openValues("has fractions, or is an average or a query, so it may be a rate")
	}
	return Count, 0, nil
}

func openValues(doubt string) error {
	return errors.New(doubt + ": say what it is with --values count, --values total, or --values rate and --per")
}

var errDepth = errors.New("looks like a queue's depth, which does not show arrivals: export the number of messages sent instead, or insist with --count-column and --values")
