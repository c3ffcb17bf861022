// Package compose_test runs the Dockerfile and the Compose example as they are shipped.
// Tests pull no image, so local stand-ins take the names of the base images.
package compose_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

func TestMain(m *testing.M) { os.Exit(testserver.Isolated(m)) }

const (
	repository = "../.."
	image      = "qscaled:local"
)

// standInGo answers `go build` with the binary that the tests have built already, and `go run` with its notices.
const standInGo = `#!/bin/sh
[ "$1" != run ] || { ls "$2/main.go" "$3" && cp /prebuilt-notices "$4"; exit; }
[ "$1" = build ] || exit 0
[ "$CGO_ENABLED" = 0 ] || { echo "scratch needs a static binary"; exit 1; }
until [ "$1" = -o ]; do shift; done
mkdir -p "$(dirname "$2")" && cp /prebuilt "$2"
`

func TestImageAndExample(t *testing.T) {
	docker := testserver.StartDocker(t)
	notices := gatherNotices(t, repository)
	docker.ImportBusybox(t, named(t, repository+"/Dockerfile", `FROM (golang:\S+)`), map[string]string{
		"/bin/go":           testserver.WriteFile(t, t.TempDir(), "go", standInGo),
		"/prebuilt":         testserver.Binary(t),
		"/prebuilt-notices": notices,
		"/usr/share/doc/ca-certificates/copyright": testserver.WriteFile(t, t.TempDir(), "copyright", "the certificates' terms"),
		"/etc/ssl/certs/ca-certificates.crt":       testserver.NewCertificates(t).CAFile,
	})
	docker.Run(t, "build", "--network", "none", "--tag", image, repository)

	t.Run("the build context is enough to compile", func(t *testing.T) {
		docker.Run(t, "build", "--network", "none", "--target", "build", "--tag", "builder", repository)
		source := t.TempDir()
		docker.Run(t, "cp", docker.Run(t, "create", "builder", "true")+":/src/.", source)
		list := exec.Command("go", "list", "-deps", "./cmd/qscaled")
		list.Dir = source
		if text, err := list.CombinedOutput(); err != nil {
			t.Errorf(".dockerignore leaves out a package or an embedded file: %v\n%s", err, text)
		}
		expectSameFile(t, gatherNotices(t, source), notices)
	})
	t.Run("the image carries the notices", func(t *testing.T) {
		shipped := t.TempDir()
		docker.Run(t, "cp", docker.Run(t, "create", image)+":/usr/share/doc/.", shipped)
		expectSameFile(t, shipped+"/qscaled/THIRD_PARTY_NOTICES", notices)
		named(t, shipped+"/ca-certificates/copyright", "(terms)")
	})
	t.Run("the example scales up and down", func(t *testing.T) { testExample(t, docker) })
}

// gatherNotices runs the Dockerfile's step in a copy of the source, and returns the file that it writes.
func gatherNotices(t *testing.T, source string) string {
	file := filepath.Join(t.TempDir(), "notices")
	gather := exec.Command("go", "run", named(t, repository+"/Dockerfile", `go run (\S+)`), testserver.Binary(t), file)
	gather.Dir, gather.Env = source, append(os.Environ(), "CGO_ENABLED=0")
	if text, err := gather.CombinedOutput(); err != nil {
		t.Fatalf("gather the notices: %v\n%s", err, text)
	}
	return file
}

func expectSameFile(t *testing.T, got, want string) {
	t.Helper()
	if text, err := exec.Command("diff", want, got).CombinedOutput(); err != nil {
		t.Errorf("the files differ: %v\n%.2000s", err, text)
	}
}

func testExample(t *testing.T, docker *testserver.Docker) {
	importRedis(t, docker, named(t, "compose.yaml", `image: (redis:\S+)`))
	socket, err := os.Stat(docker.Socket)
	if err != nil {
		t.Fatal(err)
	}
	project := docker.Project("renamed", "compose.yaml")
	project.Env = []string{"DOCKER_SOCKET=" + docker.Socket, fmt.Sprint("DOCKER_GID=", socket.Sys().(*syscall.Stat_t).Gid)}
	if !strings.Contains(project.Run(t, "config"), "source: "+docker.Socket) {
		t.Fatal("the example would mount the socket of an Engine other than the test's")
	}
	project.Up(t, "--no-build")
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(project.Run(t, "logs", "--tail", "20"))
		}
	})
	run := func(command ...string) string { return project.Run(t, append([]string{"exec", "-T"}, command...)...) }

	const jobs = 2000
	push := []string{"queue", "redis-cli", "LPUSH", "jobs"}
	for job := range jobs {
		push = append(push, strconv.Itoa(job))
	}
	run(push...)
	project.WaitForReplicas(t, "worker", 8)

	testserver.Eventually(t, func() error { return serves("http://127.0.0.1:9712/v1/pools", `"jobs"`) })
	daemon := project.Running(t, "qscaled")[0]
	testserver.Eventually(t, func() error {
		if state := docker.Run(t, "inspect", "--format", "{{.Config.User}} {{.State.Health.Status}}", daemon); state != "65532:65532 healthy" {
			return fmt.Errorf("qscaled's user and health are %s", state)
		}
		return nil
	})

	// A pin spares the wait for the down window. It needs the token, so it also shows that the state directory is writable.
	run("qscaled", "qscaled", "pin", "jobs", "1")
	testserver.Eventually(t, func() error {
		if left := project.Containers(t, "worker"); len(left) != 1 {
			return fmt.Errorf("the workers are %v", left)
		}
		return nil
	})
	project.Run(t, "stop", "qscaled", "worker")
	if abandoned := run("queue", "redis-cli", "LLEN", "jobs:processing"); abandoned != "0" {
		t.Errorf("stopped workers abandoned %s jobs", abandoned)
	}
	if status := docker.Run(t, "wait", daemon); status != "0" {
		t.Errorf("qscaled exited with %s", status)
	}
	project.Run(t, "down", "--volumes")
}

// importRedis makes an image of this machine's Redis and the libraries that it loads.
func importRedis(t *testing.T, docker *testserver.Docker, name string) {
	files := map[string]string{}
	for _, program := range []string{testserver.Find(t, "redis-server"), testserver.Find(t, "redis-cli")} {
		files["/bin/"+filepath.Base(program)] = program
		libraries, err := exec.Command("ldd", program).Output()
		if err != nil {
			t.Fatal(err)
		}
		for _, library := range regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1) {
			files[library] = library
		}
	}
	docker.ImportBusybox(t, name, files, `CMD ["redis-server", "--protected-mode", "no"]`)
}

// named returns what pattern captures in a file.
func named(t *testing.T, file, pattern string) string {
	text, err := os.ReadFile(file)
	match := regexp.MustCompile(pattern).FindSubmatch(text)
	if match == nil {
		t.Fatalf("nothing in %s matches %s: %v", file, pattern, err)
	}
	return string(match[1])
}

func serves(url, text string) error {
	response, err := http.Get(url)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if body, _ := io.ReadAll(response.Body); !strings.Contains(string(body), text) {
		return fmt.Errorf("%s gave %s", url, body)
	}
	return nil
}
