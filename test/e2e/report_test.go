package e2e_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/store/history"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

// agingQueue reports the true age of a backlog that stays until it is drained.
func agingQueue(t *testing.T) *queue {
	var since atomic.Pointer[time.Time]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if at := since.Load(); at != nil {
			fmt.Fprintf(w, `{"ready":50000,"in_flight":0,"oldest_age_seconds":%f}`, time.Since(*at).Seconds())
		} else {
			fmt.Fprint(w, `{"ready":0,"in_flight":0,"oldest_age_seconds":0}`)
		}
	}))
	t.Cleanup(server.Close)
	return &queue{
		end: end{addr: server.Listener.Addr().String(), tableFor: func(addr string) string { return fmt.Sprintf(`{type = "http", url = "http://%s"}`, addr) }},
		add: func(int) { since.Store(new(time.Now())) }, drain: func() { since.Store(nil) },
	}
}

// workerHours adds up the counts that were written, from one that held at the start.
func (w *witness) workerHours(count int, from, to time.Time) (hours float64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, at := range w.times {
		hours, count, from = hours+float64(count)*at.Sub(from).Hours(), w.counts[i], at
	}
	return hours + float64(count)*to.Sub(from).Hours()
}

// The truth is from the test's own clock and from what Nomad was sent, over the whole time. A kill loses the last few seconds,
// which only a long run could make a small share of a rush, so it falls between two. Another pool is late right through it.
func TestTheReportIsTrueAcrossAKill(t *testing.T) {
	nomad := testserver.StartNomad(t, testserver.NomadOptions{})
	t.Parallel()
	const target, rush, outage = time.Second, 15 * time.Second, 2 * time.Second
	// The busy pool has the backlog rule alone, which lets go of its workers at once, so it is judged by its alert_age.
	busy := newPool(t, "busy", agingQueue(t), nomadCount(t, nomad, 1), fmt.Sprintf("alert_age = %q", target), "worker_cost = 2", downWindow(0))
	stuck := newPool(t, "stuck", agingQueue(t), nomadCount(t, nomad, 4), fmt.Sprintf("target_age = %q", target))
	busy.min, busy.max = 1, 100
	var seen *witness
	busy.workers, seen = watched(t, busy.workers)
	stuck.queue.add(1)
	began := time.Now()
	d := start(t, `interval = "100ms"`+"\n"+busy.config()+stuck.config())

	var over time.Duration
	playRush := func() {
		from := time.Now()
		busy.queue.add(1)
		<-time.After(rush)
		busy.queue.drain()
		over += time.Since(from) - target
		busy.reaches(busy.min)
	}
	playRush()
	calm, saved := time.Now(), history.NewStore(d.StateDir, time.Hour)
	eventually(t, func() error {
		defer saved.Release()
		if figures, err := saved.Figures(busy.name, calm.Add(time.Second), time.Now(), 0); len(figures) == 0 || figures[len(figures)-1].Start.Before(calm) {
			return errors.Join(err, errors.New("the first rush has not been saved"))
		}
		return nil
	})
	d.Kill()
	<-time.After(outage)
	d.Start(t)
	d.WaitPolled(t)
	playRush()

	var reports []api.Report
	must(t, json.Unmarshal([]byte(command(t, d, "report", "--json")), &reports))
	elapsed, hours, got := time.Since(began), seen.workerHours(busy.min, began, time.Now()), reports[0]
	t.Logf("%.4f worker-hours of a true %.4f, and %.2f s over target of a true %.2f", got.WorkerHours, hours, got.OverTargetSeconds, over.Seconds())
	if math.Abs(got.WorkerHours/hours-1) > 0.02 || math.Abs(got.OverTargetSeconds/over.Seconds()-1) > 0.02 {
		t.Error("that is more than 2% out")
	}
	if got.Cost == nil || *got.Cost != 2*got.WorkerHours || *got.PeakWorkers != 100 || len(got.Episodes) == 0 {
		t.Errorf("got %+v", got)
	}
	if r := reports[1]; r.CoveredSeconds > (elapsed-outage).Seconds() || r.CoveredSeconds < 2*rush.Seconds() || r.CoveredSeconds-r.OverTargetSeconds > 1.2*target.Seconds() {
		t.Errorf("in %s with an outage of %s, the stuck pool is covered for %.1f s and over target for %.1f s", elapsed, outage, r.CoveredSeconds, r.OverTargetSeconds)
	}

	file := filepath.Join(t.TempDir(), "report.html")
	text := command(t, d, "report", "busy", "--since", "1h", "--html", file)
	page, err := os.ReadFile(file)
	if must(t, err); !strings.Contains(text, "50,000 waiting") || !strings.Contains(string(page), "<path") {
		t.Errorf("no episode or no chart in:\n%s\n%s", text, page)
	}
}
