package command

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/setting/utf8text"
	"github.com/qscaled/qscaled/scaler"
)

const (
	example = `{"desired": 3, "ready": 2}`
	// mostWorkers is far above any real count, and within what the decision accepts.
	mostWorkers = 1_000_000
)

var fieldNames = []string{"desired", "ready", "min", "max", "hold_down", "cpu_percent", "cpu_lag_seconds"}

// decode reads the workers object, and names the fields that seem to be misspelt.
// Its errors never quote the text, since the wrong program could print anything.
func decode(text string) (workers scaler.Workers, misspelt []string, err error) {
	var fields map[string]json.RawMessage
	object, err := io.ReadAll(utf8text.NewReader(strings.NewReader(text)))
	if err != nil || json.Unmarshal(object, &fields) != nil {
		return workers, nil, errors.New("did not print one JSON object and nothing else, such as " + example)
	}
	for _, name := range []string{"desired", "ready"} {
		if value := fields[name]; value == nil || string(value) == "null" {
			return workers, nil, fmt.Errorf("printed no %q: print an object such as %s", name, example)
		}
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(object, &workers)); ok {
		return scaler.Workers{}, nil, fmt.Errorf("printed a value of the wrong type for %q: counts are whole numbers, CPU figures are numbers, and hold_down is text", wrong.Field)
	}
	if err := checkRanges(workers); err != nil {
		return scaler.Workers{}, nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if near := setting.Nearest(name, fieldNames); near != "" && fields[near] == nil {
			misspelt = append(misspelt, fmt.Sprintf("The read program's field %q is ignored; did you mean %q?", name, near))
		}
	}
	return workers, misspelt, nil
}

func checkRanges(w scaler.Workers) error {
	for _, count := range []*int{&w.Desired, &w.Ready, w.Min, w.Max} {
		if count != nil && (*count < 0 || *count > mostWorkers) {
			return fmt.Errorf("printed a count of %d, which is not from 0 to %d", *count, mostWorkers)
		}
	}
	switch {
	case w.Min != nil && w.Max != nil && *w.Min > *w.Max:
		return fmt.Errorf("printed a min of %d, which is above its max of %d", *w.Min, *w.Max)
	case w.CPUPercent != nil && *w.CPUPercent < 0 || w.CPULagSeconds < 0:
		return errors.New("printed a negative CPU figure: leave out one that is unknown")
	}
	return nil
}
