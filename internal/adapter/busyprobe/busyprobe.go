// Package busyprobe asks a worker over HTTP whether it can be stopped without interrupting a job.
package busyprobe

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qscaled/qscaled/internal/setting"
)

const (
	defaultPath     = "/busy"
	defaultDeadline = 10 * time.Minute
	probeTimeout    = time.Second
	probesAtOnce    = 16
	maxAnswerBytes  = 64
)

// Config is a target's `busy_probe` table.
type Config struct {
	// Port is a number or, on Nomad, a port label. Empty turns the probe off.
	Port string `koanf:"port"`
	Path string `koanf:"path"`
	// Deadline is how long a scale-down waits for workers to go idle before it stops them gracefully anyway.
	Deadline time.Duration `koanf:"deadline"`
}

// IsSet reports whether the probe is on.
func (c Config) IsSet() bool { return c.Port != "" }

// Validate reports every mistake in the table.
func (c Config) Validate() error {
	var problems setting.Problems
	if c != (Config{}) {
		problems.Require("port", c.Port, "the port on which each worker says whether it is busy")
	}
	if c.Path != "" && !strings.HasPrefix(c.Path, "/") {
		problems.Add("path", "must start with /")
	}
	return problems.Err()
}

// Patience is the deadline, or its default.
func (c Config) Patience() time.Duration { return cmp.Or(c.Deadline, defaultDeadline) }

// Workers are probed directly and seldom, so there is no proxy and no idle connection.
var client = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	Timeout:       probeTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Idle probes each host:port and reports, in the same order, which are idle.
// Only a 2xx reply of "0", "false" or "idle" counts: a worker in doubt is busy.
func (c Config) Idle(ctx context.Context, addresses []string) []bool {
	idle := make([]bool, len(addresses))
	var group errgroup.Group
	group.SetLimit(probesAtOnce)
	for i, address := range addresses {
		group.Go(func() error {
			idle[i] = address != "" && saysIdle(ctx, "http://"+address+cmp.Or(c.Path, defaultPath))
			return nil
		})
	}
	_ = group.Wait()
	return idle
}

func saysIdle(ctx context.Context, url string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	response, err := client.Do(request)
	if err != nil {
		return false
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil || response.StatusCode/100 != 2 {
		return false
	}
	answer := strings.ToLower(strings.TrimSpace(string(body)))
	return answer == "0" || answer == "false" || answer == "idle"
}
