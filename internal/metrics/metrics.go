// Package metrics serves a daemon's state to Prometheus. What is unknown is absent, never zero.
package metrics

import (
	"net/http"
	"runtime"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/qscaled/qscaled/internal/api"
)

// mostScrapes bounds the memory that scrapes of many pools can take at once.
const mostScrapes = 4

// Handler serves the metrics, reading the backend afresh for each scrape.
func Handler(backend api.Backend) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collector{backend},
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: mostScrapes})
}

var (
	buildInfo   = gauge("build_info", "Always 1, with the build in its labels.", "version", "goversion")
	active      = gauge("active", "1 if this copy is the one scaling, 0 if it is standing by.")
	poolCount   = gauge("pools", "Pools in the configuration.")
	reloadError = gauge("reload_error", "1 if the last reload was refused, so that an older configuration is running.")
	stateError  = gauge("state_error", "1 if state or the journal cannot be written.")
	leaseError  = gauge("lease_error", "1 if the lease store cannot be reached.")
)

type collector struct{ backend api.Backend }

// Describe declares nothing, which spares each scrape a check of every series against it.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(ch chan<- prometheus.Metric) {
	out, daemon, pools := output(ch), c.backend.Daemon(), c.backend.Pools()
	out.put(buildInfo, 1, daemon.Version, runtime.Version())
	out.put(active, truth(daemon.Role != api.RoleStandby))
	out.put(poolCount, float64(len(pools)))
	out.put(reloadError, truth(daemon.ReloadError != ""))
	out.put(stateError, truth(daemon.StateError != ""))
	out.put(leaseError, truth(daemon.LeaseError != ""))
	// A standby says nothing of pools, so that two copies never count one twice.
	if daemon.Role == api.RoleStandby {
		return
	}
	for _, pool := range pools {
		collectPool(out, pool, daemon.Time)
	}
}

type metric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func gauge(name, help string, labels ...string) metric {
	return metric{prometheus.NewDesc("qscaled_"+name, help, labels, nil), prometheus.GaugeValue}
}

func counter(name, help string, labels ...string) metric {
	return metric{prometheus.NewDesc("qscaled_"+name, help, labels, nil), prometheus.CounterValue}
}

type output chan<- prometheus.Metric

func (out output) put(m metric, value float64, labels ...string) {
	sample, err := prometheus.NewConstMetric(m.desc, m.kind, value, labels...)
	if err != nil {
		sample = prometheus.NewInvalidMetric(m.desc, err)
	}
	out <- sample
}

func putKnown[T int | int64 | float64](out output, m metric, value *T, pool string) {
	if value != nil {
		out.put(m, float64(*value), pool)
	}
}

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
