package nomad

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/workload"
)

// A scalingPolicy is a group's scaling block. Nomad stores Policy without looking inside it.
type scalingPolicy struct {
	Enabled  bool
	Min, Max int
	Policy   struct {
		Qscaled json.RawMessage `json:"qscaled"`
		Check   json.RawMessage `json:"check"`
	}
}

// declareIn fills in what the qscaled block declares, and reports whether there is one.
func (p scalingPolicy) declareIn(w *workload.Workload) bool {
	if p.Policy.Qscaled == nil {
		return false
	}
	w.Keys = map[string]string{}
	switch err := flatten(w.Keys, "", p.Policy.Qscaled); {
	case p.Enabled && p.Policy.Check != nil:
		w.Contested = true
		w.Mistake = "the scaling block is enabled and has a check, so Nomad Autoscaler may also set the count: set enabled = false"
	case err != nil:
		w.Mistake = err.Error()
	}
	// Nomad enforces its own min whatever is declared, so that is the one that the operator's limits must see.
	if declared, isSet := w.Keys["min"]; !isSet || isBelow(declared, p.Min) {
		w.Keys["min"] = strconv.Itoa(p.Min)
	}
	if _, isSet := w.Keys["max"]; !isSet {
		w.Keys["max"] = strconv.Itoa(p.Max)
	}
	return true
}

func isBelow(text string, limit int) bool {
	number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return err == nil && number >= 0 && number < float64(limit)
}

// flatten adds a block's attributes to keys, as labels or tags would hold them. The only block within it is label.
func flatten(keys map[string]string, prefix string, value json.RawMessage) error {
	blocks, isBlock := asBlocks(value)
	if !isBlock {
		return errors.New(`qscaled and label must be blocks, as in label { team = "mail" }`)
	}
	for _, block := range blocks {
		for _, name := range slices.Sorted(maps.Keys(block)) {
			key := prefix + name
			if _, twice := keys[key]; twice {
				return fmt.Errorf("%s is set twice", key)
			}
			if key != "label" {
				keys[key] = asText(block[name])
			} else if err := flatten(keys, "label.", block[name]); err != nil {
				return err
			}
		}
	}
	return nil
}

// asBlocks reads both forms: a block is stored as a list of objects, and an attribute as one object.
func asBlocks(value json.RawMessage) (blocks []map[string]json.RawMessage, ok bool) {
	if bytes.HasPrefix(value, []byte("{")) {
		value = slices.Concat([]byte("["), value, []byte("]"))
	}
	err := json.Unmarshal(value, &blocks)
	return blocks, err == nil && len(blocks) > 0
}

// asText leaves anything but a string, a number or a list of strings as its JSON.
func asText(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	// Nomad writes 42 as 42.0, which would name another queue.
	var number float64
	if json.Unmarshal(value, &number) == nil {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	var list []string
	if json.Unmarshal(value, &list) == nil {
		return strings.Join(list, ",")
	}
	return string(value)
}
