package trace

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	numberShape = regexp.MustCompile(`^[-+]?(\d{1,3}([ '’_\x{a0}\x{202f}\x{2009}]\d{3})+([.,]\d*)?|[.,]?\d[\d.,]*([eE][-+]?\d+)?)$`)
	// ambiguousNumber is a number such as 1,234, whose mark may group digits or begin a fraction.
	ambiguousNumber = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)
	groupedBy       = map[rune]*regexp.Regexp{',': regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?$`), '.': regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$`)}
	otherMark       = map[rune]rune{',': '.', '.': ','}
	groupSpaces     = strings.NewReplacer(" ", "", "'", "", "’", "", "_", "", "\u00a0", "", "\u202f", "", "\u2009", "")
)

func isNumber(text string) bool { return numberShape.MatchString(text) }

func notPlain(r rune) bool { return r != '.' && (r < '0' || r > '9') }

// decimalShownBy returns the decimal mark that a cell proves, or zero.
func decimalShownBy(text string) rune {
	last := strings.LastIndexAny(text, ".,")
	if last < 0 || !isNumber(text) || ambiguousNumber.MatchString(text) {
		return 0
	}
	for group, grouped := range groupedBy {
		if grouped.MatchString(text) {
			return otherMark[group]
		}
	}
	if strings.Count(text, text[last:last+1]) > 1 {
		return 0 // a date
	}
	return rune(text[last])
}

// parseNumber reads a number whose decimal mark is the one given or, for zero, the one it proves.
func parseNumber(text string, decimal rune) (float64, error) {
	// Most numbers need none of the patterns, which are slow over millions of rows.
	if point := strings.IndexByte(text, '.'); (point < 0 || point > 3 || decimal == '.') && !strings.ContainsFunc(text, notPlain) {
		if number, err := strconv.ParseFloat(text, 64); err == nil {
			return number, nil
		}
	}
	if !isNumber(text) {
		return 0, fmt.Errorf("%.40q is not a number", text)
	}
	if shown := decimalShownBy(text); shown != 0 {
		decimal = shown
	} else if decimal == 0 && ambiguousNumber.MatchString(text) {
		return 0, fmt.Errorf("%q may be in thousands or have a fraction: say which mark is the decimal one with --decimal point or --decimal comma", text)
	}
	plain := groupSpaces.Replace(text)
	if group := otherMark[decimal]; group != 0 && groupedBy[group].MatchString(plain) {
		plain = strings.ReplaceAll(plain, string(group), "")
	}
	number, err := strconv.ParseFloat(strings.Replace(plain, ",", ".", 1), 64)
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a number", text)
	}
	return number, nil
}
