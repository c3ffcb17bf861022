package e2e_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	dockerclient "github.com/docker/docker/client"
	nomadapi "github.com/hashicorp/nomad/api"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

// workers is a target, whose count the test reads from the server and not from the daemon.
type workers struct {
	end
	count func() int
	// waitRunning waits until that many run. It is nil where only the count is real.
	waitRunning func(n int)
}

// askingNomad keeps the cases, between them, far below Nomad's limit of 100 connections.
var askingNomad sync.Mutex

// nomadCount is a job with a count and no allocations, which costs the machine nothing.
func nomadCount(t *testing.T, nomad *testserver.Nomad, count int) *workers {
	return nomadWorkers(t, nomad, nomad.UnplacedJob(rand.Text(), count))
}

func nomadAllocations(t *testing.T, nomad *testserver.Nomad, count int) *workers {
	job := nomad.SleepingJob(rand.Text(), count)
	w := nomadWorkers(t, nomad, job)
	w.waitRunning = func(n int) { nomad.WaitRunning(t, *job.ID, n) }
	return w
}

func nomadWorkers(t *testing.T, nomad *testserver.Nomad, job *nomadapi.Job) *workers {
	askingNomad.Lock()
	defer askingNomad.Unlock()
	nomad.Register(t, job)
	w := &workers{end: end{addr: nomad.Addr}, count: func() int {
		askingNomad.Lock()
		defer askingNomad.Unlock()
		desired, _ := nomad.Count(t, *job.ID)
		return desired
	}}
	tokenKey := ""
	if nomad.Token != "" {
		w.requireCredential(t, func() string { return replaceNomadToken(t, nomad, w.secrets) })
		tokenKey = fmt.Sprintf(", token_file = %q", w.credential.file)
	}
	w.tableFor = func(addr string) string {
		return fmt.Sprintf(`{type = "nomad", address = "http://%s", job = %q%s}`, addr, *job.ID, tokenKey)
	}
	return w
}

func replaceNomadToken(t *testing.T, nomad *testserver.Nomad, issued []string) string {
	if len(issued) > 0 {
		last, _, err := nomad.API.ACLTokens().Self(&nomadapi.QueryOptions{AuthToken: issued[len(issued)-1]})
		must(t, err)
		_, err = nomad.API.ACLTokens().Delete(last.AccessorID, nil)
		must(t, err)
	}
	return nomad.NewToken(t, `namespace "default" { capabilities = ["read-job", "scale-job", "list-jobs"] }`)
}

func composeService(t *testing.T, docker *testserver.Docker, count int) *workers {
	project := docker.ComposeUp(t, strings.ToLower(rand.Text()), fmt.Sprintf(`
services:
  worker:
    image: %s
    command: [sh, -c, "trap exit TERM; sleep 900 & wait"]
    network_mode: none
    scale: %d
`, testserver.BusyboxImage, count))
	// Compose itself is too costly to ask several times a second.
	engine, err := dockerclient.NewClientWithOpts(dockerclient.WithHost(docker.Host), dockerclient.WithAPIVersionNegotiation())
	must(t, err)
	t.Cleanup(func() { _ = engine.Close() })
	countIn := func(states ...string) int {
		filter := filters.NewArgs(filters.Arg("label", "com.docker.compose.project="+project.Name))
		for _, state := range states {
			filter.Add("status", state)
		}
		containers, err := engine.ContainerList(context.Background(), container.ListOptions{All: true, Filters: filter})
		must(t, err)
		return len(containers)
	}
	return &workers{
		end: end{addr: docker.Socket, tableFor: func(addr string) string {
			scheme := "tcp"
			if addr == docker.Socket {
				scheme = "unix"
			}
			return fmt.Sprintf(`{type = "compose", host = "%s://%s", project = %q, service = "worker"}`, scheme, addr, project.Name)
		}},
		// A container counts from when it is created, as an allocation does from when it is asked for.
		count: func() int { return countIn("created", "running") },
		waitRunning: func(n int) {
			eventually(t, func() error {
				if running := countIn("running"); running != n {
					return fmt.Errorf("%d containers are running, want %d", running, n)
				}
				return nil
			})
			project.WaitForReplicas(t, "worker", n)
		},
	}
}

func ecsService(t *testing.T, moto *testserver.Moto, count int) *workers {
	cluster := rand.Text()
	moto.CreateService(t, cluster, "worker", count)
	return &workers{
		end: end{addr: moto.Addr, secrets: awsSecrets(), tableFor: func(addr string) string {
			return fmt.Sprintf(`{type = "ecs", endpoint = "http://%s", cluster = %q, service = "worker"}`, addr, cluster)
		}},
		count: func() int { return moto.DesiredCount(t, cluster, "worker") },
	}
}

func awsSecrets() []string { return []string{os.Getenv("AWS_SECRET_ACCESS_KEY")} }

// warmUp has moto load each service now, which takes longer than the daemon waits for a call.
func warmUp(t *testing.T, moto *testserver.Moto) {
	for _, action := range []string{"ecs:ListClusters", "sqs:ListQueues", "cloudwatch:ListMetrics"} {
		moto.Call(t, action, "{}", nil)
	}
}
