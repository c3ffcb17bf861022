// Package web serves the daemon's HTTP routes and its dashboard.
package web

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"

	"github.com/qscaled/qscaled/internal/api"
)

// Options is what the routes need.
type Options struct {
	Backend api.Backend
	// Metrics serves /metrics. Nil leaves the route out.
	Metrics http.Handler
	// Token returns the bearer token for pause, pin and resume. It is called for each request, so the token can be rotated.
	Token func() (string, error)
	// NamedTokens, unless nil, is called for each such request too.
	NamedTokens func() []NamedToken
}

// contentPolicy lets a page contact only the server it came from, and stops scripts from turning strings into HTML.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

type server struct {
	Options
	mux *http.ServeMux
}

// Handler returns every route.
func Handler(options Options) http.Handler {
	s := &server{options, http.NewServeMux()}
	if s.Metrics != nil {
		s.route(http.MethodGet, "/metrics", s.Metrics.ServeHTTP)
	}
	s.route(http.MethodGet, "/healthz", probe(s.Backend.Healthy))
	s.route(http.MethodGet, "/readyz", probe(s.Backend.Ready))

	s.route(http.MethodGet, "/v1/daemon", asJSON(s.daemon))
	s.route(http.MethodGet, "/v1/pools", asJSON(s.pools))
	s.route(http.MethodGet, "/v1/pools/{name}", asJSON(s.pool))
	s.route(http.MethodGet, "/v1/pools/{name}/history", asJSON(s.history))
	s.route(http.MethodGet, "/v1/budgets", asJSON(s.budgets))
	s.route(http.MethodGet, "/v1/events", asJSON(s.events))
	s.route(http.MethodGet, "/v1/report", asJSON(s.report))
	s.route(http.MethodPost, "/v1/pools/{name}/pause", withToken(s, s.changeOne(pause)))
	s.route(http.MethodPost, "/v1/pools/{name}/pin", withToken(s, s.changeOne(pin)))
	s.route(http.MethodPost, "/v1/pools/{name}/resume", withToken(s, s.changeOne(resume)))
	s.route(http.MethodPost, "/v1/pause", withToken(s, s.changeMany(pause)))
	s.route(http.MethodPost, "/v1/resume", withToken(s, s.changeMany(resume)))

	s.route(http.MethodGet, "/{$}", serveAsset)
	s.route(http.MethodGet, "/assets/{file...}", serveAsset)
	s.route(http.MethodGet, "/dashboard/overview", asJSON(s.overview))
	s.route(http.MethodGet, "/dashboard/pool", asJSON(s.poolPage))
	s.route(http.MethodGet, "/dashboard/report", asJSON(s.reportPage))
	s.route(http.MethodGet, "/dashboard/timeline", asJSON(s.timeline))
	s.route(http.MethodGet, "/dashboard/marks", asJSON(s.marks))

	s.mux.HandleFunc("/", notFound)

	// Zstandard is off because its encoders need more memory than gzip's. Only an invalid option gives an error.
	compress, _ := gzhttp.NewWrapper(gzhttp.CompressionLevel(gzip.BestSpeed), gzhttp.EnableZstd(false))
	return compress(s)
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-store")
	s.mux.ServeHTTP(w, r)
}

// route checks the method itself, because the mux's own refusal is not JSON.
func (s *server) route(method, pattern string, handler http.HandlerFunc) {
	allowed := method
	if method == http.MethodGet {
		allowed += ", " + http.MethodHead
	}
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != method && (r.Method != http.MethodHead || method != http.MethodGet) {
			w.Header().Set("Allow", allowed)
			writeError(w, refuse(http.StatusMethodNotAllowed, "this route does not take %s: use %s", r.Method, method))
			return
		}
		handler(w, r)
	})
}

func notFound(w http.ResponseWriter, r *http.Request) {
	advice := "try /v1/pools, /v1/daemon, /metrics, /healthz, or / for the dashboard"
	if strings.HasPrefix(r.URL.Path, "/v1/") && strings.HasSuffix(r.URL.Path, "/") {
		advice = "leave out the final slash"
	}
	writeError(w, refuse(http.StatusNotFound, "no such route: %s", advice))
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			writeError(w, refuse(http.StatusServiceUnavailable, "%v", err))
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = fmt.Fprintln(w, "ok")
	}
}

func (s *server) daemon(*http.Request) (api.Daemon, error) { return s.Backend.Daemon(), nil }

func (s *server) pools(r *http.Request) ([]*api.Pool, error) {
	selector, err := parseSelector(r.URL.Query()["select"]...)
	if err != nil {
		return nil, err
	}
	pools, err := api.Choose(s.Backend, api.Choice{Selector: selector})
	return orEmpty(pools), err
}

func (s *server) budgets(*http.Request) ([]api.Budget, error) {
	return orEmpty(s.Backend.Budgets()), nil
}

// orEmpty makes a nil slice encode as [] rather than null.
func orEmpty[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
