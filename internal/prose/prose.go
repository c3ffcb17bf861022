// Package prose writes numbers and durations the way a person would say them.
package prose

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Count writes a whole number with thousands separators: 50,000.
func Count[T ~int | ~int64](n T) string {
	return group(strconv.FormatInt(int64(n), 10))
}

// Number writes three significant digits, or all the whole ones: 0.0123, 2.5, 12,500.
func Number(x float64) string {
	if math.Abs(x) >= 100 || x == 0 {
		return group(strconv.FormatFloat(x, 'f', 0, 64))
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// Plural writes a count and its noun: 1 worker, 2 workers.
func Plural[T ~int | ~int64](n T, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Count(n) + " " + noun + "s"
}

// Duration writes at most the two largest units: 250ms, 1.5s, 45s, 5m, 1h2m, 3d4h.
func Duration(d time.Duration) string { return Seconds(d.Seconds()) }

// Seconds is Duration for a number of seconds.
func Seconds(seconds float64) string {
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	switch whole := int64(math.Round(min(seconds, 1e15))); {
	case seconds < 0.0005:
		return "0s"
	case seconds < 0.9995:
		return fmt.Sprintf("%.0fms", seconds*1000)
	case seconds < 10:
		return strconv.FormatFloat(math.Round(seconds*10)/10, 'f', -1, 64) + "s"
	case whole < minute:
		return fmt.Sprintf("%ds", whole)
	case whole < hour:
		return twoUnits(whole/minute, "m", whole%minute, "s")
	case whole < 2*day:
		return twoUnits(whole/hour, "h", whole%hour/minute, "m")
	default:
		return twoUnits(whole/day, "d", whole%day/hour, "h")
	}
}

func twoUnits(large int64, largeUnit string, small int64, smallUnit string) string {
	if small == 0 {
		return Count(large) + largeUnit
	}
	return Count(large) + largeUnit + Count(small) + smallUnit
}

func group(number string) string {
	digits := strings.TrimPrefix(number, "-")
	if len(digits) <= 3 {
		return number
	}
	return group(number[:len(number)-3]) + "," + number[len(number)-3:]
}
