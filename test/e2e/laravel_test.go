package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit/laraveltest"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

// This follows docs/getting-started/laravel.md. Only addresses, paths and the user differ, and waits are shorter.
func TestLaravelWorkersUnderSupervisor(t *testing.T) {
	redis := testserver.StartRedis(t)
	t.Parallel()
	page, err := os.ReadFile("../../docs/getting-started/laravel.md")
	must(t, err)
	block := func(language string) string {
		return regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(string(page))[1]
	}
	config := block("toml")
	if lines := strings.Count(config, "\n"); lines > 15 {
		t.Errorf("the configuration has %d lines", lines)
	}
	written, err := exec.Command(testserver.Binary(t), append(strings.Fields(strings.ReplaceAll(block("sh"), `\`, ""))[2:], "--config", "-")...).Output()
	if bare := regexp.MustCompile(`(?m)^(#.*)?\n`).ReplaceAllString(string(written), ""); err != nil || bare != config {
		t.Fatalf("init wrote this, and not what the page shows (%v):\n%s", err, bare)
	}

	app := laraveltest.New(t, laraveltest.Connection{URL: redis.URL, Prefix: "laravel-database-"})
	supervisor := testserver.StartSupervisor(t, strings.NewReplacer("php /var/www/shop/artisan", strings.Join(app.Command(), " "), "user=www-data", "").Replace(block("ini")))
	t.Cleanup(func() { app.Release(t) })
	scripts, err := filepath.Abs("../../deploy/supervisor")
	must(t, err)
	d := testserver.StartDaemon(t, testserver.DaemonOptions{
		Config: strings.NewReplacer("redis://127.0.0.1:6379", redis.URL, `"worker"]`, fmt.Sprintf(`"worker", "--server", %q]`, supervisor.URL)).Replace(config),
		Env: []string{
			"PATH=" + scripts + ":" + os.Getenv("PATH"), "QSCALED_POOLS__WORKER__TARGET_AGE=10s",
			"QSCALED_POOLS__WORKER__SCALE_DOWN_WINDOW=5s", "QSCALED_POOLS__WORKER__TIMEOUT=30s",
		},
	})
	d.WaitPolled(t)
	await := func(what string, holds func(ready, desired int) bool) {
		t.Helper()
		eventually(t, func() error {
			view := d.Pool(t, "worker")
			if view.Workers == nil || !holds(view.Workers.Ready, view.Workers.Desired) {
				return fmt.Errorf("want %s, with %d jobs finished: %+v %s; %s", what, app.Finished(), view.Workers, view.WorkersError, view.Decision.Reason)
			}
			return nil
		})
	}
	await("no workers at first", func(ready, desired int) bool { return ready+desired == 0 })

	const burst = 30
	app.Dispatch(t, burst, laraveltest.Job{Length: 3 * time.Second})
	await("several workers", func(ready, _ int) bool { return ready >= 3 })
	await("the jobs done", func(int, int) bool { return app.Finished() == burst })
	await("no workers", func(_, desired int) bool { return desired == 0 && supervisor.Count("worker", "STOPPED") == 10 })

	// With no worker, nothing moves this job to the list when it falls due.
	app.Dispatch(t, 1, laraveltest.Job{Delay: 2 * time.Second})
	await("the delayed job done", func(int, int) bool { return app.Finished() == burst+1 })
	if app.Started() != burst+1 {
		t.Errorf("%d attempts were made at %d jobs", app.Started(), burst+1)
	}
}
