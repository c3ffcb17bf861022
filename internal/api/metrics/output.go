package metrics

import (
	"slices"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

type metric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
	// byPool says that the pool is its only label.
	byPool bool
}

func gauge(name, help string, labels ...string) *metric {
	return newMetric(prometheus.GaugeValue, name, help, labels)
}

func counter(name, help string, labels ...string) *metric {
	return newMetric(prometheus.CounterValue, name, help, labels)
}

func newMetric(kind prometheus.ValueType, name, help string, labels []string) *metric {
	return &metric{prometheus.NewDesc("qscaled_"+name, help, labels, nil), kind, slices.Equal(labels, []string{"pool"})}
}

// output receives the samples of one scrape.
type output struct {
	samples chan<- prometheus.Metric
	// poolLabels lets a pool's samples share their label. A scrape holds them all at once, and is the daemon's peak in memory.
	poolLabels map[string][]*dto.LabelPair
}

func newOutput(samples chan<- prometheus.Metric) output {
	return output{samples, map[string][]*dto.LabelPair{}}
}

// put leaves out a sample whose label is not valid UTF-8, so that the rest of the scrape is still served.
func (out output) put(m *metric, value float64, labels ...string) {
	if m.byPool && utf8.ValidString(labels[0]) {
		pool := labels[0]
		if out.poolLabels[pool] == nil {
			out.poolLabels[pool] = prometheus.MakeLabelPairs(m.desc, labels)
		}
		out.samples <- poolSample{m, value, out.poolLabels[pool]}
	} else if sample, err := prometheus.NewConstMetric(m.desc, m.kind, value, labels...); err == nil {
		out.samples <- sample
	}
}

type poolSample struct {
	metric *metric
	value  float64
	labels []*dto.LabelPair
}

func (s poolSample) Desc() *prometheus.Desc { return s.metric.desc }

func (s poolSample) Write(out *dto.Metric) error {
	if out.Label = s.labels; s.metric.kind == prometheus.CounterValue {
		out.Counter = &dto.Counter{Value: new(s.value)}
	} else {
		out.Gauge = &dto.Gauge{Value: new(s.value)}
	}
	return nil
}

func putKnown[T int | int64 | float64](out output, m *metric, value *T, pool string) {
	if value != nil {
		out.put(m, float64(*value), pool)
	}
}
