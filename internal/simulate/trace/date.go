package trace

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A DateOrder says how to read a date such as 01/02/2026.
type DateOrder string

// The orders.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

// A dateParts is a date, a time of day or both, taken apart.
type dateParts struct {
	// year is zero for a time of day alone.
	year, month, day int
	// swappable says that month and day are the first two numbers as written, and may be the other way round.
	swappable bool
	hasClock  bool
	clock     time.Duration
	// offset is nil if the zone is missing, or is only a name that could mean several.
	offset   *time.Duration
	zoneName string
}

var (
	clockPattern = regexp.MustCompile(`^(|.*?[ t_:@])(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*(?:([ap])\.?m\b\.?)?\s*([a-z]{1,5})?\s*(?:([-+])(\d\d?):?(\d\d)?)?(?:\s+[a-z]{2,5})?(?:\s+(\d{4}))?$`)
	compactDate  = regexp.MustCompile(`^(20\d\d)([01]\d)([0-3]\d)(?:t?(\d\d)(\d\d)(\d\d)?(z)?)?$`)
	dateToken    = regexp.MustCompile(`\d+|\pL+`)
	oddSpaces    = strings.NewReplacer("\u00a0", " ", "\u202f", " ")
	fillerWords  = strings.Fields("t at st nd rd th of mon tue wed thu fri sat sun monday tuesday wednesday thursday friday saturday sunday")
)

func whole(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

func isDate(text string) bool {
	_, ok := takeApart(text)
	return ok
}

// isValue reports whether a cell is data, as opposed to a title or a column's name.
func isValue(text string) bool { return isNumber(text) || isDate(text) }

func takeApart(text string) (w dateParts, ok bool) {
	if len(text) > 64 {
		return w, false
	}
	text = oddSpaces.Replace(strings.ToLower(text))
	if m := compactDate.FindStringSubmatch(text); m != nil {
		if text = m[1] + "-" + m[2] + "-" + m[3]; m[4] != "" {
			text += " " + m[4] + ":" + m[5] + ":" + cmp.Or(m[6], "00") + m[7]
		}
	}
	m := clockPattern.FindStringSubmatch(text)
	if m == nil {
		ok = w.readDate(text)
		return w, ok
	}
	hour, minute, second := whole(m[2]), whole(m[3]), whole(m[4])
	if hour > 24 || minute > 59 || second > 60 || (m[6] != "" && hour > 12) {
		return w, false
	}
	switch m[6] {
	case "a":
		hour %= 12
	case "p":
		hour = hour%12 + 12
	}
	w.hasClock = true
	w.clock = time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(whole((m[5] + "000000000")[:9]))
	if w.zoneName = m[7]; m[8] != "" || slices.Contains([]string{"z", "utc", "gmt"}, m[7]) {
		w.offset = new(time.Duration(whole(m[8]+m[9])*60+whole(m[8]+m[10])) * time.Minute)
	}
	ok = m[1] == "" || w.readDate(m[1]+" "+m[11])
	return w, ok
}

func (w *dateParts) readDate(text string) bool {
	var numbers []string
	for _, token := range dateToken.FindAllString(text, -1) {
		switch month := monthNamed(token); {
		case token[0] <= '9':
			numbers = append(numbers, token)
		case month != 0 && w.month == 0:
			w.month = month
		case !slices.Contains(fillerWords, token):
			return false
		}
	}
	var year string
	switch {
	case w.month != 0 && len(numbers) == 2 && len(numbers[0]) == 4:
		year, w.day = numbers[0], whole(numbers[1])
	case w.month != 0 && len(numbers) == 2:
		w.day, year = whole(numbers[0]), numbers[1]
	case w.month != 0 || len(numbers) != 3:
		return false
	case len(numbers[0]) == 4:
		year, w.month, w.day = numbers[0], whole(numbers[1]), whole(numbers[2])
	case strings.HasPrefix(text, numbers[0]+"."): // only those who put the day first write dots
		w.day, w.month, year = whole(numbers[0]), whole(numbers[1]), numbers[2]
	default:
		w.month, w.day, year, w.swappable = whole(numbers[0]), whole(numbers[1]), numbers[2], true
	}
	if len(year) == 2 {
		year = "20" + year
	}
	w.year = whole(year)
	return len(year) == 4 && w.year > 0 && min(w.month, w.day) >= 1 && min(w.month, w.day) <= 12 && max(w.month, w.day) <= 31
}

func monthNamed(word string) int {
	for month := time.January; month <= time.December && len(word) >= 3; month++ {
		if strings.HasPrefix(strings.ToLower(month.String()), word) {
			return int(month)
		}
	}
	return 0
}

// orderShown returns the order that the date proves, if any.
func (w dateParts) orderShown() DateOrder {
	switch {
	case w.swappable && w.month > 12:
		return DayFirst
	case w.swappable && w.day > 12:
		return MonthFirst
	}
	return ""
}

// at takes a time with no zone as UTC. It fails for a day that does not exist.
func (w dateParts) at(order DateOrder) (t time.Time, ok bool) {
	if w.swappable && order == DayFirst {
		w.month, w.day = w.day, w.month
	}
	date := time.Date(w.year, time.Month(w.month), w.day, 0, 0, 0, 0, time.UTC)
	if t = date.Add(w.clock); w.offset != nil {
		t = t.Add(-*w.offset)
	}
	return t, int(date.Month()) == w.month && date.Day() == w.day
}
