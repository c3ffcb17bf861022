package e2e_test

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

// Each transition meets a receiver that is not answering, and the process that owes it then ends.
func TestAlertsOutliveTheProcessThatOwesThem(t *testing.T) {
	s := startSite(t)
	t.Parallel()
	type daemon = *testserver.Daemon
	for name, c := range map[string]struct {
		lease   bool
		replace func(t *testing.T, d daemon, config string) daemon
	}{
		"restart":              {false, func(t *testing.T, d daemon, _ string) daemon { d.Stop(); d.Start(t); return d }},
		"kill -9":              {false, func(t *testing.T, d daemon, _ string) daemon { d.Kill(); d.Start(t); return d }},
		"restart with a lease": {true, func(t *testing.T, d daemon, _ string) daemon { d.Stop(); d.Start(t); return d }},
		"failover":             {true, func(t *testing.T, d daemon, config string) daemon { d.Kill(); return start(t, config) }},
		"reload": {false, func(t *testing.T, d daemon, config string) daemon {
			d.Rewrite(t, config+"token = 'rotated'\n")
			d.Signal(syscall.SIGHUP)
			waitForLog(t, d, "reloaded")
			return d
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, quick, slow := s.pool(t, "ingest", `alert_age = "1s"`), startWebhook(t), startWebhook(t)
			config := quickPolls + p.config()
			if c.lease {
				config += "[lease]\ntype = 'file'\nttl = '3s'\npath = '" + filepath.Join(testserver.Dir(t), "lease") + "'\n"
			}
			config += quick.config + slow.config
			d := start(t, config)

			var want []string
			for _, step := range []struct {
				cause  func()
				notice string
			}{{func() { p.queue.add(1) }, "ingest old_message firing"}, {p.queue.drain, "ingest old_message resolved"}} {
				slow.stalls.Store(true)
				step.cause()
				want = append(want, step.notice)
				quick.gets(t, want...)
				p.holds(d, p.min, 3*sampleEvery) // long enough for the delivery to be saved
				d = c.replace(t, d, config)
				slow.stalls.Store(false)
				slow.gets(t, want...)
				p.holds(d, p.min, 3*sampleEvery)
			}
			must(t, quick.got(want...))
			must(t, slow.got(want...))
		})
	}
}
