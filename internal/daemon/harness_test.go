package daemon_test

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/workload"
	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon"
	"github.com/qscaled/qscaled/internal/daemon/lease"
	"github.com/qscaled/qscaled/internal/daemon/pool"
	"github.com/qscaled/qscaled/internal/daemon/queues"
	"github.com/qscaled/qscaled/scaler"
)

// These tests run the whole daemon in virtual time, on queues and workers in memory.

// pass moves virtual time on and lets everything due by then happen.
func pass(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

// A site is one pool's queue and workers, which outlive any copy of the daemon.
type site struct {
	traits pool.TargetTraits

	mu sync.Mutex
	conditions
	queueReads, targetReads int
	writes                  []int
	calls                   map[string]int
	// beforeScale, if set, sees each write first. What it returns runs after the write.
	beforeScale func(replicas int) (after func())
}

type conditions struct {
	advice
	queue                         scaler.Queue
	workers                       scaler.Workers
	queueErr, targetErr, scaleErr error
	queueHangs, queuePanics       bool
	// finishing makes the queue show completions, without which a backlog means that the workers are stalled.
	finishing bool
	// leftByFailedScale, unless zero, is the count after a Scale that returns scaleErr.
	leftByFailedScale int
	// scaleLands makes a Scale that returns scaleErr set the count all the same.
	scaleLands bool
	// duringTargetRead runs once, before the next read of the target returns.
	duringTargetRead func()
	// ignoresWrites accepts a write and leaves the count as it was.
	ignoresWrites bool
	// The calls named in stuckIn ignore their context, and wait for release.
	stuckIn string
	release chan struct{}
}

func (s *site) enter(call string) {
	s.mu.Lock()
	s.calls[call]++
	stuck, release := s.stuckIn == call, s.release
	s.mu.Unlock()
	if stuck {
		<-release
	}
}

func (s *site) called(call string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[call]
}

func newSite(workers int) *site {
	return &site{calls: map[string]int{}, conditions: conditions{queue: scaler.Queue{InFlight: new(int64(0))}, workers: scaler.Workers{Desired: workers, Ready: workers}}}
}

func (s *site) set(change func(*conditions)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.conditions)
}

func (s *site) waiting(ready int64) { s.set(func(c *conditions) { c.queue.Ready = ready }) }

func (s *site) resize(n int) {
	s.set(func(c *conditions) { c.workers.Desired, c.workers.Ready = n, n })
}

func (s *site) tally() (queueReads, targetReads, writes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queueReads, s.targetReads, len(s.writes)
}

func (s *site) has(t *testing.T, want int) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.workers.Desired != want {
		t.Fatalf("%d workers, want %d (writes: %v)", s.workers.Desired, want, s.writes)
	}
}

type siteQueue struct{ *site }

func (s siteQueue) Read(ctx context.Context) (scaler.Queue, error) {
	s.enter("source Read")
	s.mu.Lock()
	s.queueReads++
	now := s.conditions
	if now.finishing {
		now.queue.CompletedTotal = new(int64(s.queueReads))
	}
	s.mu.Unlock()
	if now.queuePanics {
		panic("index out of range")
	}
	if now.queueHangs {
		<-ctx.Done()
		return scaler.Queue{}, ctx.Err()
	}
	return now.queue, now.queueErr
}

type siteWorkers struct{ *site }

func (s siteWorkers) Read(context.Context) (scaler.Workers, error) {
	s.enter("target Read")
	s.mu.Lock()
	s.targetReads++
	now := s.conditions
	s.duringTargetRead = nil
	s.mu.Unlock()
	if now.duringTargetRead != nil {
		now.duringTargetRead()
	}
	return now.workers, now.targetErr
}

func (s siteWorkers) Scale(_ context.Context, replicas int, _ string) error {
	s.enter("target Scale")
	if s.beforeScale != nil {
		defer s.beforeScale(replicas)()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ignoresWrites {
		return nil
	}
	if s.scaleErr == nil || s.scaleLands {
		s.writes = append(s.writes, replicas)
		s.workers.Desired, s.workers.Ready = replicas, replicas
	} else if n := s.leftByFailedScale; n != 0 {
		s.workers.Desired, s.workers.Ready = n, n
	}
	return s.scaleErr
}

func (s siteQueue) Close() error {
	s.enter("source Close")
	return nil
}

func (s siteWorkers) Close() error {
	s.enter("target Close")
	return nil
}

// A world is what copies of the daemon share.
type world struct {
	t     *testing.T
	sites map[string]*site
	lease *memoryLease
	// jobs holds the target of each pool that does not scale the site of its own name. If it is nil, targets have no ID.
	jobs      map[string]job
	notifiers []config.Notifier
	// platform, if set, is what [[discover]] tables list.
	platform *platform
	// targets holds those that are more than a siteWorkers.
	targets map[*site]scaler.Target
}

func inWorld(t *testing.T, test func(t *testing.T, w *world, ingest *site)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, sites: map[string]*site{"ingest": newSite(4), "other": newSite(4)}}
		test(t, w, w.sites["ingest"])
	})
}

const ingestPool = "[pools.ingest]\nmin = 4\nmax = 30\nbacklog_per_worker = 30\n"

const otherPool = "[pools.other]\nmin = 4\nmax = 30\nbacklog_per_worker = 30\n"

// A process is one running copy of the daemon.
type process struct {
	*daemon.Daemon
	t    *testing.T
	dir  string
	log  *logBuffer
	link *leaseLink
	stop func()
}

func (w *world) load(text, dir string) (*config.Config, error) {
	c, err := config.Load(config.Options{Text: []byte(text), PolicyOnly: w.platform == nil, Catalog: memoryCatalog})
	if err != nil {
		return nil, err
	}
	for i, p := range c.Pools {
		if w.jobs != nil {
			c.Pools[i].Target.Settings = new(cmp.Or(w.jobs[p.Name], job{site: p.Name}))
		}
	}
	for _, n := range w.notifiers {
		if !c.HasFailed(n.File) {
			c.Notify = append(c.Notify, n)
		}
	}
	if c.StateDir = dir; w.lease != nil {
		c.Lease = &config.Lease{TTL: 15 * time.Second}
	}
	return c, nil
}

func (w *world) start(text string) *process { return w.startIn(w.t.TempDir(), text) }

func (w *world) startIn(dir, text string) *process {
	w.t.Helper()
	c, err := w.load(text, dir)
	if err != nil {
		w.t.Fatal(err)
	}
	p := &process{t: w.t, dir: dir, log: &logBuffer{}}
	options := daemon.Options{Config: c, Log: slog.New(slog.NewTextHandler(p.log, nil)), Open: func(c config.Pool) (pool.Adapters, error) {
		name := cmp.Or(w.jobs[c.Name].site, c.Name)
		s := w.sites[name]
		return pool.Adapters{
			Sources: []queues.Source{{Source: siteQueue{s}, Label: c.Name}},
			Target:  cmp.Or[scaler.Target](w.targets[s], siteWorkers{s}), TargetLabel: name, TargetTraits: s.traits,
		}, nil
	}}
	options.Discover = func(config.Adapter) (workload.Lister, error) { return w.platform, nil }
	if w.lease != nil {
		p.link = &leaseLink{lease: w.lease}
		options.Lease = lease.Guarded(p.link)
	}
	if p.Daemon, err = daemon.New(options); err != nil {
		w.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- p.Run(ctx, &idleListener{closed: make(chan struct{})}, func() {}) }()
	p.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			w.t.Error(err)
		}
	})
	w.t.Cleanup(p.stop)
	synctest.Wait()
	return p
}

func (w *world) reload(p *process, text string) error {
	return p.Reload(func() (*config.Config, error) { return w.load(text, p.dir) })
}

func (p *process) ingest() *api.Pool {
	p.t.Helper()
	view, err := p.Pool("ingest")
	if err != nil {
		p.t.Fatal(err)
	}
	return view
}

func (p *process) SetOverride(ctx context.Context, name string, override *scaler.Override, author api.Author) (warning string, err error) {
	reply, err := p.SetOverrides(ctx, api.OverrideRequest{Pools: api.Choice{Name: name}, Override: override, Author: author})
	return reply.Warning, err
}

func (p *process) override(override *scaler.Override) {
	p.t.Helper()
	if _, err := p.SetOverride(context.Background(), "ingest", override, api.Author{}); err != nil {
		p.t.Fatal(err)
	}
	synctest.Wait()
}

func (p *process) logged(want int, text string) {
	p.t.Helper()
	if log := p.log.String(); strings.Count(log, text) != want {
		p.t.Fatalf("want %q %d times in the log:\n%s", text, want, log)
	}
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// idleListener stands in for a socket, which would keep virtual time from moving.
type idleListener struct {
	once   sync.Once
	closed chan struct{}
}

func (l *idleListener) Accept() (net.Conn, error) {
	<-l.closed
	return nil, net.ErrClosed
}

func (l *idleListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (*idleListener) Addr() net.Addr { return &net.TCPAddr{} }

type memoryLease struct {
	mu      sync.Mutex
	record  string
	version int
}

func (m *memoryLease) versionText() string {
	if m.version == 0 {
		return ""
	}
	return strconv.Itoa(m.version)
}

// A leaseLink is one copy's way to the lease, which can be cut.
type leaseLink struct {
	lease *memoryLease
	// cut fails every call. deaf lets writes through and loses their answers.
	cut, deaf bool
	// duringSwap runs once, before the next write is tried.
	duringSwap func()
}

func (l *leaseLink) set(cut, deaf bool) {
	l.lease.mu.Lock()
	defer l.lease.mu.Unlock()
	l.cut, l.deaf = cut, deaf
}

func (l *leaseLink) Load(context.Context) (record, version string, err error) {
	l.lease.mu.Lock()
	defer l.lease.mu.Unlock()
	if l.cut {
		return "", "", net.ErrClosed
	}
	return l.lease.record, l.lease.versionText(), nil
}

func (l *leaseLink) Swap(_ context.Context, version, record string) (string, error) {
	l.lease.mu.Lock()
	if during := l.duringSwap; during != nil {
		l.duringSwap = nil
		l.lease.mu.Unlock()
		during()
		l.lease.mu.Lock()
	}
	defer l.lease.mu.Unlock()
	switch {
	case l.cut:
		return "", net.ErrClosed
	case version != l.lease.versionText():
		return "", lease.ErrConflict
	}
	l.lease.record = record
	if l.lease.version++; l.deaf {
		return "", context.DeadlineExceeded
	}
	return l.lease.versionText(), nil
}

func (*leaseLink) Close() error { return nil }
