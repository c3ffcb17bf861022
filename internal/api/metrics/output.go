package metrics

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	dto "github.com/prometheus/client_model/go"
)

type metric struct {
	name, help string
	kind       dto.MetricType
	// labels is in alphabetical order, and has two names at most.
	labels []string
}

func gauge(name, help string, labels ...string) *metric {
	return &metric{"qscaled_" + name, help, dto.MetricType_GAUGE, labels}
}

func counter(name, help string, labels ...string) *metric {
	return &metric{"qscaled_" + name, help, dto.MetricType_COUNTER, labels}
}

// output holds one scrape's samples. A registry would hold them in ten times the
// memory, which at a thousand pools is as much as the rest of the daemon needs.
type output map[*metric][]sample

type sample struct {
	value  float64
	labels [2]string
}

// put leaves out a sample whose labels would make Prometheus refuse the whole scrape.
func (out output) put(m *metric, value float64, labels ...string) {
	s := sample{value: value}
	if copy(s.labels[:], labels); utf8.ValidString(s.labels[0]) && utf8.ValidString(s.labels[1]) {
		out[m] = append(out[m], s)
	}
}

func putKnown[T int | int64 | float64](out output, m *metric, value *T, pool string) {
	if value != nil {
		out.put(m, float64(*value), pool)
	}
}

// families yields each metric in order of name. Each family is valid only until the next is yielded, because they share memory.
func (out output) families() iter.Seq[*dto.MetricFamily] {
	return func(yield func(*dto.MetricFamily) bool) {
		var series []*dto.Metric
		for _, m := range slices.SortedFunc(maps.Keys(out), func(a, b *metric) int { return strings.Compare(a.name, b.name) }) {
			samples := out[m]
			slices.SortFunc(samples, func(a, b sample) int { return slices.Compare(a.labels[:], b.labels[:]) })
			for i := range samples {
				if i == len(series) {
					series = append(series, &dto.Metric{Label: []*dto.LabelPair{{}, {}}, Gauge: &dto.Gauge{}, Counter: &dto.Counter{}})
				}
				m.describe(&samples[i], series[i])
			}
			if !yield(&dto.MetricFamily{Name: &m.name, Help: &m.help, Type: &m.kind, Metric: series[:len(samples)]}) {
				return
			}
		}
	}
}

// describe sets both the gauge and the counter value. The encoder reads only the one that matches the family's type.
func (m *metric) describe(s *sample, into *dto.Metric) {
	into.Gauge.Value, into.Counter.Value = &s.value, &s.value
	into.Label = into.Label[:len(m.labels)]
	for i, pair := range into.Label {
		pair.Name, pair.Value = &m.labels[i], &s.labels[i]
	}
}
