package e2e_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/fair"
	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

// reactWithin is the default interval and one second.
const reactWithin = 3 * time.Second

var neighbourName = regexp.MustCompile(`neighbour\d+`)

// A selectiveServer passes requests on, but for those that name a neighbour while hanging is set.
type selectiveServer struct {
	addr    string
	hanging atomic.Bool
	open    atomic.Int64
}

func startSelective(t *testing.T, next http.Handler) *selectiveServer {
	s := &selectiveServer{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.hanging.Load() && neighbourName.MatchString(r.URL.Path) {
			// The server notices that its client has gone only once the body has been read.
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
			return
		}
		next.ServeHTTP(w, r)
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		s.open.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1}[state])
	}
	server.Start()
	t.Cleanup(server.Close)
	s.addr = server.Listener.Addr().String()
	return s
}

// A neighbourhood is one healthy pool and many others, on one HTTP server and one Nomad agent, which also holds the lease.
type neighbourhood struct {
	healthy        *pool
	source, target *selectiveServer
	config         string
}

func newNeighbourhood(t *testing.T, nomad *testserver.Nomad, targetInterval time.Duration) *neighbourhood {
	// One real job answers for all the neighbours.
	nomad.Register(t, nomad.UnplacedJob("idle", 1))
	var ready atomic.Int64
	n := &neighbourhood{
		source: startSelective(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = fmt.Fprintf(w, `{"ready": %d}`, map[string]int64{"/healthy": ready.Load()}[r.URL.Path])
		})),
		target: startSelective(t, &httputil.ReverseProxy{
			Transport: &http.Transport{MaxIdleConnsPerHost: fair.MaxConns},
			ErrorLog:  log.New(io.Discard, "", 0),
			Rewrite: func(r *httputil.ProxyRequest) {
				r.SetURL(&url.URL{Scheme: "http", Host: nomad.Addr})
				r.Out.URL.Path = neighbourName.ReplaceAllString(r.Out.URL.Path, "idle")
			},
		}),
	}
	sourceTable := func(name string) string {
		return fmt.Sprintf(`{type = "http", url = "http://%s/%s"}`, n.source.addr, name)
	}
	q := &queue{end: end{tableFor: func(string) string { return sourceTable("healthy") }}, add: func(more int) { ready.Add(int64(more)) }}
	w := nomadCount(t, nomad, 1)
	w.addr = n.target.addr
	// Its name puts it last, so at start-up it is behind all the others.
	n.healthy = &pool{t: t, name: "unharmed", queue: q, workers: w, min: 1, max: 100, backlogPerWorker: 1}
	q.add(1)

	var config strings.Builder
	fmt.Fprintf(&config, "[lease]\ntype = \"nomad\"\naddress = \"http://%s\"\npath = %q\n%s", n.target.addr, "qscaled/"+rand.Text(), n.healthy.config())
	for i := range sourcetest.HangingPools {
		name := fmt.Sprint("neighbour", i)
		fmt.Fprintf(&config, "[pools.%s]\nmin = 1\nmax = 1\nbacklog_per_worker = 1\ntarget_interval = %[4]q\nsource = %[2]s\ntarget = {type = \"nomad\", address = \"http://%[3]s\", job = %[1]q}\n",
			name, sourceTable(name), n.target.addr, targetInterval)
	}
	n.config = config.String()
	return n
}

// react adds a message, and returns how long the pool took to add a worker for it.
func (n *neighbourhood) react() time.Duration {
	want, began := n.healthy.count()+1, time.Now()
	n.healthy.queue.add(1)
	testserver.Eventually(n.healthy.t, func() error {
		if count := n.healthy.count(); count < want {
			return fmt.Errorf("the healthy pool has %d workers, want %d", count, want)
		}
		return nil
	})
	return time.Since(began).Round(10 * time.Millisecond)
}

// rideOut has the neighbours hang at one server, and says what the healthy pool suffered. Each message
// is added just after the pool has scaled, so it has nearly a whole interval to wait for the next poll.
func (n *neighbourhood) rideOut(t *testing.T, faulty *selectiveServer, fromStart bool) error {
	faulty.hanging.Store(fromStart)
	d := testserver.StartDaemon(t, testserver.DaemonOptions{Config: n.config})
	defer d.Stop()
	if !fromStart {
		n.allSee(t, d)
		n.react()
		faulty.hanging.Store(true)
	}
	reactions := []time.Duration{n.react(), n.react(), n.react()}
	missed := d.Pool(t, n.healthy.name).Counters.MissedPolls
	t.Logf("the healthy pool reacted in %v, and missed %d polls", reactions, missed)
	// A connection that has been closed stays in the count for a moment.
	eventually(t, func() error {
		if open := faulty.open.Load(); open > fair.MaxConns+1 {
			return fmt.Errorf("%d connections are open", open)
		}
		return nil
	})
	eventually(t, func() error {
		if pools, err := d.Get("/v1/pools"); !strings.Contains(pools, fair.ErrBusy.Error()) {
			return errors.Join(err, errors.New("no pool says that it was refused a connection"))
		}
		return nil
	})
	if role := d.About(t).Role; role != api.RoleActive {
		t.Errorf("the daemon is %s", role)
	}

	faulty.hanging.Store(false)
	healed := time.Now()
	n.allSee(t, d)
	resumed := time.Since(healed).Round(10 * time.Millisecond)
	t.Log("the others recovered after", resumed)
	blind := regexp.MustCompile(`.*cannot read.*` + n.healthy.name + `.*`).FindString(d.Log())
	if slices.Max(reactions) > reactWithin || missed > 0 || blind != "" || resumed > resumeWithin {
		t.Log("a pool was late or blind", blind)
		return errors.New("a pool was late or blind on every try")
	}
	return nil
}

func (n *neighbourhood) allSee(t *testing.T, d *testserver.Daemon) {
	d.WaitPolled(t)
	eventually(t, func() error {
		for _, view := range d.Pools(t) {
			if view.Queue == nil || view.Workers == nil {
				return fmt.Errorf("%s is blind: %s%s", view.Pool, view.QueueError, view.WorkersError)
			}
		}
		return nil
	})
}

// TestHangingNeighbours runs one case at a time, and beside no other test, since each has a bound on time.
func TestHangingNeighbours(t *testing.T) {
	nomad := testserver.StartNomad(t, testserver.NomadOptions{})
	testserver.Binary(t)
	for name, c := range map[string]struct{ atNomad, fromStart bool }{
		"Nomad jobs begin to hang":       {atNomad: true},
		"Nomad jobs hang from the start": {atNomad: true, fromStart: true},
		"HTTP sources begin to hang":     {},
	} {
		t.Run(name, func(t *testing.T) {
			run := func() error {
				if c.atNomad {
					// Read on every poll, the jobs all begin to hang within one interval.
					n := newNeighbourhood(t, nomad, 2*time.Second)
					return n.rideOut(t, n.target, c.fromStart)
				}
				n := newNeighbourhood(t, nomad, time.Minute)
				return n.rideOut(t, n.source, c.fromStart)
			}
			// One late reaction could be the machine's doing. Queueing behind the neighbours is late every time.
			for range 2 {
				if run() == nil {
					return
				}
			}
			must(t, run())
		})
	}
}
