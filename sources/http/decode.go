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

// A figure is a signal that the configuration gives a path for.
type figure struct {
	name, text string
	path       path
}

func hasPath(figures []figure, name string) bool {
	return slices.ContainsFunc(figures, func(f figure) bool { return f.name == name })
}

// decode reads a reply. Its errors never quote a value, since a wrong url could answer with anything.
func decode(body []byte, figures []figure) (queue scaler.Queue, ignored []string, err error) {
	var document json.RawMessage
	text, err := io.ReadAll(utf8text.NewReader(bytes.NewReader(body)))
	isJSON := err == nil && json.Unmarshal(text, &document) == nil
	// In another API's reply, a field such as "paused" need not mean what it does in the queue object.
	if !hasPath(figures, signals.Ready) {
		if queue, ignored, err = decodeObject(document, figures); err != nil {
			return scaler.Queue{}, nil, err
		}
	} else if !isJSON {
		return scaler.Queue{}, nil, errors.New("the reply is not JSON: check url and the login")
	}
	for _, f := range figures {
		if err := f.read(document, &queue); err != nil {
			return scaler.Queue{}, nil, fmt.Errorf("cannot read %s = %q: %w", f.name, f.text, err)
		}
	}
	return queue, ignored, nil
}

// read leaves a figure that is null unknown, which ready cannot be.
func (f figure) read(document json.RawMessage, queue *scaler.Queue) error {
	value, err := f.path.find(document)
	if errors.Is(err, errNull) && f.name != signals.Ready {
		return nil
	} else if err != nil {
		return err
	}
	number, ok := signals.Number(value)
	if !ok {
		return fmt.Errorf("its value is %s, and not a number", describe(value))
	}
	return signals.Set(queue, f.name, number)
}

// decodeObject reads the queue object, but for the figures that have a path.
func decodeObject(document json.RawMessage, figures []figure) (queue scaler.Queue, ignored []string, err error) {
	const advice = "answer like " + example + ", or set ready to the path of the number of waiting messages"
	var fields map[string]json.RawMessage
	if json.Unmarshal(document, &fields) != nil {
		return queue, nil, errors.New("the reply is not a JSON object: " + advice)
	}
	maps.DeleteFunc(fields, func(name string, value json.RawMessage) bool {
		return string(value) == "null" || hasPath(figures, name)
	})
	if fields[signals.Ready] == nil {
		return queue, nil, errors.New(`the reply has no "ready" at its top level: ` + advice)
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

func decodeFigure(name string, value json.RawMessage, queue *scaler.Queue) error {
	number, ok := signals.Number(value)
	if !ok {
		return fmt.Errorf("%s must be a number, or left out if it is unknown", name)
	}
	return signals.Set(queue, name, number)
}
