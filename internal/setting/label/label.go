// Package label holds the names and values that pools carry, and chooses pools by them.
package label

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/qscaled/qscaled/internal/setting"
)

// The limits keep metrics, notifications and the lease's record small.
const (
	mostLabels  = 16
	longestText = 63
)

// validName is what every version of Prometheus and Alertmanager accepts, less the names that they keep for themselves.
var validName = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_]*$`)

// reserved lists the labels that qscaled's alerts and metrics have already, and those that Prometheus adds to a scrape.
var reserved = []string{"alert", "alertname", "dry_run", "instance", "job", "pool", "service", "severity"}

// A Set is a pool's labels. It is never changed once it is in use.
type Set map[string]string

// Validate reports every mistake, under the label's name.
func (s Set) Validate() error {
	var problems setting.Problems
	if len(s) > mostLabels {
		problems.Add("", "has %d labels, and the most is %d", len(s), mostLabels)
	}
	for _, name := range slices.Sorted(maps.Keys(s)) {
		problems.Nest(name, check(name, s[name]))
	}
	return problems.Err()
}

func check(name, value string) error {
	switch {
	case !validName.MatchString(name) || len(name) > longestText:
		return fmt.Errorf("a label's name must start with a letter, and have at most %d letters, digits and underscores", longestText)
	case slices.Contains(reserved, name):
		return fmt.Errorf("alerts or metrics already have a label named %s: choose another name, such as app_%[1]s", name)
	case value == "":
		return errors.New("a label's value must not be empty")
	case utf8.RuneCountInString(value) > longestText || !utf8.ValidString(value) || strings.ContainsFunc(value, isUnfit):
		return fmt.Errorf("a label's value must have at most %d printable characters, and no comma", longestText)
	}
	return nil
}

// isUnfit rejects a comma, because that separates the labels of a Selector.
func isUnfit(r rune) bool { return r == ',' || !unicode.IsGraphic(r) }

// Pairs returns each label as name=value, in order of name.
func (s Set) Pairs() []string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(s)) {
		pairs = append(pairs, name+"="+s[name])
	}
	return pairs
}

// String is the form that ParseSelector reads.
func (s Set) String() string { return strings.Join(s.Pairs(), ",") }

// A Selector chooses the pools that have all of its labels. An empty one chooses every pool.
type Selector map[string]string

// ParseSelector reads texts such as "team=mail,tier=gold".
func ParseSelector(texts ...string) (Selector, error) {
	s := Selector{}
	for _, text := range texts {
		for pair := range strings.SplitSeq(text, ",") {
			name, value, found := strings.Cut(pair, "=")
			if !found {
				return nil, fmt.Errorf("%q is not a label and its value, such as team=mail", pair)
			}
			name, value = strings.TrimSpace(name), strings.TrimSpace(value)
			if err := check(name, value); err != nil {
				return nil, fmt.Errorf("%q: %w", pair, err)
			}
			if other, twice := s[name]; twice && other != value {
				return nil, fmt.Errorf("%s is given twice, and a pool must match every label: give one value", name)
			}
			s[name] = value
		}
	}
	return s, nil
}

// Matches reports whether a pool with these labels is chosen.
func (s Selector) Matches(labels Set) bool {
	for name, value := range s {
		if labels[name] != value {
			return false
		}
	}
	return true
}

// String is the form that ParseSelector reads.
func (s Selector) String() string { return Set(s).String() }

// Select returns the pools that s chooses. If it has labels and chooses none, the error says which label is at fault.
func Select[P any](pools []P, s Selector, labelsOf func(P) Set) ([]P, error) {
	if len(s) == 0 {
		return pools, nil
	}
	chosen := slices.DeleteFunc(slices.Clone(pools), func(p P) bool { return !s.Matches(labelsOf(p)) })
	if len(chosen) > 0 {
		return chosen, nil
	}
	inUse := map[string]bool{}
	for _, pool := range pools {
		for _, pair := range labelsOf(pool).Pairs() {
			inUse[pair] = true
		}
	}
	for _, pair := range Set(s).Pairs() {
		if inUse[pair] {
			continue
		}
		if near := setting.Nearest(pair, slices.Sorted(maps.Keys(inUse))); near != "" {
			return nil, fmt.Errorf("none has the label %s; the nearest is %s", pair, near)
		}
		return nil, fmt.Errorf("none has the label %s", pair)
	}
	return nil, fmt.Errorf("none has all of the labels %s", s)
}
