// Package metrics serves a daemon's state to Prometheus. What is unknown is absent, never zero.
package metrics

import (
	"bufio"
	"net/http"
	"runtime"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"

	"github.com/qscaled/qscaled/internal/api"
)

// mostScrapes bounds the memory that scrapes of many pools can take at once.
const mostScrapes = 4

// Handler serves the metrics, reading the backend afresh for each scrape.
func Handler(backend api.Backend) http.Handler {
	process := prometheus.NewRegistry()
	process.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scrapes := make(chan struct{}, mostScrapes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case scrapes <- struct{}{}:
			defer func() { <-scrapes }()
		case <-r.Context().Done():
			return
		}
		format := expfmt.NewFormat(expfmt.TypeTextPlain)
		w.Header().Set("Content-Type", string(format))
		buffered := bufio.NewWriter(w)
		encoder := expfmt.NewEncoder(buffered, format)
		// What could be gathered is still worth serving, and a failed write means only that the scraper has gone.
		families, _ := process.Gather()
		for _, family := range families {
			_ = encoder.Encode(family)
		}
		for family := range collect(backend).families() {
			_ = encoder.Encode(family)
		}
		_ = buffered.Flush()
	})
}

var (
	buildInfo   = gauge("build_info", "Always 1, with the build in its labels.", "goversion", "version")
	active      = gauge("active", "1 if this copy is the one scaling, 0 if it is standing by.")
	poolCount   = gauge("pools", "Pools in the configuration.")
	reloadError = gauge("reload_error", "1 if the last reload was refused, so that an older configuration is running.")
	stateError  = gauge("state_error", "1 if state or the journal cannot be written.")
	leaseError  = gauge("lease_error", "1 if the lease store cannot be reached.")
)

func collect(backend api.Backend) output {
	out, daemon, pools := output{}, backend.Daemon(), backend.Pools()
	out.put(buildInfo, 1, runtime.Version(), daemon.Version)
	out.put(active, truth(daemon.Role != api.RoleStandby))
	out.put(poolCount, float64(len(pools)))
	out.put(reloadError, truth(daemon.ReloadError != ""))
	out.put(stateError, truth(daemon.StateError != ""))
	out.put(leaseError, truth(daemon.LeaseError != ""))
	// A standby says nothing of pools, so that two copies never count one twice.
	if daemon.Role == api.RoleStandby {
		return out
	}
	for _, pool := range pools {
		collectPool(out, pool, daemon.Time)
	}
	return out
}

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
