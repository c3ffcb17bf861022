package pool

import (
	"reflect"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/setting/label"
)

// Labels returns the pool's labels. It does not wait for a poll.
func (r *Runner) Labels() label.Set { return *r.labels.Load() }

// SetLabels changes the labels and nothing else, so that the pool keeps its connections and all that it has learnt.
func (r *Runner) SetLabels(labels label.Set) { r.labels.Store(&labels) }

// Runs reports whether c is the pool's configuration, labels aside.
func (r *Runner) Runs(c config.Pool) bool {
	c.Labels = r.config.Labels
	return reflect.DeepEqual(r.config, c)
}
