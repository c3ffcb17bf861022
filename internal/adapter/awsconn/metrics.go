package awsconn

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"
)

const (
	// Period is the span of one CloudWatch point, and so how often a Watch is worth refreshing.
	Period = time.Minute
	// Window is how far back a Reading reaches.
	Window = 10 * Period

	// gatherTime lets watches that fall due together share a call, and keeps calls far below CloudWatch's limit.
	gatherTime        = 250 * time.Millisecond
	fetchTimeout      = 7 * time.Second
	retryAfter        = 5 * time.Second
	maxMetricsPerCall = 500
)

// A Metric names one CloudWatch series.
type Metric struct {
	Namespace, Name, Statistic string
	Dimensions                 []Dimension
	// Account is the one that owns the metric. Empty means the caller's.
	Account string
}

// A Dimension narrows a Metric to one resource.
type Dimension struct{ Name, Value string }

// A Point is a metric's value for the Period that begins at Start.
type Point struct {
	Start time.Time
	Value float64
}

// A Reading is the outcome of one fetch. The zero value means that none has finished.
type Reading struct {
	// From and At bound the time that was asked about.
	From, At time.Time
	// Series holds each metric's points, oldest first. It is nil if Err is set.
	Series [][]Point
	Err    error
}

// A fetcher returns the points of each metric between two times.
type fetcher interface {
	fetch(ctx context.Context, metrics []Metric, from, to time.Time) ([][]Point, error)
	Close() error
}

// Metrics reads CloudWatch in the background for any number of watches.
// It calls CloudWatch, and has a goroutine, only while somebody asks for readings.
type Metrics struct {
	fetcher fetcher
	logger  *slog.Logger
	// consequence says what is lost while CloudWatch fails.
	consequence string

	ctx    context.Context
	cancel context.CancelFunc
	worker sync.WaitGroup

	mu      sync.Mutex
	due     []*Watch
	working bool
	// failing belongs to the worker, of which there is one at a time.
	failing bool
}

// NewMetrics returns a reader that logs each run of failures once, with its consequence. The logger may be nil.
func NewMetrics(settings Settings, logger *slog.Logger, consequence string) *Metrics {
	return newMetrics(newCloudWatch(settings), logger, consequence)
}

func newMetrics(fetcher fetcher, logger *slog.Logger, consequence string) *Metrics {
	logger = cmp.Or(logger, slog.New(slog.DiscardHandler))
	ctx, cancel := context.WithCancel(context.Background())
	return &Metrics{fetcher: fetcher, logger: logger, consequence: consequence, ctx: ctx, cancel: cancel}
}

// Close abandons any fetch and drops the connections.
func (m *Metrics) Close() error {
	m.mu.Lock()
	m.cancel()
	m.mu.Unlock()
	m.worker.Wait()
	return m.fetcher.Close()
}

// A Watch is one user's metrics, which are always fetched together. It needs no closing.
type Watch struct {
	owner   *Metrics
	metrics []Metric

	// The owner's lock guards the rest.
	reading Reading
	dueAt   time.Time
	// fetched is set while a fetch is pending, and closed when that ends.
	fetched chan struct{}
}

// Watch begins to follow some metrics. Nothing is fetched until a reading is asked for.
func (m *Metrics) Watch(metrics ...Metric) *Watch { return &Watch{owner: m, metrics: metrics} }

// Latest returns the last reading at once, and has the next fetched if it is due.
func (w *Watch) Latest() Reading {
	reading, _ := w.refresh()
	return reading
}

// Last is Latest with no fetch.
func (w *Watch) Last() Reading {
	w.owner.mu.Lock()
	defer w.owner.mu.Unlock()
	return w.reading
}

// Await is Latest, but first waits for a fetch that is due or under way.
func (w *Watch) Await(ctx context.Context) Reading {
	reading, fetched := w.refresh()
	if fetched == nil {
		return reading
	}
	select {
	case <-fetched:
		w.owner.mu.Lock()
		defer w.owner.mu.Unlock()
		return w.reading
	case <-ctx.Done():
	case <-w.owner.ctx.Done():
	}
	if reading.At.IsZero() {
		reading.Err = newError(getMetricData, context.DeadlineExceeded, nil)
	}
	return reading
}

func (w *Watch) refresh() (Reading, <-chan struct{}) {
	m := w.owner
	m.mu.Lock()
	defer m.mu.Unlock()
	if w.fetched == nil && !time.Now().Before(w.dueAt) && m.ctx.Err() == nil {
		w.fetched = make(chan struct{})
		m.due = append(m.due, w)
		if !m.working {
			m.working = true
			m.worker.Go(m.work)
		}
	}
	return w.reading, w.fetched
}

func (m *Metrics) work() {
	for {
		select {
		case <-time.After(gatherTime):
		case <-m.ctx.Done():
			return
		}
		watches, metrics := m.takeDue()
		if len(watches) == 0 {
			return
		}
		at := time.Now()
		from := at.Truncate(Period).Add(-Window)
		ctx, cancel := context.WithTimeout(m.ctx, fetchTimeout)
		series, err := m.fetcher.fetch(ctx, metrics, from, at)
		cancel()
		if m.ctx.Err() != nil {
			return
		}
		m.report(err)
		m.deliver(watches, Reading{From: from, At: at, Series: series, Err: err})
	}
}

// takeDue removes as many watches as one call has room for. If there are none, the worker must stop.
func (m *Metrics) takeDue() (watches []*Watch, metrics []Metric) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, w := range m.due {
		if len(metrics)+len(w.metrics) > maxMetricsPerCall {
			break
		}
		watches, metrics = append(watches, w), append(metrics, w.metrics...)
	}
	m.due = slices.Delete(m.due, 0, len(watches))
	m.working = len(watches) > 0
	return watches, metrics
}

func (m *Metrics) deliver(watches []*Watch, all Reading) {
	m.mu.Lock()
	defer m.mu.Unlock()
	wait := Period
	if all.Err != nil && !Denied(all.Err) {
		wait = retryAfter
	}
	for _, w := range watches {
		w.reading, w.dueAt = Reading{From: all.From, At: all.At, Err: all.Err}, all.At.Add(wait)
		if all.Err == nil {
			n := len(w.metrics)
			w.reading.Series, all.Series = slices.Clone(all.Series[:n]), all.Series[n:]
		}
		close(w.fetched)
		w.fetched = nil
	}
}

func (m *Metrics) report(err error) {
	switch {
	case err != nil && !m.failing:
		m.logger.Warn("CloudWatch cannot be read, so "+m.consequence, "error", err)
	case err == nil && m.failing:
		m.logger.Info("CloudWatch can be read again")
	}
	m.failing = err != nil
}
