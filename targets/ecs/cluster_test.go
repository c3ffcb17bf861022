package ecs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
)

// A fakeCluster is one service with task protection, written from AWS's API reference and developer guide.
// Its clock is the test's, and each of its tasks is a real HTTP server with a loopback address of its own.
type fakeCluster struct {
	t    *testing.T
	port string

	mu      sync.Mutex
	now     time.Time
	desired int
	tasks   []*fakeTask
	calls   map[string]int
	// interrupted names the tasks that were stopped while they had a job.
	interrupted []string

	networkMode string
	rollingOut  bool
	// staleCount, if set, is reported in place of desired.
	staleCount int
	// before may answer a call in the cluster's place, or change the cluster first.
	before func(operation string) (reply string)
	// failures holds, for each operation, the tasks that it fails for and why. With no reason, the task is just left out.
	failures map[string]map[string]string
}

type fakeTask struct {
	id, ip string
	// state is "idle", "busy", "starting", or one in which a task with a job does not say so: "broken" or "hung".
	state          string
	protectedUntil time.Time
	server         *http.Server
}

const taskPrefix = "arn:aws:ecs:us-east-1:123456789012:task/prod/"

func (task *fakeTask) hasJob() bool { return task.state != "idle" && task.state != "starting" }

// newCluster starts tasks named t0, t1 and so on, in the given states.
func newCluster(t *testing.T, states ...string) *fakeCluster {
	c := &fakeCluster{t: t, port: "0", now: time.Unix(1_800_000_000, 0), desired: len(states), calls: map[string]int{}, networkMode: "awsvpc"}
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, state := range states {
		task := &fakeTask{id: "t" + strconv.Itoa(i), ip: fmt.Sprintf("127.0.1.%d", i+1), state: state}
		listener, err := net.Listen("tcp", net.JoinHostPort(task.ip, c.port))
		if err != nil {
			t.Fatal(err)
		}
		_, c.port, _ = net.SplitHostPort(listener.Addr().String())
		task.server = &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			c.mu.Lock()
			state := task.state
			c.mu.Unlock()
			switch state {
			case "hung":
				<-r.Context().Done()
			case "broken", "starting":
				http.Error(w, "idle", http.StatusInternalServerError)
			default:
				_, _ = io.WriteString(w, state)
			}
		})}
		go func() { _ = task.server.Serve(listener) }()
		t.Cleanup(func() { _ = task.server.Close() })
		c.tasks = append(c.tasks, task)
	}
	return c
}

func (c *fakeCluster) clock() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

// with runs code that looks at the cluster or changes it.
func (c *fakeCluster) with(code func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	code()
}

func (c *fakeCluster) isProtected(task *fakeTask) bool { return task.protectedUntil.After(c.now) }

// schedule stops surplus tasks that are not protected. ECS may choose any of those, so this takes the busy ones first.
func (c *fakeCluster) schedule() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, withJob := range []bool{true, false} {
		for _, task := range slices.Clone(c.tasks) {
			if len(c.tasks) > c.desired && task.hasJob() == withJob && !c.isProtected(task) {
				c.tasks = slices.DeleteFunc(c.tasks, func(other *fakeTask) bool { return other == task })
				if withJob {
					c.interrupted = append(c.interrupted, task.id)
				}
			}
		}
	}
}

func (c *fakeCluster) start() Config {
	fake := fakeECS{}
	for operation, answer := range map[string]func(request) string{
		"DescribeServices": c.describeServices, "UpdateService": c.updateService, "ListTasks": c.listTasks, "DescribeTasks": c.describeTasks,
		"GetTaskProtection": c.getProtection, "UpdateTaskProtection": c.updateProtection, "DescribeScalableTargets": always(`{}`),
		"DescribeTaskDefinition": func(request) string {
			return fmt.Sprintf(`{"taskDefinition":{"networkMode":%q,"containerDefinitions":[{}]}}`, c.networkMode)
		},
	} {
		fake[operation] = func(r request) string {
			c.mu.Lock()
			defer c.mu.Unlock()
			if c.calls[operation]++; c.before != nil {
				if reply := c.before(operation); reply != "" {
					return reply
				}
			}
			return answer(r)
		}
	}
	cfg := fake.start(c.t)
	cfg.BusyProbe.Port = c.port
	return cfg
}

func (c *fakeCluster) describeServices(r request) string {
	deployments := `{"status":"PRIMARY"}`
	if c.rollingOut {
		deployments += `,{"status":"ACTIVE"}`
	}
	return services(fmt.Sprintf(`"taskDefinition":"worker:1","desiredCount":%d,"runningCount":%d,"deployments":[%s]`,
		cmp.Or(c.staleCount, c.desired), len(c.tasks), deployments))(r)
}

func (c *fakeCluster) updateService(r request) string {
	c.desired = r.DesiredCount
	return `{"service":{}}`
}

func (c *fakeCluster) listTasks(r request) string {
	var arns []string
	for _, task := range c.tasks {
		arns = append(arns, taskPrefix+task.id)
	}
	return pageOf(arns, r)
}

func (c *fakeCluster) describeTasks(r request) string {
	return c.forEachTask("DescribeTasks", "tasks", 100, r, func(task *fakeTask) (string, string) {
		status, interfaces := "RUNNING", ""
		if task.state == "starting" {
			status = "PENDING"
		}
		if c.networkMode == "awsvpc" {
			interfaces = fmt.Sprintf(`{"privateIpv4Address":%q}`, task.ip)
		}
		return fmt.Sprintf(`"lastStatus":%q,"desiredStatus":"RUNNING","containers":[{"lastStatus":%[1]q,"networkInterfaces":[%s]}]`, status, interfaces), ""
	})
}

func (c *fakeCluster) getProtection(r request) string {
	return c.forEachTask("GetTaskProtection", "protectedTasks", 100, r, c.protectionOf)
}

func (c *fakeCluster) updateProtection(r request) string {
	return c.forEachTask("UpdateTaskProtection", "protectedTasks", 10, r, func(task *fakeTask) (string, string) {
		others := slices.DeleteFunc(slices.Clone(c.tasks), func(other *fakeTask) bool { return other == task || !c.isProtected(other) })
		switch {
		case !r.ProtectionEnabled:
			task.protectedUntil = time.Time{}
		case len(others) >= c.desired:
			return "", "DEPLOYMENT_BLOCKED"
		default:
			task.protectedUntil = c.now.Add(time.Duration(cmp.Or(r.ExpiresInMinutes, 120)) * time.Minute)
		}
		return c.protectionOf(task)
	})
}

func (c *fakeCluster) protectionOf(task *fakeTask) (fields, failure string) {
	if !c.isProtected(task) {
		return `"protectionEnabled":false`, ""
	}
	return fmt.Sprintf(`"protectionEnabled":true,"expirationDate":%.3f`, float64(task.protectedUntil.UnixMilli())/1000), ""
}

// forEachTask answers with status 200, whichever of the tasks the call fails for.
func (c *fakeCluster) forEachTask(operation, list string, most int, r request, answer func(*fakeTask) (fields, failure string)) string {
	if len(r.Tasks) == 0 || len(r.Tasks) > most {
		c.t.Errorf("%s was sent %d tasks", operation, len(r.Tasks))
		return `{"__type":"InvalidParameterException"}`
	}
	reply := map[string][]json.RawMessage{}
	for _, arn := range r.Tasks {
		fields, failure := "", "MISSING"
		if reason, fails := c.failures[operation][arn[len(taskPrefix):]]; fails {
			failure = reason
		} else if i := slices.IndexFunc(c.tasks, func(task *fakeTask) bool { return taskPrefix+task.id == arn }); i >= 0 {
			fields, failure = answer(c.tasks[i])
		}
		if failure != "" {
			reply["failures"] = append(reply["failures"], fmt.Appendf(nil, `{"arn":%q,"reason":%q}`, arn, failure))
		} else if fields != "" {
			reply[list] = append(reply[list], fmt.Appendf(nil, `{"taskArn":%q,%s}`, arn, fields))
		}
	}
	encoded, _ := json.Marshal(reply)
	return string(encoded)
}

// expect compares the count and the tasks, of which the protected ones have a star, as in "2: t0* t1". Interrupted jobs follow.
func (c *fakeCluster) expect(want string) {
	c.t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	got := strconv.Itoa(c.desired) + ":"
	for _, task := range c.tasks {
		if got += " " + task.id; c.isProtected(task) {
			got += "*"
		}
	}
	if c.interrupted != nil {
		got += fmt.Sprint(", interrupted ", c.interrupted)
	}
	if got != want {
		c.t.Fatalf("the service is %q, want %q", got, want)
	}
}
