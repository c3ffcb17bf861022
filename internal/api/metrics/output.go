package metrics

import "github.com/prometheus/client_golang/prometheus"

type metric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func gauge(name, help string, labels ...string) *metric {
	return &metric{prometheus.NewDesc("qscaled_"+name, help, labels, nil), prometheus.GaugeValue}
}

func counter(name, help string, labels ...string) *metric {
	return &metric{prometheus.NewDesc("qscaled_"+name, help, labels, nil), prometheus.CounterValue}
}

// output receives the samples of one scrape.
type output chan<- prometheus.Metric

// put leaves out a sample whose label is not valid UTF-8, so that the rest of the scrape is still served.
func (out output) put(m *metric, value float64, labels ...string) {
	if sample, err := prometheus.NewConstMetric(m.desc, m.kind, value, labels...); err == nil {
		out <- sample
	}
}

func putKnown[T int | int64 | float64](out output, m *metric, value *T, pool string) {
	if value != nil {
		out.put(m, float64(*value), pool)
	}
}
