package testserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// BusyboxImage is the image that StartDocker provides. It holds busybox and its applets in /bin.
const BusyboxImage = "qscaled-test-busybox"

// Docker is a running Docker Engine with its own data and socket. It can reach no registry.
type Docker struct {
	*Process
	// Host is the Engine's address, as for DOCKER_HOST, and Socket is the path in it.
	Host, Socket string

	dir, cli, compose string
}

// StartDocker starts dockerd with any further arguments. The package's TestMain must be Isolated.
func StartDocker(t testing.TB, args ...string) *Docker {
	t.Helper()
	program := Find(t, "dockerd", "/usr/sbin/dockerd")
	d := &Docker{cli: Find(t, "/usr/bin/docker", "docker"), compose: Find(t, "tools/bin/docker-compose", "docker-compose"), dir: Dir(t)}
	d.Socket = filepath.Join(d.dir, "docker.sock")
	d.Host = "unix://" + d.Socket
	// The Engine leaves this mounted once a container has used the host's network.
	t.Cleanup(func() { _ = syscall.Unmount(filepath.Join(d.dir, "exec", "netns", "default"), 0) })
	d.Process = Start(t, Namespaced(t, program, append([]string{
		"--data-root", filepath.Join(d.dir, "data"), "--exec-root", filepath.Join(d.dir, "exec"), "--pidfile", filepath.Join(d.dir, "pid"),
		"-H", d.Host, "--iptables=false", "--ip6tables=false", "--bridge=none",
	}, args...)...))
	d.WaitReady(t, func() error {
		_, err := printed(d.Command("version"))
		return err
	})
	t.Cleanup(d.empty)
	d.ImportBusybox(t, BusyboxImage, nil)
	return d
}

// empty removes what would outlive the Engine or slow its exit: containers, and the bridges of networks.
// It has a deadline because the Engine can leave a forced removal unanswered for ever.
func (d *Docker) empty() {
	ctx, cancel := context.WithTimeout(context.Background(), 45*time.Second)
	defer cancel()
	docker := func(args ...string) string {
		text, _ := printed(d.aim(exec.CommandContext(ctx, d.cli, args...)))
		return text
	}
	if ids := docker("ps", "--all", "--quiet"); ids != "" {
		docker(append([]string{"rm", "--force"}, strings.Fields(ids)...)...)
	}
	docker("network", "prune", "--force")
}

// Command is the docker command, aimed at this Engine alone.
func (d *Docker) Command(args ...string) *exec.Cmd { return d.aim(exec.Command(d.cli, args...)) }

// Run runs the docker command and returns what it printed.
func (d *Docker) Run(t testing.TB, args ...string) string {
	t.Helper()
	return mustPrint(t, d.Command(args...))
}

func (d *Docker) aim(cmd *exec.Cmd) *exec.Cmd {
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + d.dir, "DOCKER_HOST=" + d.Host, "DOCKER_BUILDKIT=0"}
	return cmd
}

// ImportBinary makes an image that holds only a static program, as its entrypoint.
func (d *Docker) ImportBinary(t testing.TB, image, program string) {
	t.Helper()
	inside := "/" + filepath.Base(program)
	root := Dir(t)
	copyInto(t, root, map[string]string{inside: program})
	d.importTree(t, image, root, fmt.Sprintf("ENTRYPOINT [%q]", inside))
}

// ImportBusybox makes an image of busybox and the given files, each a path in the image mapped to
// one on this machine. The instructions are those of a Dockerfile, such as CMD.
func (d *Docker) ImportBusybox(t testing.TB, image string, files map[string]string, instructions ...string) {
	t.Helper()
	root, busybox := Dir(t), Find(t, "busybox")
	copyInto(t, root, map[string]string{"/bin/busybox": busybox})
	copyInto(t, root, files)
	for applet := range strings.FieldsSeq(mustPrint(t, exec.Command(busybox, "--list"))) {
		if err := os.Symlink("busybox", filepath.Join(root, "bin", applet)); err != nil && !errors.Is(err, os.ErrExist) {
			t.Fatal(err)
		}
	}
	d.importTree(t, image, root, append(instructions, "ENV PATH=/bin")...)
}

func copyInto(t testing.TB, root string, files map[string]string) {
	t.Helper()
	for inside, outside := range files {
		mustPrint(t, exec.Command("install", "-D", outside, filepath.Join(root, inside)))
	}
}

func (d *Docker) importTree(t testing.TB, image, root string, instructions ...string) {
	t.Helper()
	mustPrint(t, exec.Command("install", "-d", "-m", "1777", filepath.Join(root, "tmp")))
	mustPrint(t, exec.Command("chmod", "755", root))
	archive := filepath.Join(Dir(t), "image.tar")
	mustPrint(t, exec.Command("tar", "-C", root, "-cf", archive, "."))
	args := []string{"import"}
	for _, instruction := range instructions {
		args = append(args, "--change", instruction)
	}
	d.Run(t, append(args, archive, image)...)
}

// A ComposeProject is a Compose file on one Engine.
type ComposeProject struct {
	Name, File string
	// Env holds further variables for Compose, as NAME=value.
	Env    []string
	docker *Docker
}

// Project names a Compose file without starting it.
func (d *Docker) Project(name, file string) *ComposeProject {
	return &ComposeProject{Name: name, File: file, docker: d}
}

// ComposeUp writes a Compose file and brings it up. Its containers go when the Engine does.
func (d *Docker) ComposeUp(t testing.TB, name, yaml string) *ComposeProject {
	t.Helper()
	project := d.Project(name, WriteFile(t, Dir(t), "compose.yaml", yaml))
	project.Up(t)
	return project
}

// Up runs `compose up -d` with any further arguments, and pulls nothing.
func (p *ComposeProject) Up(t testing.TB, args ...string) {
	t.Helper()
	p.Run(t, append([]string{"up", "--detach", "--pull", "never"}, args...)...)
}

// Run runs a Compose command and returns what it printed.
func (p *ComposeProject) Run(t testing.TB, args ...string) string {
	t.Helper()
	return mustPrint(t, p.command(args...))
}

func (p *ComposeProject) command(args ...string) *exec.Cmd {
	cmd := p.docker.aim(exec.Command(p.docker.compose, append([]string{"--project-name", p.Name, "--file", p.File}, args...)...))
	cmd.Env = append(cmd.Env, p.Env...)
	return cmd
}

// list runs `ps` until it succeeds. It fails if a container is removed while it is looking.
func (p *ComposeProject) list(t testing.TB, args ...string) (names []string) {
	t.Helper()
	Eventually(t, func() error {
		text, err := printed(p.command(append([]string{"ps", "--format", "{{.Name}}"}, args...)...))
		names = strings.Fields(text)
		return err
	})
	return names
}

// Running returns the names of the containers that Compose sees running for a service. Its length is the replica count.
func (p *ComposeProject) Running(t testing.TB, service string) []string {
	t.Helper()
	return p.list(t, "--status", "running", service)
}

// Containers is Running with those in every other state too.
func (p *ComposeProject) Containers(t testing.TB, service string) []string {
	t.Helper()
	return p.list(t, "--all", service)
}

// WaitForReplicas waits until exactly n of a service's containers are running.
func (p *ComposeProject) WaitForReplicas(t testing.TB, service string, n int) {
	t.Helper()
	Eventually(t, func() error {
		if running := p.Running(t, service); len(running) != n {
			return fmt.Errorf("%d of %s are running, want %d: %v", len(running), service, n, running)
		}
		return nil
	})
}
