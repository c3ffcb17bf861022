package trace

import (
	"slices"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/simulate"
)

// A DateOrder says how to read a date such as 01/02/2026.
type DateOrder string

// The orders.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

// plainDates can be read only one way. Only those who put the day first write dots.
var plainDates = []string{
	"2006-1-2", "2006/1/2", "2006.1.2", "2.1.2006", "2.1.06", "2-Jan-2006", "2-Jan-06", "2 Jan 2006", "2 Jan 06", "Jan 2 2006",
	"2 January 2006", "January 2 2006", "Mon 2 Jan 2006", "Mon Jan 2 2006", "Monday 2 January 2006", "Monday January 2 2006",
}

// layoutsWith lists every way to write a time, given the dates that depend on the order.
func layoutsWith(dates ...string) []string {
	layouts := []string{"20060102", "200601021504", "20060102150405", "20060102T150405", "20060102T150405Z0700", time.UnixDate, time.ANSIC, "2/Jan/2006:15:04:05 Z0700"}
	dates = append(dates, plainDates...)
	for _, clock := range []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM", "3:04PM"} {
		layouts = append(layouts, clock)
		for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " Z0700 MST", " MST"} {
			layouts = append(layouts, "2006-1-2T"+clock+zone)
			for _, date := range dates {
				layouts = append(layouts, date+" "+clock+zone)
			}
		}
	}
	return append(layouts, dates...)
}

var punctuation = strings.NewReplacer("\u00a0", " ", "\u202f", " ", ", ", " ", " @ ", " ", " AT ", " ")

// A calendar reads dates in one order. It begins with the layout that last worked.
type calendar struct {
	layouts []string
	last    int
}

var dayFirst, monthFirst = layoutsWith("2/1/2006", "2/1/06", "2-1-2006"), layoutsWith("1/2/2006", "1/2/06", "1-2-2006")

// A stamp's kind is empty if its text was not a time.
type stamp struct {
	time.Time
	kind timeKind
}

// parse takes a time with no zone as UTC.
func (c *calendar) parse(text string) stamp {
	text = punctuation.Replace(strings.ToUpper(text))
	for range c.layouts {
		layout := c.layouts[c.last]
		t, err := time.ParseInLocation(layout, text, time.UTC)
		switch zone, _ := t.Zone(); {
		case err != nil:
			c.last = (c.last + 1) % len(c.layouts)
		case t.Year() == 0:
			return stamp{simulate.DefaultStart.Add(t.Sub(t.Truncate(24 * time.Hour))), timeOfDay}
		case strings.Contains(layout, "Z") || (strings.Contains(layout, "MST") && slices.Contains([]string{"UTC", "GMT"}, zone)):
			return stamp{t, exactTime}
		case zone != "UTC":
			return stamp{t, timeKind("a time in " + zone)}
		default:
			return stamp{t, localTime}
		}
	}
	return stamp{}
}

func isDate(text string) bool {
	if len(text) > 64 || !strings.ContainsAny(text, "0123456789") || isNumber(text) {
		return false
	}
	return (&calendar{layouts: dayFirst}).parse(text).kind != "" || (&calendar{layouts: monthFirst}).parse(text).kind != ""
}

// isValue reports whether a cell is data, as opposed to a title or a column's name.
func isValue(text string) bool { return isNumber(text) || isDate(text) }

func isText(cell string) bool { return !isValue(cell) }
