package prometheus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/fetch"
	"github.com/qscaled/qscaled/internal/prose"
)

const (
	queryPath = "/api/v1/query"
	// maxQuoted bounds the server's own words in an error.
	maxQuoted = 300
)

var (
	errNoSeries = errors.New("no series: check the metric's name and labels, and that its exporter is up")
	errNotAPI   = errors.New("the reply is not from a Prometheus query API: check url")
)

type reply struct {
	Status   string   `json:"status"`
	Error    string   `json:"error"`
	Warnings []string `json:"warnings"`
	// IsPartial is how VictoriaMetrics says that some of its storage did not answer.
	IsPartial bool `json:"isPartial"`
	Data      struct {
		ResultType string          `json:"resultType"`
		Result     json.RawMessage `json:"result"`
	} `json:"data"`
}

// A sample is a time and a value. The time is the query's, so it says nothing of freshness.
type sample [2]json.RawMessage

// evaluate runs an instant query that must give one number, which may be NaN.
func evaluate(ctx context.Context, endpoint *fetch.Endpoint, promQL string) (float64, error) {
	body, err := endpoint.Get(ctx, func(address *url.URL) {
		address.Path = strings.TrimSuffix(strings.TrimRight(address.Path, "/"), queryPath) + queryPath
		parameters := address.Query()
		parameters.Set("query", promQL)
		if deadline, ok := ctx.Deadline(); ok {
			parameters.Set("timeout", strconv.FormatFloat(max(time.Until(deadline).Seconds(), 0.001), 'f', 3, 64))
		}
		address.RawQuery = parameters.Encode()
	})
	var answer reply
	decodeErr := json.Unmarshal(body, &answer)
	switch {
	case answer.Status == "error":
		return 0, fmt.Errorf("the server refused it: %s", quote(endpoint, answer.Error))
	case err != nil:
		return 0, err
	case decodeErr != nil || answer.Status != "success":
		return 0, errNotAPI
	case answer.IsPartial:
		return 0, errors.New("the result is partial: check the server's storage nodes")
	}
	for _, warning := range answer.Warnings {
		// Prometheus 2 puts its remarks on style among the warnings.
		if !strings.HasPrefix(warning, "PromQL info") {
			return 0, fmt.Errorf("the result may be partial, since the server warns: %s", quote(endpoint, warning))
		}
	}
	return answer.value()
}

// quote scrubs before it shortens, or half a secret could be left.
func quote(endpoint *fetch.Endpoint, words string) string {
	return fmt.Sprintf("%.*s", maxQuoted, endpoint.Scrub(errors.New(strings.Join(strings.Fields(words), " "))))
}

func (r reply) value() (float64, error) {
	switch r.Data.ResultType {
	case "scalar":
		var only sample
		if json.Unmarshal(r.Data.Result, &only) != nil {
			return 0, errNotAPI
		}
		return only.value()
	case "vector":
		var series []struct {
			Value sample `json:"value"`
		}
		switch err := json.Unmarshal(r.Data.Result, &series); {
		case err != nil:
			return 0, errNotAPI
		case len(series) == 0:
			return 0, errNoSeries
		case len(series) > 1:
			return 0, fmt.Errorf("%s series where one is needed: narrow the labels, or wrap the metric in sum() or max()", prose.Count(len(series)))
		}
		return series[0].Value.value()
	case "matrix":
		return 0, errors.New("a range where one number is needed: drop the [range], or wrap it in a function such as max_over_time()")
	case "string":
		return 0, errors.New("a string where a number is needed: remove the outer quotes")
	default:
		return 0, errNotAPI
	}
}

func (s sample) value() (float64, error) {
	var text string
	decodeErr := json.Unmarshal(s[1], &text)
	value, err := strconv.ParseFloat(text, 64)
	if decodeErr != nil || err != nil {
		return 0, errors.New("the sample is not a plain number: query a gauge or a counter")
	}
	return value, nil
}
