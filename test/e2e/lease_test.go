package e2e_test

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/testkit/faultproxy"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

// A takeover needs 1.4 times this at worst, which leaves a loaded machine six seconds to meet the bound of twice.
const leaseTTL = 10 * time.Second

func leaseTable(keys string, values ...any) string {
	return fmt.Sprintf("[lease]\nttl = %q\n", leaseTTL) + fmt.Sprintf(keys, values...) + "\n"
}

func fileLease(path string) string { return leaseTable("type = 'file'\npath = %q", path) }

// nomadLease returns the table for a new lease, given the address at which a copy finds Nomad.
func nomadLease(t *testing.T, nomad *testserver.Nomad) func(addr string) string {
	path := "qscaled/" + rand.Text()
	token := nomad.NewToken(t, fmt.Sprintf(`namespace "default" { variables { path %q { capabilities = ["read", "write"] } } }`, path))
	return func(addr string) string {
		return leaseTable("type = 'nomad'\naddress = 'http://%s'\npath = %q\ntoken = %q", addr, path, token)
	}
}

// A replica is one copy of the daemon, with its own ways to the queue and the workers.
type replica struct {
	*testserver.Daemon
	toQueue   *faultproxy.Proxy
	toWorkers *witness
}

func startReplica(p *pool, options testserver.DaemonOptions) *replica {
	r, own, ownQueue := &replica{}, *p, *p.queue
	r.toQueue, own.queue = behindProxy(p.t, &ownQueue.end), &ownQueue
	own.workers, r.toWorkers = watched(p.t, p.workers)
	options.Config = own.config() + options.Config
	r.Daemon = testserver.StartDaemon(p.t, options)
	return r
}

// startPair starts a holder and then a standby, each with further tables.
func startPair(p *pool, first, second testserver.DaemonOptions) (holder, standby *replica) {
	holder = startReplica(p, first)
	holder.becomes(p.t, api.RoleActive)
	holder.WaitPolled(p.t)
	standby = startReplica(p, second)
	waitForLog(p.t, standby.Daemon, "standing by")
	return holder, standby
}

func withTables(tables string) testserver.DaemonOptions {
	return testserver.DaemonOptions{Config: tables}
}

func (r *replica) becomes(t *testing.T, role api.Role) {
	t.Helper()
	eventually(t, func() error {
		if about := r.About(t); about.Role != role {
			return fmt.Errorf("the copy is not %s: %+v", role, about)
		}
		return nil
	})
}

func (r *replica) takesOver(t *testing.T, after string, within time.Duration) {
	t.Helper()
	began := time.Now()
	r.becomes(t, api.RoleActive)
	took := time.Since(began).Round(time.Millisecond)
	if t.Logf("took over %s after %s", took, after); took > within {
		t.Errorf("that is more than %s", within)
	}
}

func (r *replica) neverPolled(t *testing.T) {
	t.Helper()
	if connections, reads := r.toQueue.Total(), r.toWorkers.readCount(); connections+reads > 0 {
		t.Errorf("a standby made %d connections to the queue and %d reads of the target", connections, reads)
	}
	r.toWorkers.sawWrites(t)
}

func TestLeases(t *testing.T) {
	s, moto := startSite(t), testserver.StartMoto(t)
	t.Parallel()
	for kind, newLease := range map[string]func(*testing.T) string{
		"file":  func(t *testing.T) string { return fileLease(filepath.Join(testserver.Dir(t), "lease")) },
		"nomad": func(t *testing.T) string { return nomadLease(t, s.nomad)(s.nomad.Addr) },
		"dynamodb": func(t *testing.T) string {
			table := rand.Text()
			moto.CreateLeaseTable(t, table)
			return leaseTable("type = 'dynamodb'\nendpoint = %q\ntable = %q", moto.URL, table)
		},
	} {
		for name, run := range map[string]func(*testing.T, site, string){"failover": testFailover, "frozen holder": testFrozenHolder} {
			t.Run(kind+", "+name, func(t *testing.T) {
				t.Parallel()
				run(t, s, newLease(t))
			})
		}
	}
	t.Run("holder cut off from the lease", func(t *testing.T) {
		t.Parallel()
		testCutOff(t, s)
	})
}

func testFailover(t *testing.T, s site, lease string) {
	p, hook := s.pool(t, "ingest", `alert_age = "1s"`), startWebhook(t)
	tables := withTables(lease + hook.config)
	p.queue.add(300)
	first, second := startPair(p, tables, tables)
	p.reaches(10)
	hook.gets(t, "ingest old_message firing")
	if output, status := second.CLI(t, "pause", "ingest"); status == 0 {
		t.Errorf("a standby took a pause: %s", output)
	}
	command(t, first.Daemon, "pause", "ingest")
	p.queue.add(300)
	second.neverPolled(t)

	first.Kill()
	second.takesOver(t, "kill -9", 2*leaseTTL)
	third := startReplica(p, tables)
	p.holds(second.Daemon, 10, 0)
	waitForLog(t, third.Daemon, "standing by")
	third.neverPolled(t)

	if status := second.Stop(); status != 0 {
		t.Errorf("exited %d", status)
	}
	// A lease that was not released would last at least this much longer.
	third.takesOver(t, "SIGTERM", leaseTTL*3/4)
	p.holds(third.Daemon, 10, 0)
	command(t, third.Daemon, "resume", "ingest")
	p.resumes(20)

	first.toWorkers.sawWrites(t, 10)
	second.toWorkers.sawWrites(t)
	third.toWorkers.sawWrites(t, 20)
	must(t, hook.got("ingest old_message firing"))
	p.keepsSecrets(third.Daemon)
}

// testFrozenHolder stops the holder at the worst moment: it has decided to scale, and has only to write.
func testFrozenHolder(t *testing.T, s site, lease string) {
	// So the target is read only just before a write, and no deadline but the lease's passes during the freeze.
	p := s.pool(t, "ingest", `target_interval = "1h"`, `timeout = "10m"`)
	frozen, standby := startPair(p, withTables(lease), withTables(lease))
	// A signal takes a moment to stop a process, so the answer is kept back until it surely has.
	waiting, answer := frozen.toWorkers.holdReads(t)
	p.queue.add(50_000)
	eventually(t, waiting)
	frozen.Signal(syscall.SIGSTOP)
	p.queue.drain()
	p.queue.add(300)
	standby.takesOver(t, "the freeze", 2*leaseTTL)
	p.resumes(10)

	answer()
	frozen.Signal(syscall.SIGCONT)
	waitForLog(t, frozen.Daemon, "lost the lease")
	frozen.becomes(t, api.RoleStandby)
	p.queue.add(300)
	p.resumes(20)
	p.holds(standby.Daemon, 20, 0)
	frozen.toWorkers.sawWrites(t)
	standby.toWorkers.sawWrites(t, 10, 20)
	p.keepsSecrets(frozen.Daemon)
}

// testCutOff leaves the holder able to reach everything but the lease.
func testCutOff(t *testing.T, s site) {
	p, lease, toLease := s.pool(t, "ingest"), nomadLease(t, s.nomad), faultproxy.Start(t, s.nomad.Addr)
	cutOff, standby := startPair(p, withTables(lease(toLease.Addr)), withTables(lease(s.nomad.Addr)))
	toLease.Set(faultproxy.Hanging)
	standby.takesOver(t, "the cut", 2*leaseTTL)
	if about := cutOff.About(t); about.Role != api.RoleStandby || about.LeaseError == "" {
		t.Errorf("once its rival is active, the old holder says %+v", about)
	}
	p.queue.add(300)
	p.resumes(10)

	toLease.Set(faultproxy.None)
	waitForLog(t, cutOff.Daemon, "lost the lease")
	standby.Stop()
	p.queue.add(300)
	p.resumes(20)
	cutOff.toWorkers.sawWrites(t, 20)
	standby.toWorkers.sawWrites(t, 10)
	p.keepsSecrets(cutOff.Daemon)
}
