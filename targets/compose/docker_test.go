package compose

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

// TestRealEngine runs every case that needs Docker and Compose, on one Engine.
func TestRealEngine(t *testing.T) {
	certificates, address := testserver.NewCertificates(t), "tcp://127.0.0.1:"+testserver.Port(t)
	docker := testserver.StartDocker(t, "-H", address,
		"--tlsverify", "--tlscacert", certificates.CAFile, "--tlscert", certificates.CertFile, "--tlskey", certificates.KeyFile)

	for name, run := range map[string]func(*testing.T, *stack){
		"4 to 30 and back":                testIncident,
		"zero and back":                   testZero,
		"graceful stop":                   testGracefulStop,
		"readiness":                       testReadiness,
		"crash loop":                      testCrashLoop,
		"CPU":                             testCPU,
		"busy probe":                      testBusyProbe,
		"published busy probe over TLS":   testPublishedProbe,
		"networks and names":              testNetworks,
		"shared namespaces":               testSharedNamespaces,
		"anonymous volumes":               testAnonymousVolumes,
		"removed image":                   testRemovedImage,
		"moved tag":                       testMovedTag,
		"secrets":                         testSecrets,
		"refusals":                        testRefusals,
		"failed start":                    testFailedStart,
		"half-made containers":            testHalfMade,
		"one-off and missing containers":  testOneOff,
		"names joined with an underscore": testUnderscores,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t, &stack{docker: docker, remote: Config{Host: address, TLS: certificates.Client()}})
		})
	}
}

// A stack is one case's Compose project.
type stack struct {
	*testserver.ComposeProject
	docker *testserver.Docker
	// remote reaches the Engine over TCP.
	remote Config
}

// baseService is a worker that exits on SIGTERM. Services extend it with `<<: *base`.
const baseService = `
x-base: &base
  image: ` + testserver.BusyboxImage + `
  command: [sh, -c, "trap exit TERM; sleep 600 & wait"]
x-offline: &offline
  <<: *base
  network_mode: none
`

var projects atomic.Int32

// write makes the project, from services indented by two spaces, without starting it.
func (s *stack) write(t testing.TB, services string) {
	t.Helper()
	file := testserver.WriteFile(t, testserver.Dir(t), "compose.yaml", baseService+"services:"+services+"\n")
	s.ComposeProject = s.docker.Project(fmt.Sprintf("p%d", projects.Add(1)), file)
}

// up starts the project and returns the target for its service `worker`.
func (s *stack) up(t testing.TB, services string) *target {
	t.Helper()
	s.write(t, services)
	s.Up(t)
	return open(t, s.config("worker"))
}

func (s *stack) config(service string) Config {
	return Config{Project: s.Name, Service: service, Host: s.docker.Host}
}

func (s *stack) worker(number int) string { return fmt.Sprintf("%s-worker-%d", s.Name, number) }

func (s *stack) workers(numbers ...int) (names []string) {
	for _, number := range numbers {
		names = append(names, s.worker(number))
	}
	return names
}

// inspect returns one line for each container.
func (s *stack) inspect(t testing.TB, format string, names ...string) []string {
	t.Helper()
	return strings.Split(s.docker.Run(t, append([]string{"inspect", "--format", format}, names...)...), "\n")
}

func (s *stack) exec(t testing.TB, name, script string) string {
	t.Helper()
	return s.docker.Run(t, "exec", name, "sh", "-c", script)
}

func waitForCounts(t testing.TB, pool *target, desired, ready int) {
	t.Helper()
	testserver.Eventually(t, func() error {
		if workers := read(t, pool); workers.Desired != desired || workers.Ready != ready {
			return fmt.Errorf("workers are %+v, want %d desired and %d ready", workers, desired, ready)
		}
		return nil
	})
}

// BenchmarkFourToThirty times the incident's scale-up, until every worker is running.
func BenchmarkFourToThirty(b *testing.B) {
	s := &stack{docker: testserver.StartDocker(b)}
	pool := s.up(b, `
  worker: {<<: *base, scale: 4}`)
	for b.Loop() {
		settle(b, pool, 30)
		b.StopTimer()
		settle(b, pool, 4)
		b.StartTimer()
	}
}
