package web

import (
	"net/http"
	"slices"
	"strings"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/setting/label"
)

func parseSelector(texts ...string) (label.Selector, error) {
	selector, err := label.ParseSelector(texts...)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "select: %v", err)
	}
	return selector, nil
}

// choiceOf reads a request's pool and select.
func choiceOf(r *http.Request) (api.Choice, error) {
	query := r.URL.Query()
	if query.Get("pool") != "" && query.Has("select") {
		return api.Choice{}, refuse(http.StatusBadRequest, "give pool or select, not both")
	}
	selector, err := parseSelector(query["select"]...)
	return api.Choice{Name: query.Get("pool"), Selector: selector}, err
}

// mostMenuValues keeps a label that has a value for each pool out of the dashboard's menu. The search still finds it.
const mostMenuValues = 50

// countLabels counts the pools under each name=value.
func countLabels(pools []*api.Pool) map[string]int {
	byName := map[string]map[string]int{}
	for _, pool := range pools {
		for name, value := range pool.Labels {
			if byName[name] == nil {
				byName[name] = map[string]int{}
			}
			byName[name][value]++
		}
	}
	counts := map[string]int{}
	for name, byValue := range byName {
		if len(byValue) > mostMenuValues {
			continue
		}
		for value, count := range byValue {
			counts[name+"="+value] = count
		}
	}
	return counts
}

// selected applies the dashboard's label filter, which may be empty, and may choose nothing.
func selected(pools []*api.Pool, text string) ([]*api.Pool, error) {
	if text == "" {
		return pools, nil
	}
	selector, err := parseSelector(text)
	return slices.DeleteFunc(slices.Clone(pools), func(p *api.Pool) bool { return !selector.Matches(p.Labels) }), err
}

// isFound looks for lower-case text in a pool's name or, if it has an equals sign, in its labels.
func isFound(pool *api.Pool, search string) bool {
	if strings.Contains(search, "=") {
		return strings.Contains(strings.ToLower(pool.Labels.String()), search)
	}
	return strings.Contains(strings.ToLower(pool.Pool), search)
}
