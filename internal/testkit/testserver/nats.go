package testserver

import (
	"errors"
	"os/exec"
	"strings"
	"testing"
)

// NATS is a running NATS server with JetStream.
type NATS struct {
	*Process
	Addr string
	URL  string
}

// StartNATS starts NATS with the text of a configuration file, which may be empty.
func StartNATS(t testing.TB, config string) *NATS {
	t.Helper()
	program, port, dir := Find(t, "nats-server", "/usr/sbin/nats-server"), Port(t), Dir(t)
	args := []string{"-a", "127.0.0.1", "-p", port, "-js", "-sd", dir}
	if config != "" {
		args = append(args, "-c", WriteFile(t, dir, "nats.conf", config))
	}
	server := &NATS{Process: Start(t, exec.Command(program, args...)), Addr: "127.0.0.1:" + port}
	server.URL = "nats://" + server.Addr
	server.WaitReady(t, func() error {
		if !strings.Contains(server.Log(), "Server is ready") {
			return errors.New("NATS is not ready")
		}
		return Listening(server.Addr)()
	})
	return server
}
