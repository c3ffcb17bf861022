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

// A stamp is a date, a time of day or both.
type stamp struct {
	// dmy and mdy are the day as read in each order, and zero if that gives no day. Most dates have the same in both.
	dmy, mdy          time.Time
	hasDate, hasClock bool
	clock             time.Duration
	// zone is nil if it is missing, or is only a name that could mean several.
	zone     *time.Location
	zoneName string
}

var (
	clockPattern = regexp.MustCompile(`^(|.*?[ t_:@])(\d{1,2}):([0-5]\d)(?::([0-5]\d|60)(?:[.,](\d+))?)?\s*(?:([ap])\.?m\b\.?)?\s*([a-z]{1,5})?\s*(?:([-+])(\d\d?):?(\d\d)?)?(?:\s+[a-z]{2,5})?(?:\s+(\d{4}))?$`)
	compactDate  = regexp.MustCompile(`^(20\d\d)([01]\d)([0-3]\d)(?:t?(\d\d)(\d\d)(\d\d)?(z)?)?$`)
	dateToken    = regexp.MustCompile(`\d+|\pL+`)
	oddSpellings = strings.NewReplacer("\u00a0", " ", "\u202f", " ", "september", "sep", "sept", "sep")
	fillerWords  = strings.Fields("t at st nd rd th of mon tue wed thu fri sat sun monday tuesday wednesday thursday friday saturday sunday")
	// plainDates can be read only one way.
	plainDates = []string{"2006 1 2", "2 Jan 2006", "2 Jan 06", "Jan 2 2006", "Jan 2 06", "2006 Jan 2", "2 January 2006", "2 January 06", "January 2 2006", "January 2 06", "2006 January 2"}
)

func whole(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

func isDate(text string) bool {
	_, ok := readStamp(text)
	return ok
}

// isValue reports whether a cell is data, as opposed to a title or a column's name.
func isValue(text string) bool { return isNumber(text) || isDate(text) }

func readStamp(text string) (s stamp, ok bool) {
	if len(text) > 64 {
		return s, false
	}
	text = oddSpellings.Replace(strings.ToLower(text))
	if m := compactDate.FindStringSubmatch(text); m != nil {
		if text = m[1] + "-" + m[2] + "-" + m[3]; m[4] != "" {
			text += " " + m[4] + ":" + m[5] + ":" + cmp.Or(m[6], "00") + m[7]
		}
	}
	if m := clockPattern.FindStringSubmatch(text); m != nil {
		hour := whole(m[2])
		if hour > 24 || (m[6] != "" && hour > 12) {
			return s, false
		} else if m[6] != "" {
			hour = hour%12 + 12*strings.Count(m[6], "p")
		}
		s.clock = time.Duration(hour*3600+whole(m[3])*60+whole(m[4]))*time.Second + time.Duration(whole((m[5] + "000000000")[:9]))
		if s.hasClock, s.zoneName = true, m[7]; m[8] != "" || slices.Contains([]string{"z", "utc", "gmt"}, m[7]) {
			s.zone = time.FixedZone("", whole(m[8]+m[9])*3600+whole(m[8]+m[10])*60)
		}
		if m[1] == "" {
			return s, true
		}
		text = m[1] + " " + m[11]
	}
	tokens := slices.DeleteFunc(dateToken.FindAllString(text, -1), func(token string) bool { return slices.Contains(fillerWords, token) })
	day := func(layouts ...string) (t time.Time) {
		for i := 0; i < len(layouts) && t.IsZero() && len(tokens) == 3; i++ {
			t, _ = time.Parse(layouts[i], strings.Join(tokens, " "))
		}
		return t
	}
	if s.dmy = day(plainDates...); !s.dmy.IsZero() {
		s.mdy = s.dmy
	} else if s.dmy, s.mdy = day("2 1 2006", "2 1 06"), day("1 2 2006", "1 2 06"); len(tokens) == 3 && strings.HasPrefix(text, tokens[0]+".") {
		s.mdy = s.dmy // only those who put the day first write dots
	}
	s.hasDate = true
	return s, !s.dmy.IsZero() || !s.mdy.IsZero()
}

// orderShown returns the order that the date proves, if any.
func (s stamp) orderShown() DateOrder {
	switch {
	case s.dmy.IsZero() == s.mdy.IsZero():
		return ""
	case s.mdy.IsZero():
		return DayFirst
	}
	return MonthFirst
}
