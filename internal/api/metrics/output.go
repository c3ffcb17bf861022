package metrics

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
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

// output receives the samples of one scrape, which are the daemon's peak in memory. A registry would
// copy each one's labels, and hash them to find duplicates, so these go straight into their families.
type output struct {
	families   map[string]*dto.MetricFamily
	poolLabels map[string][]*dto.LabelPair
}

func newOutput() output {
	return output{map[string]*dto.MetricFamily{}, map[string][]*dto.LabelPair{}}
}

// put leaves out a sample whose label is not valid UTF-8, so that the rest of the scrape is still served.
func (out output) put(m *metric, value float64, labels ...string) {
	pairs, valid := out.pairs(m, labels)
	if !valid {
		return
	}
	sample := &dto.Metric{Label: pairs}
	if m.kind == dto.MetricType_COUNTER {
		sample.Counter = &dto.Counter{Value: &value}
	} else {
		sample.Gauge = &dto.Gauge{Value: &value}
	}
	family := out.families[m.name]
	if family == nil {
		family = &dto.MetricFamily{Name: &m.name, Help: &m.help, Type: &m.kind}
		out.families[m.name] = family
	}
	family.Metric = append(family.Metric, sample)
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

// appendTo adds the families in order of name, each with its samples in order of label.
func (out output) appendTo(all []*dto.MetricFamily) []*dto.MetricFamily {
	for _, family := range out.families {
		slices.SortFunc(family.Metric, func(a, b *dto.Metric) int {
			return slices.CompareFunc(a.Label, b.Label, func(a, b *dto.LabelPair) int { return cmp.Compare(a.GetValue(), b.GetValue()) })
		})
		all = append(all, family)
	}
	slices.SortFunc(all, func(a, b *dto.MetricFamily) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return all
}

func putKnown[T int | int64 | float64](out output, m *metric, value *T, pool string) {
	if value != nil {
		out.put(m, float64(*value), pool)
	}
}
