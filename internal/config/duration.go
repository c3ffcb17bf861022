package config

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var durationTerm = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)\s*([a-z]+)\s*`)

var durationUnits = map[string]time.Duration{
	"ms": time.Millisecond, "msec": time.Millisecond, "millisecond": time.Millisecond,
	"s": time.Second, "sec": time.Second, "second": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
	"d": 24 * time.Hour, "day": 24 * time.Hour,
	"w": 7 * 24 * time.Hour, "week": 7 * 24 * time.Hour,
}

// ParseDuration reads a length of time as people write one: "90s", "1h30m", "5 min", "2 Hours".
// A number other than 0 needs a unit.
func ParseDuration(text string) (time.Duration, error) {
	rest := strings.ToLower(strings.Join(strings.Fields(text), " "))
	if number, err := strconv.ParseFloat(rest, 64); err == nil && number == 0 {
		return 0, nil
	} else if err == nil && number > 0 && !math.IsInf(number, 0) {
		return 0, fmt.Errorf(`%s has no unit: write "%[1]ss" for seconds or "%[1]sm" for minutes`, rest)
	}
	if strings.HasPrefix(rest, "-") {
		return 0, fmt.Errorf("%q must not be negative", text)
	}
	total := 0.0
	for first := true; first || rest != ""; first = false {
		term := durationTerm.FindStringSubmatch(rest)
		if term == nil || unitOf(term[2]) == 0 {
			return 0, fmt.Errorf(`%q is not a length of time such as "30s", "5m" or "1h30m"`, text)
		}
		number, _ := strconv.ParseFloat(term[1], 64)
		total += number * float64(unitOf(term[2]))
		rest = rest[len(term[0]):]
	}
	if total > float64(365*24*time.Hour) {
		return 0, fmt.Errorf("%q is longer than a year", text)
	}
	return time.Duration(math.Round(total)), nil
}

func unitOf(word string) time.Duration {
	if unit, ok := durationUnits[word]; ok || len(word) < 3 {
		return unit
	}
	return durationUnits[strings.TrimSuffix(word, "s")]
}
