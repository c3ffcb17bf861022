package nomad_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
	"github.com/qscaled/qscaled/targets/nomad"
)

func TestMain(m *testing.M) { os.Exit(testserver.Isolated(m)) }

func TestTheShippedJobScalesTheShippedWorkers(t *testing.T) {
	binary := testserver.Binary(t)
	for _, version := range testserver.NomadVersions {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			agent := testserver.StartNomad(t, testserver.NomadOptions{Version: version, ACL: true})
			server := testserver.StartRedis(t)
			queue := redis.NewClient(&redis.Options{Addr: server.Addr})
			defer queue.Close()

			agent.CLI(t, "acl", "policy", "apply", "-namespace", "default", "-job", "qscaled", "qscaled", "policy.hcl")
			agent.CLI(t, "job", "run", "-detach", "-preserve-counts", "-var", "driver=raw_exec",
				"-var", "command=tail", "-var", fmt.Sprintf(`args=["--pid", "%d", "-f", "/dev/null"]`, agent.PID()), "worker.nomad.hcl")
			agent.CLI(t, "job", "run", "-detach", "-var", "driver=raw_exec", "-var", "binary="+binary, "-var", "redis_url="+server.URL,
				"-var", "min=1", "-var", "max=3", "-var", "scale_down_window=1s", "qscaled.nomad.hcl")
			defer showLogsOnFailure(t, agent)
			agent.WaitRunning(t, "qscaled", 2)
			agent.WaitRunning(t, "worker", 1)
			wantNoAdvice(t, agent)

			if err := queue.RPush(t.Context(), "documents", slices.Repeat([]string{"message"}, 50_000)).Err(); err != nil {
				t.Fatal(err)
			}
			agent.WaitRunning(t, "worker", 3)
			if _, _, err := agent.API.Variables().Read("qscaled/lease", nil); err != nil {
				t.Errorf("read the lease: %v", err)
			}
			if err := queue.Del(t.Context(), "documents").Err(); err != nil {
				t.Fatal(err)
			}
			agent.WaitRunning(t, "worker", 1)
			wantHealthy(t, agent)
		})
	}
}

func wantNoAdvice(t *testing.T, agent *testserver.Nomad) {
	t.Helper()
	cfg := nomad.Config{Job: "worker", Address: agent.URL, Token: agent.Token}
	cfg.BusyProbe.Port = "status"
	target, err := new(nomad.Connector).Open(cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer target.Close()
	if _, err := target.Read(t.Context()); err != nil {
		t.Fatal(err)
	}
	if advice := target.(scaler.Advisor).Advise(t.Context()); len(advice) > 0 {
		t.Errorf("the shipped worker job draws warnings: %q", advice)
	}
}

// wantHealthy shows that the standby passes the job's health check too.
func wantHealthy(t *testing.T, agent *testserver.Nomad) {
	t.Helper()
	testserver.Eventually(t, func() error {
		deployment, _, err := agent.API.Jobs().LatestDeployment("qscaled", nil)
		if err == nil && (deployment == nil || deployment.Status != "successful") {
			return fmt.Errorf("qscaled's deployment is %+v", deployment)
		}
		return err
	})
}

func showLogsOnFailure(t *testing.T, agent *testserver.Nomad) {
	if !t.Failed() {
		return
	}
	copies, _, _ := agent.API.Jobs().Allocations("qscaled", false, nil)
	for _, alloc := range copies {
		t.Log(agent.CLI(t, "alloc", "status", alloc.ID))
		t.Log(agent.CLI(t, "alloc", "logs", "-stderr", alloc.ID))
	}
}
