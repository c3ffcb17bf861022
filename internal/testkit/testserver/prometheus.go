package testserver

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Prometheus is a running Prometheus server.
type Prometheus struct {
	*Process
	Addr string
	URL  string
}

// StartPrometheus starts Prometheus with the text of its configuration file, and any further arguments.
func StartPrometheus(t testing.TB, config string, args ...string) *Prometheus {
	t.Helper()
	program, addr, dir := Find(t, "prometheus"), "127.0.0.1:"+Port(t), Dir(t)
	args = append([]string{
		"--web.listen-address=" + addr,
		"--config.file=" + WriteFile(t, dir, "prometheus.yml", config),
		"--storage.tsdb.path=" + filepath.Join(dir, "data"),
	}, args...)
	server := &Prometheus{Process: Start(t, exec.Command(program, args...)), Addr: addr, URL: "http://" + addr}
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 5 * time.Second}
	server.WaitReady(t, func() error {
		response, err := client.Get(server.URL + "/-/ready")
		if err != nil {
			return err
		}
		// Behind a password, this is as much as can be told.
		if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusUnauthorized {
			err = fmt.Errorf("readiness check: %s", response.Status)
		}
		_ = response.Body.Close()
		return err
	})
	return server
}
