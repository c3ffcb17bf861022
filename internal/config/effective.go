package config

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/qscaled/qscaled/internal/setting"
)

// A Setting is one key of a pool, with its value and where that came from.
type Setting struct{ Key, Value, From string }

const fromEnvironment = "the environment"

// shownKey matches the keys of a source or target that only name something. Any other may hold a secret.
var shownKey = regexp.MustCompile(`^(source|target)(\[\d+])?\.(type|connection|layout|queue|group|stream|consumer|topics|job|namespace|region|project|service|cluster)(\[\d+])?$`)

// Effective returns a pool's settings, or none if there is no such pool. It never shows a secret.
func Effective(options Options, name string) (settings []Setting, err error) {
	main, root, err := open(options)
	if err != nil {
		return nil, err
	}
	main.inspect = func(d *decoder, pool Pool, from table) {
		if pool.Name == name {
			settings = d.settings(pool, from)
		}
	}
	_, err = main.load(root)
	return settings, err
}

func (d *decoder) settings(pool Pool, from table) []Setting {
	settings := d.list(poolPath(pool.Name), "", from)
	for key, value := range map[string]string{
		"interval": pool.Interval.String(), "target_interval": pool.TargetInterval.String(), "timeout": pool.Timeout.String(),
		"alert_age": pool.AlertAge.String(), "forecast": string(pool.ForecastMode()),
	} {
		if from[key] == nil {
			settings = append(settings, Setting{key, value, "not set, so the default"})
		}
	}
	slices.SortFunc(settings, func(a, b Setting) int { return cmp.Compare(a.Key, b.Key) })
	return settings
}

func (d *decoder) list(pool, key string, node any) (settings []Setting) {
	switch node := node.(type) {
	case table:
		for _, name := range slices.Sorted(maps.Keys(node)) {
			settings = append(settings, d.list(pool, setting.Join(key, name), node[name])...)
		}
		return settings
	case []any:
		for i, entry := range node {
			settings = append(settings, d.list(pool, setting.Index(key, i), entry)...)
		}
		return settings
	}
	s := Setting{key, d.word(node), d.file}
	if isAdapter := strings.HasPrefix(key, "source") || strings.HasPrefix(key, "target."); isAdapter && !shownKey.MatchString(key) {
		s.Value = "(hidden)"
	}
	if at, isShared := d.originOf(setting.Join(pool, key)); isShared {
		s.From = fmt.Sprint(at)
	} else if _, isVariable := node.(literal); isVariable {
		s.From = fromEnvironment
	}
	return []Setting{s}
}
