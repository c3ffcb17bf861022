package testserver

import (
	"os/exec"
	"testing"
)

// Redis is a running Redis server that keeps nothing on disk.
type Redis struct {
	*Process
	Addr string
	URL  string
}

// StartRedis starts Redis with any further redis-server arguments.
func StartRedis(t testing.TB, args ...string) *Redis {
	t.Helper()
	program, port := Find(t, "redis-server"), Port(t)
	args = append([]string{"--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", Dir(t)}, args...)
	server := &Redis{Process: Start(t, exec.Command(program, args...)), Addr: "127.0.0.1:" + port}
	server.URL = "redis://" + server.Addr
	server.WaitReady(t, Listening(server.Addr))
	return server
}
