// Package metrics serves a daemon's state to Prometheus. An unknown value is left out, never reported as zero.
package metrics

import (
	"net/http"
	"runtime"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"

	"github.com/qscaled/qscaled/internal/api"
)

// Handler serves the metrics, reading the backend afresh for each scrape.
func Handler(backend api.Backend) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// What cannot be gathered of the process is left out.
		process, _ := registry.Gather()
		out := collect(backend)

		format := expfmt.NegotiateAccept(r.Header, expfmt.DefaultAcceptedFormats()...)
		w.Header().Set("Content-Type", string(format))
		// A write fails only if the client has gone.
		encoder := expfmt.NewEncoder(w, format)
		for _, family := range process {
			_ = encoder.Encode(family)
		}
		_ = out.encode(encoder)
	})
}

var (
	buildInfo   = gauge("build_info", "Always 1, with the build in its labels.", "goversion", "version")
	active      = gauge("active", "1 if this copy is the one scaling, 0 if it is standing by.")
	poolCount   = gauge("pools", "Pools in the configuration.")
	reloadError = gauge("reload_error", "1 if the last reload was refused, so that an older configuration is running.")
	stateError  = gauge("state_error", "1 if state or the journal cannot be written.")
	leaseError  = gauge("lease_error", "1 if the lease store cannot be reached.")

	discoveryError   = gauge("discovery_error", "1 if a place's workloads cannot be listed, or its listing has suddenly become empty.", "place")
	discoveryRefused = gauge("discovery_refused", "Declarations in a place that are refused.", "place")
)

func collect(backend api.Backend) output {
	daemon, pools := backend.Daemon(), backend.Pools()
	out := newOutput(len(pools))
	out.put(buildInfo, 1, runtime.Version(), daemon.Version)
	out.put(active, oneIf(daemon.Role != api.RoleStandby))
	out.put(poolCount, float64(len(pools)))
	out.put(reloadError, oneIf(daemon.ReloadError != ""))
	out.put(stateError, oneIf(daemon.StateError != ""))
	out.put(leaseError, oneIf(daemon.LeaseError != ""))
	for _, place := range daemon.Discovery {
		if out.put(discoveryError, oneIf(place.Failing()), place.Place); place.Listed {
			out.put(discoveryRefused, float64(len(place.Refused)), place.Place)
		}
	}
	// A standby reports no pool metrics, so that a sum over both copies counts each pool once.
	if daemon.Role == api.RoleStandby {
		return out
	}
	for _, budget := range backend.Budgets() {
		collectBudget(out, budget)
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
