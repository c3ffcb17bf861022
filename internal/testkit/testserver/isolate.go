package testserver

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const namespaceVariable = "QSCALED_TEST_NETNS"

// Isolated is the TestMain of a package that starts Nomad or dockerd, or uses an AWS client.
// It replaces any real credentials and addresses in the environment and, as root, runs the
// tests again in a network namespace that has only loopback.
func Isolated(m *testing.M) int {
	flag.Parse()
	sealEnvironment()
	defer func() { _ = os.RemoveAll(built.dir) }()
	if os.Getenv(namespaceVariable) != "" || os.Geteuid() != 0 || testing.Short() {
		return m.Run()
	}
	name := fmt.Sprintf("qscaled-test-%d", os.Getpid())
	if exec.Command("ip", "netns", "add", name).Run() != nil {
		return m.Run()
	}
	defer func() { _ = exec.Command("ip", "netns", "delete", name).Run() }()
	if exec.Command("ip", "-n", name, "link", "set", "lo", "up").Run() != nil {
		return m.Run()
	}

	tests := enter(name, os.Args[0], os.Args[1:]...)
	tests.Env = append(os.Environ(), namespaceVariable+"="+name)
	tests.Stdout, tests.Stderr = os.Stdout, os.Stderr
	err := tests.Run()
	if err == nil {
		return 0
	}
	if _, ran := errors.AsType[*exec.ExitError](err); !ran {
		fmt.Fprintln(os.Stderr, "enter the network namespace:", err)
	}
	return 1
}

// Namespaced returns a command that runs in Isolated's namespace, or skips the test if there is none.
func Namespaced(t testing.TB, program string, args ...string) *exec.Cmd {
	t.Helper()
	name := os.Getenv(namespaceVariable)
	if name == "" {
		Unavailable(t, program+" is started only in a network namespace: run the tests as root, with iproute2 installed")
	}
	return enter(name, program, args...)
}

func enter(namespace, program string, args ...string) *exec.Cmd {
	return exec.Command("nsenter", append([]string{"--net=/run/netns/" + namespace, program}, args...)...)
}

func sealEnvironment() {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		for _, prefix := range []string{"AWS_", "ECS_", "NOMAD_", "DOCKER_", "CONSUL_", "VAULT_"} {
			if strings.HasPrefix(name, prefix) {
				_ = os.Unsetenv(name)
			}
		}
	}
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED":   "true",
		"AWS_ACCESS_KEY_ID":           "test-key-id",
		"AWS_SECRET_ACCESS_KEY":       "test-secret-key",
		"AWS_REGION":                  "us-east-1",
		"AWS_CONFIG_FILE":             os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		// A test that forgets its endpoint meets a closed port, not a real service.
		"AWS_ENDPOINT_URL": "http://127.0.0.1:1",
		"NOMAD_ADDR":       "http://127.0.0.1:1",
		"DOCKER_HOST":      "tcp://127.0.0.1:1",
	} {
		_ = os.Setenv(name, value)
	}
}
