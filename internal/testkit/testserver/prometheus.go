package testserver

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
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
	server.WaitReady(t, func() error {
		reply, err := get(server.URL + "/-/ready")
		// Behind a password, this is as much as can be told.
		if strings.HasPrefix(reply, http.StatusText(http.StatusUnauthorized)) {
			return nil
		}
		return err
	})
	return server
}
