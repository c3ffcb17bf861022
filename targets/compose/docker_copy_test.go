package compose

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

func testNetworks(t *testing.T, s *stack) {
	pool := s.up(t, `
  worker:
    <<: *base
    environment: {GREETING: hello}
    networks: {front: {aliases: [converter]}, back: {}}
networks: {front: {}, back: {}}`)
	settle(t, pool, 2)

	id := s.inspect(t, "{{.Id}}", s.worker(2))[0][:shortIDLength]
	wantSet(t, strings.Fields(s.exec(t, s.worker(2), "hostname; echo $GREETING")), id, "hello")
	aliases := func(network string) []string {
		format := fmt.Sprintf(`{{range (index .NetworkSettings.Networks "%s_%s").Aliases}}{{.}} {{end}}`, s.Name, network)
		return slices.DeleteFunc(strings.Fields(s.inspect(t, format, s.worker(2))[0]), func(alias string) bool { return alias == id })
	}
	wantSet(t, aliases("front"), s.worker(2), "worker", "converter")
	wantSet(t, aliases("back"), s.worker(2), "worker")

	format := fmt.Sprintf(`{{(index .NetworkSettings.Networks "%s_front").IPAddress}}`, s.Name)
	wantText(t, s.exec(t, s.worker(1), "nslookup -type=a converter. 127.0.0.11"), s.inspect(t, format, s.workers(1, 2)...)...)
}

func testSharedNamespaces(t *testing.T, s *stack) {
	s.up(t, `
  named: {<<: *offline, hostname: fixed}
  host: {<<: *base, network_mode: host, uts: host}
  joined: {<<: *base, network_mode: "service:named"}`)
	for _, service := range []string{"named", "host", "joined"} {
		settle(t, open(t, s.config(service)), 2)
	}
	wantSet(t, s.inspect(t, "{{.Config.Hostname}}", s.Name+"-named-2", s.Name+"-joined-2"), "fixed", "fixed")
}

func testAnonymousVolumes(t *testing.T, s *stack) {
	pool := s.up(t, `
  worker: {<<: *offline, volumes: [/scratch, "shared:/shared"]}
volumes: {shared: {}}`)
	s.Up(t, "--force-recreate")
	settle(t, pool, 2)
	s.exec(t, s.worker(1), "touch /scratch/private /shared/common")
	wantSet(t, strings.Fields(s.exec(t, s.worker(2), "find /scratch /shared -type f")), "/shared/common")

	volume := s.inspect(t, `{{range .Mounts}}{{if eq .Destination "/scratch"}}{{.Name}}{{end}}{{end}}`, s.worker(2))[0]
	settle(t, pool, 1)
	if left := strings.Fields(s.docker.Run(t, "volume", "ls", "-q")); volume == "" || slices.Contains(left, volume) || !slices.Contains(left, s.Name+"_shared") {
		t.Errorf("after removing the worker with volume %q, the volumes are %v", volume, left)
	}
}

func testMovedTag(t *testing.T, s *stack) {
	s.docker.Run(t, "tag", testserver.BusyboxImage, "moving")
	pool := s.up(t, `
  worker: {<<: *offline, image: moving}`)
	settle(t, pool, 2)
	wantSet(t, s.inspect(t, "{{.Config.Image}}", s.worker(2)), "moving")

	s.docker.ImportBinary(t, "moving", testserver.Find(t, "busybox"))
	settle(t, pool, 3)
	wantSet(t, s.inspect(t, "{{.Image}}", s.worker(3)), s.inspect(t, "{{.Image}}", s.worker(1))...)
}

func testRemovedImage(t *testing.T, s *stack) {
	s.docker.ImportBusybox(t, "rebuilt", nil, "ENV BUILD=1")
	pool := s.up(t, `
  worker: {<<: *offline, image: rebuilt}`)
	// Without the containerd image store, an image can be removed only once its containers have stopped.
	settle(t, pool, 0)
	s.docker.Run(t, "rmi", "--force", s.inspect(t, "{{.Image}}", s.worker(1))[0])
	wantText(t, pool.Preflight(t.Context(), 2).Obstacle, "its image rebuilt has been removed")

	s.docker.ImportBusybox(t, "rebuilt", nil, "ENV BUILD=2")
	settle(t, pool, 3)
	wantText(t, strings.Join(pool.Advise(t.Context()), "\n"), "new containers run whatever rebuilt is now")
}

func testSecrets(t *testing.T, s *stack) {
	s.write(t, `
  worker:
    <<: *offline
    secrets: [mounted, {source: copied, uid: "7", gid: "8", mode: 0440}]
secrets:
  mounted: {file: `+testserver.WriteFile(t, testserver.Dir(t), "secret", "from-file\n")+`}
  copied: {environment: COPIED}`)
	s.Env = []string{"COPIED=from-environment\n"}
	s.Up(t)
	settle(t, open(t, s.config("worker")), 2)
	wantSet(t, strings.Fields(s.exec(t, s.worker(2), "cat /run/secrets/*; stat -c %u:%g:%a /run/secrets/copied")), "from-file", "from-environment", "7:8:440")
}

func testRefusals(t *testing.T, s *stack) {
	s.up(t, `
  name: {<<: *offline, container_name: only-one}
  port: {<<: *base, ports: ["127.0.0.1:20080:80"]}
  ip: {<<: *base, networks: {fixed: {ipv4_address: 10.99.0.5}}}
networks:
  fixed: {ipam: {config: [{subnet: 10.99.0.0/24}]}}`)
	for service, reason := range map[string]string{"name": "container_name", "port": "fixed host port 20080", "ip": "static IP"} {
		pool := open(t, s.config(service))
		wantCounts(t, pool, 1, 1)
		wantText(t, strings.Join(pool.Advise(t.Context()), "\n"), reason)
		wantText(t, pool.Preflight(t.Context(), 2).Obstacle, reason)
		wantError(t, pool.Scale(t.Context(), 2, ""), "cannot have more than one", reason)
		if containers := s.Containers(t, service); len(containers) != 1 {
			t.Errorf("a refusal left %v", containers)
		}
	}

	single := open(t, s.config("name"))
	settle(t, single, 0)
	settle(t, single, 1)
	settle(t, single, 0)
	wantError(t, single.Scale(t.Context(), 5, ""), "container_name")
	wantSet(t, s.Running(t, "name"), "only-one")
}

func testUnderscores(t *testing.T, s *stack) {
	s.write(t, `
  worker: {<<: *offline}`)
	s.Env = []string{"COMPOSE_COMPATIBILITY=true"}
	s.Up(t)
	settle(t, open(t, s.config("worker")), 2)
	wantSet(t, s.Running(t, "worker"), s.Name+"_worker_1", s.Name+"_worker_2")
}
