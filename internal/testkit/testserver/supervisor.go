package testserver

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Supervisor is a running supervisord.
type Supervisor struct {
	*Process
	// URL is that of its socket.
	URL    string
	config string
}

const supervisorConfig = `[supervisord]
nodaemon=true
logfile=%(here)s/log
pidfile=%(here)s/pid
childlogdir=%(here)s
[unix_http_server]
file=%(here)s/socket
[supervisorctl]
serverurl=unix://%(here)s/socket
[rpcinterface:supervisor]
supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface
`

// StartSupervisor starts supervisord with more sections of configuration, such as its programs.
func StartSupervisor(t testing.TB, sections string) *Supervisor {
	t.Helper()
	program, dir := Find(t, "supervisord"), Dir(t)
	s := &Supervisor{URL: "unix://" + filepath.Join(dir, "socket"), config: WriteFile(t, dir, "supervisord.conf", supervisorConfig+sections)}
	s.Process = Start(t, exec.Command(program, "--configuration", s.config))
	s.WaitReady(t, func() error {
		_, err := printed(s.control("pid"))
		return err
	})
	return s
}

func (s *Supervisor) control(args ...string) *exec.Cmd {
	return exec.Command("supervisorctl", append([]string{"--configuration", s.config}, args...)...)
}

// Count is how many processes of a program supervisorctl shows in a state, such as RUNNING.
func (s *Supervisor) Count(program, state string) int {
	// Its exit status is not 0 unless every process is running.
	status, _ := s.control("status", program+":*").Output()
	return strings.Count(string(status), " "+state+" ")
}
