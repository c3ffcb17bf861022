package testserver

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/hashicorp/nomad/api"
)

// A NomadVersion is one of the builds that scripts/install-test-servers installs.
type NomadVersion string

// The last open-source Nomad, and a current one.
const (
	NomadOldest  NomadVersion = "nomad"
	NomadCurrent NomadVersion = "nomad-current"
)

// NomadVersions lists every build, for tests that must pass on all.
var NomadVersions = []NomadVersion{NomadOldest, NomadCurrent}

// NomadMHz is the CPU that the agent's one node offers.
const NomadMHz = 100_000

// NomadOptions choose an agent. The zero value is NomadOldest without ACLs.
type NomadOptions struct {
	Version NomadVersion
	ACL     bool
}

// Nomad is a running development agent: one server and one node, with the raw_exec driver.
// Do not Kill it while allocations run, since it is what stops them when the test ends.
type Nomad struct {
	*Process
	Addr string
	URL  string
	// Token is the management token, or empty without ACLs.
	Token string
	// API and CLI act with that token.
	API     *api.Client
	program string
}

// The fingerprinters that are denied would call cloud metadata addresses.
const nomadConfig = `
disable_update_check = true
bind_addr = "127.0.0.1"
ports {
  http = %s
  rpc  = %s
  serf = %s
}
consul {
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
client {
  network_interface = "lo"
  cpu_total_compute = %d
  options = {
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.allowlist"     = "raw_exec"
  }
}
plugin "raw_exec" {
  config {
    enabled = true
  }
}
`

// StartNomad starts an agent and waits for its node. The package's TestMain must be Isolated.
func StartNomad(t testing.TB, options NomadOptions) *Nomad {
	t.Helper()
	program := Find(t, filepath.Join(string(cmp.Or(options.Version, NomadOldest)), "bin", "nomad"))
	dir, port := Dir(t), Port(t)
	config := WriteFile(t, dir, "nomad.hcl", fmt.Sprintf(nomadConfig, port, Port(t), Port(t), NomadMHz))
	args := []string{"agent", "-dev", "-config", config, "-data-dir", filepath.Join(dir, "d"), "-log-level", "warn"}
	if options.ACL {
		args = append(args, "-acl-enabled")
	}
	n := &Nomad{Process: Start(t, Namespaced(t, program, args...)), Addr: "127.0.0.1:" + port, program: program}
	n.URL = "http://" + n.Addr

	var err error
	if n.API, err = api.NewClient(&api.Config{Address: n.URL}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(n.API.Close)
	if options.ACL {
		n.WaitReady(t, n.bootstrap)
	}
	n.WaitReady(t, n.nodeReady)
	t.Cleanup(func() { n.stopAllocations(t) })
	return n
}

func (n *Nomad) bootstrap() error {
	token, _, err := n.API.ACLTokens().Bootstrap(nil)
	if err == nil {
		n.Token = token.SecretID
		n.API.SetSecretID(n.Token)
	}
	return err
}

func (n *Nomad) nodeReady() error {
	nodes, _, err := n.API.Nodes().List(nil)
	if err == nil && (len(nodes) == 0 || nodes[0].Status != api.NodeStatusReady) {
		return errors.New("the node is not ready")
	}
	return err
}

// stopAllocations is needed because tasks outlive an agent that is killed for being slow to exit.
func (n *Nomad) stopAllocations(t testing.TB) {
	select {
	case <-n.exited:
		return
	default:
	}
	n.Signal(syscall.SIGCONT)
	stopped := map[[2]string]bool{}
	Eventually(t, func() error {
		live, _, err := n.API.Allocations().List(&api.QueryOptions{
			Namespace: api.AllNamespacesNamespace,
			Filter:    `ClientStatus == "running" or ClientStatus == "pending"`,
		})
		if err != nil || len(live) == 0 {
			return err
		}
		for _, alloc := range live {
			if job := [2]string{alloc.Namespace, alloc.JobID}; !stopped[job] {
				_, _, err := n.API.Jobs().Deregister(alloc.JobID, false, &api.WriteOptions{Namespace: alloc.Namespace})
				stopped[job] = err == nil
			}
		}
		return fmt.Errorf("%d allocations have not stopped", len(live))
	})
}

// CLI runs the nomad command against the agent and returns what it printed.
func (n *Nomad) CLI(t testing.TB, args ...string) string {
	t.Helper()
	cmd := Namespaced(t, n.program, args...)
	cmd.Env = append(os.Environ(), "NOMAD_ADDR="+n.URL, "NOMAD_TOKEN="+n.Token)
	return mustPrint(t, cmd)
}

// NewToken returns a token with the given ACL rules and no others.
func (n *Nomad) NewToken(t testing.TB, rules string) string {
	t.Helper()
	policy := &api.ACLPolicy{Name: rand.Text(), Rules: rules}
	if _, err := n.API.ACLPolicies().Upsert(policy, nil); err != nil {
		t.Fatal(err)
	}
	token, _, err := n.API.ACLTokens().Create(&api.ACLToken{Type: "client", Policies: []string{policy.Name}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return token.SecretID
}

// NomadGroup is the name of the one group, and its one task, in the jobs made here.
const NomadGroup = "worker"

// SleepingJob is a job whose workers do nothing. It starts no deployments, so a scale is never blocked.
// Change it as needed, then Register it.
func (n *Nomad) SleepingJob(id string, count int) *api.Job {
	task := api.NewTask(NomadGroup, "raw_exec").
		// Unlike sleep, this ends by itself should the agent die.
		SetConfig("command", "tail").SetConfig("args", []string{"--pid", strconv.Itoa(n.PID()), "-f", os.DevNull}).
		Require(&api.Resources{CPU: new(100), MemoryMB: new(32)}).
		SetLogConfig(&api.LogConfig{Disabled: new(true), MaxFiles: new(1), MaxFileSizeMB: new(1)})
	group := api.NewTaskGroup(NomadGroup, count).AddTask(task).RequireDisk(&api.EphemeralDisk{SizeMB: new(10)})
	group.Update = &api.UpdateStrategy{MaxParallel: new(0)}
	return api.NewServiceJob(id, id, api.GlobalRegion, api.JobDefaultPriority).AddDatacenter("dc1").AddTaskGroup(group)
}

// UnplacedJob is a SleepingJob in a datacenter with no node: it has a count, and never an allocation.
func (n *Nomad) UnplacedJob(id string, count int) *api.Job {
	job := n.SleepingJob(id, count)
	job.Datacenters = []string{"nowhere"}
	return job
}

// Register runs a job, or updates it, without waiting for its allocations.
func (n *Nomad) Register(t testing.TB, job *api.Job) {
	t.Helper()
	if _, _, err := n.API.Jobs().Register(job, nil); err != nil {
		t.Fatal(err)
	}
}

// Count returns how many workers a job in the default namespace has been asked for, and how many are running.
func (n *Nomad) Count(t testing.TB, job string) (desired, running int) {
	t.Helper()
	status, _, err := n.API.Jobs().ScaleStatus(job, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, group := range status.TaskGroups {
		desired += group.Desired
		running += group.Running
	}
	return desired, running
}

// WaitRunning waits until a job has been asked for count workers and runs just that many.
func (n *Nomad) WaitRunning(t testing.TB, job string, count int) {
	t.Helper()
	Eventually(t, func() error {
		if desired, running := n.Count(t, job); desired != count || running != count {
			return fmt.Errorf("job %s has %d desired and %d running, want %d", job, desired, running, count)
		}
		return nil
	})
}
