// Package setting collects mistakes in configuration, each under the key it belongs to.
package setting

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// A Problem is one mistake. Its message never repeats a value that could be secret.
type Problem struct {
	Key     string
	Message string
}

// Problems gathers mistakes so that all are reported together.
type Problems []Problem

// Add records a mistake in key.
func (p *Problems) Add(key, format string, args ...any) {
	*p = append(*p, Problem{key, fmt.Sprintf(format, args...)})
}

// Require records a mistake if key has no value. The hint says what belongs there.
func (p *Problems) Require(key, value, hint string) {
	if strings.TrimSpace(value) == "" {
		p.Add(key, "is required: %s", hint)
	}
}

// OneOf records a mistake unless value is one of the choices.
func (p *Problems) OneOf(key, value string, choices ...string) {
	if slices.Contains(choices, value) {
		return
	}
	hint := ""
	if near := Nearest(value, choices); near != "" {
		hint = fmt.Sprintf(" (did you mean %q?)", near)
	}
	p.Add(key, "%q is not one of %s%s", value, strings.Join(choices, ", "), hint)
}

// Nest records err, which may be nil, under key. The keys of Problems are joined to it.
func (p *Problems) Nest(key string, err error) {
	if err == nil {
		return
	}
	nested, ok := errors.AsType[Problems](err)
	if !ok {
		p.Add(key, "%v", err)
		return
	}
	for _, problem := range nested {
		*p = append(*p, Problem{Join(key, problem.Key), problem.Message})
	}
}

// Err returns the problems as an error, or nil if there are none.
func (p Problems) Err() error {
	if len(p) == 0 {
		return nil
	}
	return p
}

// Error gives one problem a line.
func (p Problems) Error() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = problem.Message
		if problem.Key != "" {
			lines[i] = problem.Key + ": " + problem.Message
		}
	}
	return strings.Join(lines, "\n")
}

// Join makes the path of a key within a table. Either may be empty.
func Join(table, key string) string {
	if table == "" || key == "" || key[0] == '[' {
		return table + key
	}
	return table + "." + key
}

// Nearest returns the choice that word is most likely a typo of, or "" if none is close.
func Nearest(word string, choices []string) string {
	word = strings.ToLower(word)
	best, bestDistance := "", len(word)/2+2
	for _, choice := range choices {
		lower := strings.ToLower(choice)
		distance := levenshtein.ComputeDistance(word, lower)
		if len(word) >= 3 && len(lower) >= 3 && (strings.Contains(lower, word) || strings.Contains(word, lower)) {
			distance = min(distance, 2)
		}
		if distance < bestDistance {
			best, bestDistance = choice, distance
		}
	}
	return best
}

// Index makes the path of one entry in a list.
func Index(key string, i int) string { return fmt.Sprintf("%s[%d]", key, i) }
