package e2e_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/store/state"
	"github.com/qscaled/qscaled/internal/testkit/faultproxy"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

// A site is the Redis and the Nomad that a test's cases share.
type site struct {
	redis *testserver.Redis
	nomad *testserver.Nomad
}

func startSite(t *testing.T) site {
	return site{testserver.StartRedis(t), testserver.StartNomad(t, testserver.NomadOptions{ACL: true})}
}

// pool makes a pool that is at min, with an empty queue.
func (s site) pool(t *testing.T, name string, keys ...string) *pool {
	return newPool(t, name, redisList(t, s.redis), nomadCount(t, s.nomad, 4), keys...)
}

func TestOperation(t *testing.T) {
	s := startSite(t)
	t.Parallel()
	for name, run := range map[string]func(*testing.T, site){
		"SIGTERM":                             testSIGTERM,
		"dry run and check":                   testChangingNothing,
		"old_message":                         testOldMessage,
		"an alert outlives a broken receiver": testUndeliveredAlert,
		"probes and metrics":                  testProbesAndMetrics,
		"pause, pin and resume":               testOverrides,
		"history":                             testHistory,
		"SIGHUP":                              testSIGHUP,
		"environment alone":                   testEnvironmentAlone,
		"systemd":                             testSystemd,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t, s)
		})
	}
}

func testSIGTERM(t *testing.T, s site) {
	p := newPool(t, "ingest", redisList(t, s.redis), nomadAllocations(t, s.nomad, 1))
	p.min = 1
	d := start(t, quickPolls+p.config())
	p.queue.add(60)
	p.workers.waitRunning(2)
	p.queue.drain()
	p.shows(d, "an empty queue", isEmpty)

	if status := d.Stop(); status != 0 {
		t.Errorf("exited %d", status)
	}
	p.has(2)
	p.workers.waitRunning(2)
}

func testChangingNothing(t *testing.T, s site) {
	p := s.pool(t, "ingest")
	var seen *witness
	p.workers, seen = watched(t, p.workers)
	p.queue.add(50_000)
	leaseFile := filepath.Join(testserver.Dir(t), "lease")
	config := quickPolls + p.config() + fileLease(leaseFile)

	d := testserver.NewDaemon(t, testserver.DaemonOptions{Config: config, Args: []string{"--dry-run"}})
	if output := command(t, d, "check"); !strings.Contains(output, "limited to max 30") {
		t.Errorf("check does not say what it would do:\n%s", output)
	}
	if _, err := os.Stat(d.StateDir); err == nil {
		t.Error("check made the state directory")
	}

	d.Start(t)
	waitForLog(t, d, `msg="would scale, but this is a dry run" pool=ingest from=4 to=30`)
	p.holds(d, 4, time.Second)
	p.shows(d, "every message", func(view api.Pool) bool { return view.Queue != nil && view.Queue.Ready == 50_000 })
	d.Stop()
	seen.sawWrites(t)
	if _, err := os.Stat(leaseFile); err == nil {
		t.Error("the lease was written")
	}
}

func testOldMessage(t *testing.T, s site) {
	p, hook := s.pool(t, "ingest", `alert_age = "2s"`), startWebhook(t)
	d := start(t, quickPolls+p.config()+hook.config)
	p.queue.add(10)
	hook.gets(t, "ingest old_message firing")
	p.holds(d, 4, 3*time.Second)
	wantMetrics(t, d, `qscaled_alert_firing{alert="old_message",pool="ingest"} 1`)

	p.queue.drain()
	hook.gets(t, "ingest old_message firing", "ingest old_message resolved")
	p.holds(d, 4, time.Second)
	wantMetrics(t, d, `qscaled_alert_firing{alert="old_message",pool="ingest"} 0`)
	d.Stop()
	must(t, hook.got("ingest old_message firing", "ingest old_message resolved"))
}

func testUndeliveredAlert(t *testing.T, s site) {
	broken := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	t.Cleanup(broken.Close)
	for name, applyConfig := range map[string]func(*testserver.Daemon){
		"reloaded":  func(d *testserver.Daemon) { d.Signal(syscall.SIGHUP) },
		"restarted": func(d *testserver.Daemon) { d.Stop(); d.Start(t) },
	} {
		p, hook := s.pool(t, name, `alert_age = "1s"`), startWebhook(t)
		config := quickPolls + p.config() + hook.config
		d := start(t, strings.Replace(config, hook.url, broken.URL, 1))
		p.queue.add(10)
		eventually(t, func() error {
			if !strings.Contains(d.Log(), "cannot notify") {
				return errors.New("no delivery has failed yet")
			}
			return nil
		})
		d.Rewrite(t, config)
		applyConfig(d)
		hook.gets(t, name+" old_message firing")
	}
}

func wantMetrics(t *testing.T, d *testserver.Daemon, want ...string) (body string) {
	t.Helper()
	eventually(t, func() (err error) {
		body, err = d.Get("/metrics")
		for _, line := range want {
			if err == nil && !slices.Contains(strings.Split(body, "\n"), line) {
				err = fmt.Errorf("/metrics lacks %s:\n%s", line, body)
			}
		}
		return err
	})
	return body
}

func testProbesAndMetrics(t *testing.T, s site) {
	p, stuck := s.pool(t, "ingest"), s.pool(t, "stuck", `timeout = "10m"`)
	proxy := behindProxy(t, &stuck.queue.end)
	proxy.Set(faultproxy.Hanging)
	p.queue.add(600)
	d := testserver.StartDaemon(t, testserver.DaemonOptions{Config: quickPolls + p.config() + stuck.config()})

	p.reaches(20)
	_, err := d.Get("/healthz")
	must(t, err)
	if body, err := d.Get("/readyz"); err == nil || !strings.Contains(body, "stuck") {
		t.Errorf("before a pool's first poll has ended, /readyz gives %q, %v", body, err)
	}
	proxy.Set(faultproxy.Refused)
	d.WaitPolled(t)

	body := wantMetrics(t, d,
		`qscaled_queue_ready{pool="ingest"} 600`, `qscaled_workers_desired{pool="ingest"} 20`, `qscaled_workers_ready{pool="ingest"} 0`,
		`qscaled_backlog_per_worker{pool="ingest"} 600`, `qscaled_scale_actions_total{direction="up",pool="ingest"} 1`,
		`qscaled_source_up{pool="ingest"} 1`, `qscaled_target_up{pool="ingest"} 1`,
		`qscaled_source_up{pool="stuck"} 0`, `qscaled_target_up{pool="stuck"} 1`)
	if strings.Contains(body, `qscaled_queue_ready{pool="stuck"}`) {
		t.Error("a queue that cannot be read has a depth")
	}
}

func testOverrides(t *testing.T, s site) {
	p := s.pool(t, "ingest")
	var seen *witness
	p.workers, seen = watched(t, p.workers)
	d := start(t, quickPolls+p.config())
	info, err := os.Stat(filepath.Join(d.StateDir, state.TokenFileName))
	if must(t, err); info.Mode().Perm() != 0o600 {
		t.Errorf("the token file has mode %v", info.Mode())
	}
	wrongToken := testserver.WriteFile(t, testserver.Dir(t), "token", "not-the-token")
	if output, status := d.CLI(t, "pin", "ingest", "9", "--token-file", wrongToken); status != 1 || !strings.Contains(output, "token") {
		t.Errorf("with the wrong token, pin exited %d: %s", status, output)
	}
	if output, status := d.CLI(t, "pin", "ingest", "31"); status == 0 || !strings.Contains(output, "max 30") {
		t.Errorf("above max, pin exited %d: %s", status, output)
	}

	command(t, d, "pause", "ingest")
	p.queue.add(50_000)
	p.holds(d, 4, time.Second)
	if output := command(t, d, "status"); !strings.Contains(output, "paused") {
		t.Errorf("status does not show the pause:\n%s", output)
	}
	command(t, d, "pin", "ingest", "10", "--for", "2h")
	p.reaches(10)
	p.holds(d, 10, time.Second)
	command(t, d, "resume", "ingest")
	p.reaches(30)
	seen.sawWrites(t, 10, 30)
	p.keepsSecrets(d)
}

func testSIGHUP(t *testing.T, s site) {
	changed, kept, added := s.pool(t, "changed"), s.pool(t, "kept"), s.pool(t, "added")
	changed.max = 10
	for _, p := range []*pool{changed, kept, added} {
		p.queue.add(600)
	}
	d := start(t, quickPolls+changed.config()+kept.config())
	changed.reaches(10)
	kept.reaches(20)
	kept.queue.drain()

	d.Rewrite(t, quickPolls+changed.config()+"maxx = 12\n")
	d.Signal(syscall.SIGHUP)
	waitForLog(t, d, "reload refused")
	if refusal := d.About(t).ReloadError; !strings.Contains(refusal, "pools.changed.maxx") {
		t.Errorf("the refusal does not name the key: %q", refusal)
	}
	changed.holds(d, 10, time.Second)
	kept.holds(d, 20, 0)

	changed.max = 12
	d.Rewrite(t, quickPolls+changed.config()+kept.config()+added.config())
	d.Signal(syscall.SIGHUP)
	changed.reaches(12)
	added.reaches(20)
	kept.holds(d, 20, time.Second)
	if changes := d.History(t, "kept").Changes; len(changes) != 1 {
		t.Errorf("the unchanged pool has the changes %+v", changes)
	}
	if refusal := d.About(t).ReloadError; refusal != "" {
		t.Errorf("the old refusal is still shown: %s", refusal)
	}
}

func testEnvironmentAlone(t *testing.T, s site) {
	job, hook := rand.Text(), startWebhook(t)
	p := newPool(t, "ingest", redisList(t, s.redis), nomadWorkers(t, s.nomad, s.nomad.UnplacedJob(job, 4)))
	d := testserver.StartDaemon(t, testserver.DaemonOptions{Env: []string{
		"QSCALED_POOLS__INGEST__MIN=4",
		"QSCALED_POOLS__INGEST__MAX=30",
		"QSCALED_POOLS__INGEST__BACKLOG_PER_WORKER=30",
		"QSCALED_POOLS__INGEST__ALERT_AGE=1s",
		"QSCALED_POOLS__INGEST__SOURCE__TYPE=redis",
		fmt.Sprintf("QSCALED_POOLS__INGEST__SOURCE__URL=redis://%s:%s@%s", p.queue.name, p.queue.secrets[0], s.redis.Addr),
		"QSCALED_POOLS__INGEST__SOURCE__QUEUE=" + p.queue.name,
		"QSCALED_POOLS__INGEST__TARGET__TYPE=nomad",
		"QSCALED_POOLS__INGEST__TARGET__JOB=" + job,
		"QSCALED_NOTIFY__0__TYPE=webhook",
		"QSCALED_NOTIFY__0__URL=" + hook.url,
		"NOMAD_ADDR=" + s.nomad.URL,
		"NOMAD_TOKEN=" + p.workers.secrets[0],
	}})
	p.queue.add(50_000)
	p.reaches(30)
	hook.gets(t, "ingest old_message firing")
	p.keepsSecrets(d)
}

func testSystemd(t *testing.T, s site) {
	socket, err := net.ListenPacket("unixgram", filepath.Join(testserver.Dir(t), "notify"))
	must(t, err)
	defer socket.Close()
	// next returns the next message, passing over the watchdog's unless that is the one wanted.
	next := func(want string) string {
		t.Helper()
		must(t, socket.SetReadDeadline(time.Now().Add(time.Minute)))
		for buffer := make([]byte, 256); ; {
			n, _, err := socket.ReadFrom(buffer)
			if err != nil {
				t.Fatalf("waiting for %s: %v", want, err)
			}
			switch message := string(buffer[:n]); {
			case strings.HasPrefix(message, want):
				return message
			case message != "WATCHDOG=1":
				t.Fatalf("got %q, want %s", message, want)
			}
		}
	}
	d := testserver.StartDaemon(t, testserver.DaemonOptions{
		Config: s.pool(t, "ingest").config(),
		Env:    []string{"NOTIFY_SOCKET=" + socket.LocalAddr().String(), "WATCHDOG_USEC=1500000"},
	})

	next("READY=1")
	next("WATCHDOG=1")
	next("WATCHDOG=1")
	d.Signal(syscall.SIGHUP)
	if message := next("RELOADING=1"); !strings.Contains(message, "\nMONOTONIC_USEC=") {
		t.Errorf("systemd would ignore %q, which has no time", message)
	}
	next("READY=1")
	next("WATCHDOG=1")
	d.Signal(syscall.SIGTERM)
	next("STOPPING=1")
}
