// Package discovery_test runs the real binary with no pools, beside platforms whose workloads declare them.
package discovery_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

func TestMain(m *testing.M) { os.Exit(testserver.Isolated(m)) }

// A platform deploys workloads as a team would.
type platform struct {
	// table is the keys of a [[discover]] table that reaches it, and prefix and suffix surround a workload's name in its pool's.
	table, prefix, suffix string
	// deploy makes or changes a workload. Each key is written as key=value.
	deploy func(name string, keys ...string)
	remove func(name string)
	count  func(name string) int
}

func (p platform) pool(name string) string { return p.prefix + name + p.suffix }

// config has a queue, mail, whose backlog takes any pool to its max.
func (p platform) config(t testing.TB) string {
	redis := testserver.StartRedis(t)
	if err := redis.Client(t).RPush(t.Context(), "mail", slices.Repeat([]string{"message"}, 100)).Err(); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf(`
connections.cache = {type = "redis", url = %q}
defaults = {backlog_per_worker = 1, max = 2}

[[discover]]
connections = ["cache"]
queues = ["mail", "idle"]
max = 5
%s
`, redis.URL, p.table)
}

// eachKey writes each key and its value in a format.
func eachKey(keys []string, format string) (lines []string) {
	for _, pair := range keys {
		key, value, _ := strings.Cut(pair, "=")
		lines = append(lines, fmt.Sprintf(format, key, value))
	}
	return lines
}

// nomadJob has a count and no allocations, since its datacenter has no node.
func nomadJob(namespace, name, scaling string) string {
	return fmt.Sprintf(`
job %q {
  namespace   = %q
  datacenters = ["nowhere"]
  group "worker" {
    update {
      max_parallel = 0
    }
    scaling {
      %s
    }
    task "worker" {
      driver = "raw_exec"
      config {
        command = "true"
      }
    }
  }
}`, name, namespace, scaling)
}

func runJob(t testing.TB, agent *testserver.Nomad, hcl string) {
	t.Helper()
	job, err := agent.API.Jobs().ParseHCL(hcl, false)
	if err == nil {
		_, _, err = agent.API.Jobs().RegisterOpts(job, &api.RegisterOptions{PreserveCounts: true}, &api.WriteOptions{Namespace: *job.Namespace})
	}
	if err != nil {
		t.Fatal(err)
	}
}

func shippedPolicy(t testing.TB) string {
	rules, err := os.ReadFile("../../deploy/nomad/policy.hcl")
	if err != nil {
		t.Fatal(err)
	}
	return string(rules)
}

func onNomad(t testing.TB, agent *testserver.Nomad) platform {
	return platform{
		table: fmt.Sprintf("type = 'nomad'\naddress = %q\ntoken = %q", agent.URL, agent.NewToken(t, shippedPolicy(t))), prefix: "default.", suffix: ".worker",
		deploy: func(name string, keys ...string) {
			block := strings.Join(eachKey(keys, "%s = %q\n"), "")
			runJob(t, agent, nomadJob("default", name, "enabled = false\nmin = 0\nmax = 5\npolicy {\nqscaled {\n"+block+"}\n}"))
		},
		remove: func(name string) { agent.CLI(t, "job", "stop", "-detach", "-purge", name) },
		count: func(name string) int {
			desired, _ := agent.Count(t, name)
			return desired
		},
	}
}

func onCompose(t testing.TB) platform {
	docker, projects := testserver.StartDocker(t), map[string]*testserver.ComposeProject{}
	return platform{
		table: fmt.Sprintf("type = 'compose'\nhost = %q", docker.Host), suffix: ".worker",
		deploy: func(name string, keys ...string) {
			file := testserver.WriteFile(t, testserver.Dir(t), "compose.yaml", fmt.Sprintf(`
services:
  worker:
    image: %s
    command: [sh, -c, "trap exit TERM; sleep 900 & wait"]
    network_mode: none
    labels: {%s}
`, testserver.BusyboxImage, strings.Join(eachKey(keys, "qscaled.%s: %q"), ", ")))
			projects[name] = docker.Project(name, file)
			projects[name].Up(t)
		},
		remove: func(name string) { projects[name].Run(t, "down", "--timeout", "0") },
		count: func(name string) int {
			return len(strings.Fields(docker.Run(t, "ps", "--quiet", "--filter", "label=com.docker.compose.project="+name)))
		},
	}
}

func onECS(t testing.TB) platform {
	moto, arns := testserver.StartMoto(t), map[string]string{}
	moto.Call(t, "ecs:CreateCluster", `{"clusterName":"prod"}`, nil)
	moto.Call(t, "ecs:RegisterTaskDefinition", `{"family":"worker","containerDefinitions":[{"name":"worker","image":"worker","memory":64}]}`, nil)
	return platform{
		table: fmt.Sprintf("type = 'ecs'\ncluster = 'prod'\ncloudwatch = false\nendpoint = %q", moto.URL), prefix: "prod.",
		deploy: func(name string, keys ...string) {
			if arns[name] == "" {
				var reply struct {
					Service struct{ ServiceArn json.RawMessage }
				}
				moto.Call(t, "ecs:CreateService", fmt.Sprintf(`{"cluster":"prod","serviceName":%q,"taskDefinition":"worker","desiredCount":0}`, name), &reply)
				arns[name] = string(reply.Service.ServiceArn)
			}
			tags := strings.Join(eachKey(keys, `{"key":"qscaled.%s","value":%q}`), ",")
			moto.Call(t, "ecs:TagResource", fmt.Sprintf(`{"resourceArn":%s,"tags":[%s]}`, arns[name], tags), nil)
		},
		count: func(name string) int { return moto.DesiredCount(t, "prod", name) },
	}
}
