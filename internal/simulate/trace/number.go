package trace

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// spacedDigits is a whole number in groups that no language takes for a fraction.
const spacedDigits = `\d{1,3}([ '’_\x{a0}\x{202f}\x{2009}]\d{3})+`

// numberShapes has the ways to write a number, for each decimal mark.
var numberShapes = map[rune]*regexp.Regexp{
	'.': regexp.MustCompile(`^[-+]?(\d*|` + spacedDigits + `|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?([eE][-+]?\d+)?$`),
	',': regexp.MustCompile(`^[-+]?(\d*|` + spacedDigits + `|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?$`),
}

func numberWith(decimal rune, text string) (float64, bool) {
	// Most numbers need no pattern, which is slow over millions of rows.
	if strings.ContainsFunc(text, func(r rune) bool { return r != decimal && (r < '0' || r > '9') }) && !numberShapes[decimal].MatchString(text) {
		return 0, false
	}
	number, err := strconv.ParseFloat(strings.Map(func(r rune) rune {
		if r == decimal {
			return '.'
		} else if strings.ContainsRune("0123456789eE+-", r) {
			return r
		}
		return -1
	}, text), 64)
	return number, err == nil
}

func isNumber(text string) bool {
	_, ok := numberWith('.', text)
	return ok || decimalShownBy(text) != 0
}

// decimalShownBy returns the only decimal mark with which a cell is a number, or zero.
func decimalShownBy(text string) rune {
	_, point := numberWith('.', text)
	if _, comma := numberWith(',', text); point == comma {
		return 0
	} else if point {
		return '.'
	}
	return ','
}

// parseNumber uses the decimal mark that it is given only if the text can be read both ways, as 1,234 can.
func parseNumber(text string, decimal rune) (float64, error) {
	if number, ok := numberWith(cmp.Or(decimal, '.'), text); ok && (decimal != 0 || !strings.ContainsAny(text, ".,")) {
		return number, nil
	}
	if shown := decimalShownBy(text); shown != 0 {
		return parseNumber(text, shown)
	} else if isNumber(text) {
		return 0, fmt.Errorf("%q may be in thousands or have a fraction: say which mark is the decimal one with --decimal point or --decimal comma", text)
	}
	return 0, fmt.Errorf("%.40q is not a number", text)
}
