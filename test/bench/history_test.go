package bench_test

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/store/figure"
	"github.com/qscaled/qscaled/internal/store/history"
	"github.com/qscaled/qscaled/internal/store/review"
	"github.com/qscaled/qscaled/scaler"
)

const day = 24 * time.Hour

var (
	historyStart = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)
	busyPolicy   = scaler.Policy{Min: 1, Max: 60, TargetAge: time.Minute, Concurrency: 4}
)

// A busyPool is the real scaler on a modelled queue. Its load follows the time of day, wanders, and has bursts.
type busyPool struct {
	scaler   *scaler.Scaler
	recorder figure.Recorder
	random   *rand.Rand

	wander                     float64
	workers, ready             int
	waiting, enqueued, handled int64
}

const busyInterval = 5 * time.Second

func newBusyPool(b *testing.B, seed uint64) *busyPool {
	decider, err := scaler.New(busyPolicy)
	if err != nil {
		b.Fatal(err)
	}
	return &busyPool{
		scaler: decider, random: rand.New(rand.NewPCG(seed, 1)), workers: 1,
		recorder: figure.Recorder{Step: busyInterval, TargetAge: busyPolicy.TargetAge},
	}
}

// poll moves the queue on to now, and adds the poll to the store under each of the names.
func (p *busyPool) poll(now time.Time, store *history.Store, names []string) (scaled bool) {
	const perSlot = 0.5 // messages a second
	p.wander = 0.99*p.wander + 0.05*p.random.NormFloat64()
	rate := (30 + 20*math.Sin(2*math.Pi*float64(now.Sub(historyStart))/float64(day))) * math.Exp(p.wander)
	noisy := func(mean float64) int64 { return int64(max(0, mean+math.Sqrt(mean)*p.random.NormFloat64())) }
	arrived := noisy(rate * busyInterval.Seconds())
	if p.random.IntN(2000) == 0 {
		arrived += 10_000
	}
	slots := float64(p.ready * busyPolicy.Concurrency)
	handled := min(p.waiting+arrived, noisy(slots*perSlot*busyInterval.Seconds()))
	p.waiting, p.enqueued, p.handled = p.waiting+arrived-handled, p.enqueued+arrived, p.handled+handled
	inFlight := int64(slots)
	if p.waiting == 0 {
		inFlight = min(inFlight, int64(float64(handled)/perSlot/busyInterval.Seconds()))
	}
	age, cpu := math.Round(10*float64(p.waiting)/rate)/10, math.Round(400+100*p.random.Float64())/10
	seen := scaler.Observation{
		Time:    now.Add(time.Duration(p.random.IntN(20)) * time.Millisecond),
		Queue:   &scaler.Queue{Ready: p.waiting, InFlight: &inFlight, OldestAgeSeconds: &age, EnqueuedTotal: new(p.enqueued), CompletedTotal: new(p.handled)},
		Workers: &scaler.Workers{Desired: p.workers, Ready: p.ready, CPUPercent: &cpu},
	}
	decision := p.scaler.Decide(seen)
	poll := figure.Poll{Seen: &seen, Decision: &decision}
	if scaled = *decision.Replicas != p.workers; scaled {
		poll.ScaledTo = decision.Replicas
		for _, name := range names {
			store.AddEvent(api.Event{
				Time: seen.Time, Pool: name, Kind: api.EventScaled, Message: decision.Reason, From: new(p.workers), To: decision.Replicas,
				Readings: &api.Readings{Ready: &seen.Queue.Ready, InFlight: &inFlight, OldestAgeSeconds: &age, WorkersReady: new(p.ready), CPUPercent: &cpu},
			})
		}
	}
	p.ready, p.workers = min(p.workers, *decision.Replicas), *decision.Replicas
	p.recorder.Record(poll, func(f *figure.Figure) {
		for _, name := range names {
			store.AddFigure(name, f)
		}
	})
	return scaled
}

// fill runs the pools for length, and returns their store, the size of its file, and each pool's changes of count.
func fill(b *testing.B, names []string, length, figureStep, saveEvery time.Duration) (store *history.Store, bytes int64, changes int) {
	dir, pool := b.TempDir(), newBusyPool(b, 1)
	store, pool.recorder.Step = history.NewStore(dir, 35*day), figureStep
	b.Cleanup(store.Release)
	for elapsed := busyInterval; elapsed <= length; elapsed += busyInterval {
		now := historyStart.Add(elapsed)
		if pool.poll(now, store, names) {
			changes++
		}
		if elapsed%saveEvery == 0 {
			if err := store.WriteAll(now, nil); err != nil {
				b.Fatal(err)
			}
		}
	}
	info, err := os.Stat(filepath.Join(dir, history.FileName))
	if err != nil {
		b.Fatal(err)
	}
	return store, info.Size(), changes
}

func report(b *testing.B, store *history.Store, name string, span api.Range) {
	r := review.Report(store, review.Pool{Name: name, Policy: busyPolicy}, span)
	if r.Error != "" || r.CoveredSeconds < 0.99*span.Until.Sub(span.Since).Seconds() {
		b.Fatalf("%s covers %.0f s: %s", name, r.CoveredSeconds, r.Error)
	}
}

func millisecondsFor(do func()) float64 {
	began := time.Now()
	do()
	return time.Since(began).Seconds() * 1000
}

// BenchmarkHistoryOfOnePool runs for 40 days, so that the space of what has expired is in use again.
func BenchmarkHistoryOfOnePool(b *testing.B) {
	const length = 40 * day
	store, bytes, changes := fill(b, []string{"ingest"}, length, busyInterval, 30*time.Minute)
	month := api.Last(30*day, historyStart.Add(length))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(bytes)/1e6, "MB")
	b.ReportMetric(float64(changes)/length.Hours(), "changes/h")
	b.ReportMetric(millisecondsFor(func() { report(b, store, "ingest", month) }), "month-report-ms")
	b.ReportMetric(millisecondsFor(func() {
		if chart, err := store.History("ingest", month, busyInterval); err != nil || len(chart.Points) == 0 {
			b.Fatal(err)
		}
	}), "month-chart-ms")
}

// BenchmarkHistoryOfAFleet gives 1,000 pools the same week.
func BenchmarkHistoryOfAFleet(b *testing.B) {
	names := make([]string, 1000)
	for i := range names {
		names[i] = poolName(i)
	}
	store, bytes, _ := fill(b, names, 7*day, time.Minute, time.Hour)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(bytes)/1e6/float64(len(names)), "MB/pool")
	b.ReportMetric(millisecondsFor(func() {
		for _, name := range names {
			report(b, store, name, api.Last(7*day, historyStart.Add(7*day)))
		}
	})/1000, "week-report-s")
}
