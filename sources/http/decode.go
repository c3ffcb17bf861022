package http

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/qscaled/qscaled/internal/adapter/signals"
	"github.com/qscaled/qscaled/internal/setting/utf8text"
	"github.com/qscaled/qscaled/scaler"
)

const (
	example        = `{"ready": 12, "in_flight": 3}`
	estimatedField = "oldest_age_estimated"
	maxIgnored     = 20
	maxFieldLength = 40
)

// decode reads the queue object. Its errors never quote a value, since a wrong url could answer with anything.
func decode(body []byte) (queue scaler.Queue, ignored []string, err error) {
	var fields map[string]json.RawMessage
	text, err := io.ReadAll(utf8text.NewReader(bytes.NewReader(body)))
	if err != nil || json.Unmarshal(text, &fields) != nil {
		return queue, nil, errors.New("the reply is not a JSON object: answer like " + example)
	}
	maps.DeleteFunc(fields, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	if fields[signals.Ready] == nil {
		return queue, nil, errors.New(`the reply has no "ready" at its top level: answer like ` + example)
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		switch value := fields[name]; {
		case name == signals.Paused:
			err = decodeFlag(name, value, &queue.Paused)
		case name == signals.InFlightPartial:
			err = decodeFlag(name, value, &queue.InFlightPartial)
		case name == estimatedField:
			err = decodeFlag(name, value, &queue.OldestAgeEstimated)
		case slices.Contains(signals.Names, name):
			err = decodeFigure(name, value, &queue)
		case len(ignored) < maxIgnored && len(name) <= maxFieldLength:
			ignored = append(ignored, name)
		}
		if err != nil {
			return scaler.Queue{}, nil, fmt.Errorf("in the reply, %w", err)
		}
	}
	return queue, ignored, nil
}

func decodeFlag(name string, value json.RawMessage, flag *bool) error {
	if json.Unmarshal(value, flag) != nil {
		return fmt.Errorf("%s must be true or false", name)
	}
	return nil
}

// decodeFigure also takes a quoted number, which is how many encoders write 64-bit integers.
func decodeFigure(name string, value json.RawMessage, queue *scaler.Queue) error {
	var number json.Number
	decodeErr := json.Unmarshal(value, &number)
	figure, err := number.Float64()
	if decodeErr != nil || err != nil {
		return fmt.Errorf("%s must be a number, or left out if it is unknown", name)
	}
	return signals.Set(queue, name, figure)
}
