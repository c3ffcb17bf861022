package config

import (
	"maps"

	"github.com/qscaled/qscaled/internal/setting/label"
)

// labels checks a pool's labels. An empty value removes one, so that a pool can drop what it inherits.
func (d *decoder) labels(path string, labels label.Set) label.Set {
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	if d.validate(path+".labels", labels.Validate()); len(labels) == 0 {
		return nil
	}
	return labels
}

// Select returns the pools that a selector chooses, or an error if it has labels and chooses none.
func Select(pools []Pool, selector label.Selector) ([]Pool, error) {
	return label.Select(pools, selector, func(p Pool) label.Set { return p.Labels })
}
