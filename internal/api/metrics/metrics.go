// Package metrics serves a daemon's state to Prometheus. An unknown value is left out, never reported as zero.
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

// maxConcurrentScrapes limits the memory that scrapes can use at once.
const maxConcurrentScrapes = 4

// Handler serves the metrics, reading the backend afresh for each scrape.
func Handler(backend api.Backend) http.Handler {
	process := prometheus.NewRegistry()
	process.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scrapes := make(chan struct{}, maxConcurrentScrapes)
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
		// Serve whatever was gathered, even after an error. A failed write means only that the scraper has disconnected.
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
	out.put(active, oneIf(daemon.Role != api.RoleStandby))
	out.put(poolCount, float64(len(pools)))
	out.put(reloadError, oneIf(daemon.ReloadError != ""))
	out.put(stateError, oneIf(daemon.StateError != ""))
	out.put(leaseError, oneIf(daemon.LeaseError != ""))
	// A standby reports no pool metrics, so that a sum over both copies counts each pool once.
	if daemon.Role == api.RoleStandby {
		return out
	}
	for _, pool := range pools {
		collectPool(out, pool, daemon.Time)
	}
	return out
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
