package command

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/signals"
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
	var o object
	printed, err := io.ReadAll(utf8text.NewReader(strings.NewReader(text)))
	if err != nil || json.Unmarshal(printed, &o.fields) != nil {
		return workers, nil, errors.New("did not print one JSON object and nothing else, such as " + example + ": send any other text to standard error")
	}
	if workers, err = o.workers(); err != nil {
		return scaler.Workers{}, nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(o.fields)) {
		if near := setting.Nearest(name, fieldNames); near != "" && o.fields[near] == nil {
			misspelt = append(misspelt, fmt.Sprintf("The read program's field %q is ignored; did you mean %q?", name, near))
		}
	}
	return workers, misspelt, nil
}

// An object is read field by field, because decoding into a struct would also take another tool's "Max" for "max".
type object struct {
	fields map[string]json.RawMessage
	// err is about the first field that was wrong.
	err error
}

func (o *object) workers() (scaler.Workers, error) {
	w := scaler.Workers{
		Desired: o.requiredCount("desired"), Ready: o.requiredCount("ready"), Min: o.count("min"), Max: o.count("max"),
		CPUPercent: o.number("cpu_percent"),
	}
	if lag := o.number("cpu_lag_seconds"); lag != nil {
		w.CPULagSeconds = *lag
	}
	if o.has("hold_down") && json.Unmarshal(o.fields["hold_down"], &w.HoldDown) != nil {
		o.fail(`printed a "hold_down" that is not text: give the reason, or leave it out`)
	}
	switch {
	case w.Max == nil:
	case *w.Max == 0:
		o.fail("printed a max of 0, which would stop every worker: leave it out if there is no limit")
	case w.Min != nil && *w.Min > *w.Max:
		o.fail("printed a min of %d, which is above its max of %d", *w.Min, *w.Max)
	}
	return w, o.err
}

func (o *object) has(name string) bool {
	return o.fields[name] != nil && string(o.fields[name]) != "null"
}

func (o *object) fail(format string, args ...any) { o.err = cmp.Or(o.err, fmt.Errorf(format, args...)) }

// number is nil if the field is missing or wrong.
func (o *object) number(name string) *float64 {
	if !o.has(name) {
		return nil
	}
	switch number, ok := signals.Number(o.fields[name]); {
	case !ok:
		o.fail("printed a %q that is not a number", name)
	case number < 0:
		o.fail("printed a negative %q: fail if a count is unknown, and leave out any other figure that is", name)
	default:
		return &number
	}
	return nil
}

func (o *object) count(name string) *int {
	number := o.number(name)
	if number == nil {
		return nil
	}
	if *number > mostWorkers || *number != math.Trunc(*number) {
		o.fail("printed a %q that is not a whole number from 0 to %d", name, mostWorkers)
		return nil
	}
	return new(int(*number))
}

func (o *object) requiredCount(name string) int {
	if count := o.count(name); count != nil {
		return *count
	}
	o.fail("printed no %q: print an object such as %s", name, example)
	return 0
}
