package metrics

import (
	"cmp"
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
)

type metric struct {
	name, help string
	kind       dto.MetricType
	desc       *prometheus.Desc
	// byPool says that the pool is its only label.
	byPool bool
}

func gauge(name, help string, labels ...string) *metric {
	return newMetric(dto.MetricType_GAUGE, "qscaled_"+name, help, labels)
}

func counter(name, help string, labels ...string) *metric {
	return newMetric(dto.MetricType_COUNTER, "qscaled_"+name, help, labels)
}

func newMetric(kind dto.MetricType, name, help string, labels []string) *metric {
	return &metric{name, help, kind, prometheus.NewDesc(name, help, labels, nil), slices.Equal(labels, []string{"pool"})}
}

// output receives the samples of one scrape. A registry would hold them all in a form that is several times the size,
// and so set a large fleet's peak in memory.
type output struct {
	families   map[string]*family
	poolLabels map[string][]*dto.LabelPair
}

type family struct {
	*metric
	samples []sample
}

type sample struct {
	labels []*dto.LabelPair
	value  float64
}

func newOutput() output { return output{map[string]*family{}, map[string][]*dto.LabelPair{}} }

// put leaves out a sample whose label is not valid UTF-8, so that the rest of the scrape is still served.
func (out output) put(m *metric, value float64, labels ...string) {
	pairs, valid := out.pairs(m, labels)
	if !valid {
		return
	}
	f := out.families[m.name]
	if f == nil {
		f = &family{metric: m}
		out.families[m.name] = f
	}
	f.samples = append(f.samples, sample{pairs, value})
}

// pairs lets a pool's samples share their label.
func (out output) pairs(m *metric, labels []string) (_ []*dto.LabelPair, valid bool) {
	if m.byPool && out.poolLabels[labels[0]] != nil {
		return out.poolLabels[labels[0]], true
	}
	var labelled dto.Metric
	if sample, err := prometheus.NewConstMetric(m.desc, prometheus.UntypedValue, 0, labels...); err != nil || sample.Write(&labelled) != nil {
		return nil, false
	}
	if m.byPool {
		out.poolLabels[labels[0]] = labelled.Label
	}
	return labelled.Label, true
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
			m, s := messages[i], &f.samples[i]
			m.Label, m.Gauge, m.Counter = s.labels, nil, nil
			if f.kind == dto.MetricType_COUNTER {
				m.Counter = &dto.Counter{Value: &s.value}
			} else {
				m.Gauge = &dto.Gauge{Value: &s.value}
			}
		}
		if err := encoder.Encode(&dto.MetricFamily{Name: &f.name, Help: &f.help, Type: &f.kind, Metric: messages[:len(f.samples)]}); err != nil {
			return err
		}
	}
	return nil
}

func putKnown[T int | int64 | float64](out output, m *metric, value *T, pool string) {
	if value != nil {
		out.put(m, float64(*value), pool)
	}
}
