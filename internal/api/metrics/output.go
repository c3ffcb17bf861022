package metrics

import (
	"cmp"
	"maps"
	"slices"
	"unicode/utf8"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
)

type metric struct {
	name, help string
	kind       dto.MetricType
	labels     []string
}

func gauge(name, help string, labels ...string) *metric {
	return &metric{"qscaled_" + name, help, dto.MetricType_GAUGE, labels}
}

func counter(name, help string, labels ...string) *metric {
	return &metric{"qscaled_" + name, help, dto.MetricType_COUNTER, labels}
}

// output receives the samples of one scrape. A registry would hold them all in a form that is several times the size,
// and so set a large fleet's peak in memory.
type output struct {
	families map[string]*family
	// labels lets samples share them. Each slice holds one.
	labels map[labelKey][]*dto.LabelPair
	// Most families have a sample for each pool.
	pools int
}

type labelKey struct{ name, value string }

type family struct {
	*metric
	samples []sample
}

type sample struct {
	labels []*dto.LabelPair
	value  float64
}

func newOutput(pools int) output {
	return output{map[string]*family{}, map[labelKey][]*dto.LabelPair{}, pools}
}

// put leaves out a sample whose label is not valid UTF-8, so that the rest of the scrape is still served.
func (out output) put(m *metric, value float64, labels ...string) {
	if slices.ContainsFunc(labels, func(value string) bool { return !utf8.ValidString(value) }) {
		return
	}
	f := out.families[m.name]
	if f == nil {
		f = &family{m, make([]sample, 0, out.pools)}
		out.families[m.name] = f
	}
	f.samples = append(f.samples, sample{out.pairs(m.labels, labels), value})
}

// pairs returns the labels in order of name.
func (out output) pairs(names, values []string) []*dto.LabelPair {
	if len(names) == 1 {
		return out.shared(labelKey{names[0], values[0]})
	}
	pairs := make([]*dto.LabelPair, len(names))
	for i, name := range names {
		pairs[i] = out.shared(labelKey{name, values[i]})[0]
	}
	slices.SortFunc(pairs, func(a, b *dto.LabelPair) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return pairs
}

func (out output) shared(l labelKey) []*dto.LabelPair {
	pair := out.labels[l]
	if pair == nil {
		pair = []*dto.LabelPair{{Name: new(l.name), Value: new(l.value)}}
		out.labels[l] = pair
	}
	return pair
}

// encode writes the families in order of name, each with its samples in order of label.
func (out output) encode(encoder expfmt.Encoder) error {
	// Each family reuses these.
	var messages []*dto.Metric
	for _, name := range slices.Sorted(maps.Keys(out.families)) {
		f := out.families[name]
		slices.SortFunc(f.samples, func(a, b sample) int {
			return slices.CompareFunc(a.labels, b.labels, func(a, b *dto.LabelPair) int { return cmp.Compare(a.GetValue(), b.GetValue()) })
		})
		for i := range f.samples {
			if i == len(messages) {
				messages = append(messages, new(dto.Metric))
			}
			f.samples[i].fill(messages[i], f.kind)
		}
		if err := encoder.Encode(&dto.MetricFamily{Name: &f.name, Help: &f.help, Type: &f.kind, Metric: messages[:len(f.samples)]}); err != nil {
			return err
		}
	}
	return nil
}

func (s *sample) fill(m *dto.Metric, kind dto.MetricType) {
	m.Label = s.labels
	if kind == dto.MetricType_COUNTER {
		m.Gauge, m.Counter = nil, &dto.Counter{Value: &s.value}
		return
	}
	if m.Counter = nil; m.Gauge == nil {
		m.Gauge = new(dto.Gauge)
	}
	m.Gauge.Value = &s.value
}

func putKnown[T int | int64 | float64](out output, m *metric, value *T, pool string) {
	if value != nil {
		out.put(m, float64(*value), pool)
	}
}
