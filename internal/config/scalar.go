package config

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// text converts a single value to text, so that 30, "30" and a variable holding 30 are all parsed the same way.
func (d *decoder) text(node any) (string, error) {
	switch value := node.(type) {
	case string:
		return d.env.expand(value)
	case literal:
		return string(value), nil
	case int64:
		return strconv.FormatInt(value, 10), nil
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), nil
	case bool:
		return strconv.FormatBool(value), nil
	}
	return "", fmt.Errorf("must be a single value, not %s", kindOf(node))
}

func kindOf(node any) string {
	switch node.(type) {
	case table:
		return "a table"
	case []any:
		return "a list"
	case string, literal:
		return "text"
	case int64, float64:
		return "a number"
	case bool:
		return "true or false"
	}
	return "a date or time"
}

func setScalar(f field, text string) (err error) {
	word := strings.TrimSpace(text)
	switch target := f.value.Addr().Interface().(type) {
	case *bool:
		*target, err = parseBool(word)
	case *time.Duration:
		*target, err = ParseDuration(word)
	case *float64:
		*target, err = parseNumber(word, f)
	case *int:
		*target, err = parseWhole(word, f)
	case encoding.TextUnmarshaler:
		err = target.UnmarshalText([]byte(word))
	default:
		switch {
		case f.value.Kind() != reflect.String:
			err = fmt.Errorf("cannot be set, because its Go type %s is not supported", f.value.Type())
		case f.has("lower"):
			f.value.SetString(strings.ToLower(word))
		case f.has("trim"):
			f.value.SetString(word)
		default:
			f.value.SetString(text)
		}
	}
	if err == nil && f.has("positive") && f.value.IsZero() {
		return errors.New("must be above 0; leave it out for the default")
	}
	return err
}

func parseBool(word string) (bool, error) {
	switch strings.ToLower(word) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is not true or false", word)
}

func parseNumber(word string, f field) (float64, error) {
	digits := word
	if share, isPercent := strings.CutSuffix(word, "%"); isPercent && f.has("percent") {
		digits = strings.TrimSpace(share)
	} else if isPercent && f.has("fraction") {
		digits = strings.TrimSpace(share) + "e-2"
	}
	number, err := strconv.ParseFloat(digits, 64)
	switch {
	case strings.Contains(word, ","):
		return 0, fmt.Errorf("%q is not a number: use a point for decimals, and no thousands separator", word)
	case err != nil || math.IsNaN(number) || math.IsInf(number, 0):
		return 0, fmt.Errorf("%q is not a number", word)
	}
	return number, nil
}

func parseWhole(word string, f field) (int, error) {
	number, err := parseNumber(word, f)
	switch {
	case err != nil:
		return 0, err
	case number != math.Trunc(number):
		return 0, fmt.Errorf("%s is not a whole number", word)
	case math.Abs(number) > math.MaxInt32:
		return 0, fmt.Errorf("%s is too large", word)
	}
	return int(number), nil
}
