package nomad

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/qscaled/qscaled/internal/adapter/nomadconn"
	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/scaler"
)

// jobAPI makes the calls about one job. The types it returns are the parts of
// Nomad's own that are used here, since thousands of pools each keep theirs.
type jobAPI struct {
	client *nomadconn.Client
	job    string
}

func (a jobAPI) path(suffix string) string { return "/v1/job/" + url.PathEscape(a.job) + suffix }

var errNotNomad = errors.New("the reply is not what Nomad would send: check address or NOMAD_ADDR")

// A status is the one reading that every Read takes. While it stays equal, the
// job and its live allocations have not changed.
type status struct {
	group                    string
	desired, placed, running int
	stopped                  bool
	// jobIndex moves with the job; index with the job or any live allocation.
	jobIndex, index uint64
}

func (a jobAPI) status(ctx context.Context, group string) (status, error) {
	var reply struct {
		JobModifyIndex uint64
		JobStopped     bool
		TaskGroups     map[string]struct{ Desired, Placed, Running *int }
	}
	index, err := a.client.Get(ctx, a.path("/scale"), &reply)
	switch {
	case nomadconn.HasStatus(err, http.StatusNotFound):
		return status{}, fmt.Errorf("no job %q in namespace %q: run it, or check job and namespace: %w", a.job, a.client.Namespace(), err)
	case err != nil:
		return status{}, fmt.Errorf("read job %q: %w", a.job, err)
	case len(reply.TaskGroups) == 0:
		return status{}, fmt.Errorf("read job %q: %w", a.job, errNotNomad)
	}

	names := slices.Sorted(maps.Keys(reply.TaskGroups))
	if group == "" && len(names) == 1 {
		group = names[0]
	}
	counts, found := reply.TaskGroups[group]
	switch {
	case group == "":
		return status{}, fmt.Errorf("job %q has several groups: set group to one of %s", a.job, strings.Join(names, ", "))
	case !found:
		return status{}, fmt.Errorf("job %q has no group %q: set group to one of %s", a.job, group, strings.Join(names, ", "))
	case slices.ContainsFunc([]*int{counts.Desired, counts.Placed, counts.Running}, func(n *int) bool { return n == nil || *n < 0 }):
		return status{}, fmt.Errorf("read job %q: %w", a.job, errNotNomad)
	}
	return status{
		group: group, desired: *counts.Desired, placed: *counts.Placed, running: *counts.Running,
		stopped: reply.JobStopped, jobIndex: reply.JobModifyIndex, index: index,
	}, nil
}

// nearestJob returns "" if no name is close, or if the token may not list jobs.
func (a jobAPI) nearestJob(ctx context.Context) string {
	var jobs []struct{ ID, ParentID string }
	if a.client.GetLarge(ctx, "/v1/jobs", &jobs) != nil {
		return ""
	}
	var names []string
	for _, j := range jobs {
		if j.ParentID == "" && j.ID != a.job {
			names = append(names, j.ID)
		}
	}
	return setting.Nearest(a.job, names)
}

type job struct {
	Type                                 string
	Version, CreateIndex, JobModifyIndex uint64
	SubmitTime                           int64
	Periodic, ParameterizedJob           *struct{}
	Dispatched                           bool
	VersionTag                           struct{ Name string }
	TaskGroups                           []taskGroup
}

type taskGroup struct {
	Name    string
	Tasks   []task
	Scaling *struct {
		Min, Max *int
		Enabled  bool
		Policy   map[string]json.RawMessage
	}
	Update *struct {
		MaxParallel                      int
		MinHealthyTime, ProgressDeadline time.Duration
	}
}

type task struct {
	Name        string
	KillTimeout time.Duration
	Resources   struct{ CPU, Cores float64 }
}

// reservedMHz is the CPU reserved for each task. It is nil if that depends on the node.
func (g taskGroup) reservedMHz() map[string]float64 {
	reserved := map[string]float64{}
	for _, task := range g.Tasks {
		if task.Resources.Cores > 0 {
			return nil
		}
		reserved[task.Name] = task.Resources.CPU
	}
	return reserved
}

func (g taskGroup) deploys() bool { return g.Update != nil && g.Update.MaxParallel > 0 }

// identity is the same whichever agent, address or region's name the group is reached by.
// The time, in nanoseconds, tells apart clusters that run the same job file.
func (j job) identity(namespace, id, group string) string {
	if j.SubmitTime == 0 {
		return ""
	}
	return fmt.Sprintf("%q %q %q %d %d", namespace, id, group, j.CreateIndex, j.SubmitTime)
}

// deploys reports whether a change to the job starts a deployment.
func (j job) deploys() bool {
	return j.Type == api.JobTypeService && slices.ContainsFunc(j.TaskGroups, taskGroup.deploys)
}

// group returns the zero value if the job has just lost the group.
func (j job) group(name string) taskGroup {
	for _, group := range j.TaskGroups {
		if group.Name == name {
			return group
		}
	}
	return taskGroup{}
}

func (a jobAPI) describe(ctx context.Context) (job, error) {
	var j job
	if err := a.client.GetLarge(ctx, a.path(""), &j); err != nil {
		return job{}, fmt.Errorf("read job %q: %w", a.job, err)
	}
	switch {
	case len(j.TaskGroups) == 0:
		return job{}, fmt.Errorf("read job %q: %w", a.job, errNotNomad)
	case j.Type == api.JobTypeSystem, j.Type == api.JobTypeSysbatch:
		return job{}, fmt.Errorf("job %q is a %s job, which runs once on each node: make it a service job", a.job, j.Type)
	case j.Periodic != nil, j.ParameterizedJob != nil && !j.Dispatched:
		return job{}, fmt.Errorf("job %q only launches other jobs, so its count starts no workers: make it a service job", a.job)
	}
	return j, nil
}

// scale writes a count. Nomad 1.8.2 and later refuse it if the job is no longer at modifyIndex.
func (a jobAPI) scale(ctx context.Context, group string, count int, reason string, modifyIndex uint64) error {
	request := api.ScalingRequest{
		Count:  new(int64(count)),
		Target: map[string]string{"Job": a.job, "Group": group},
		// Nomad repeats the last 20 messages in every status.
		Message:        fmt.Sprintf("qscaled: %.200s", reason),
		JobModifyIndex: modifyIndex,
	}
	var reply struct{ JobModifyIndex uint64 }
	err := a.client.Put(ctx, a.path("/scale"), request, &reply)
	if refusal, ok := errors.AsType[*nomadconn.Refusal](err); ok {
		switch {
		case strings.Contains(refusal.Message, "active deployment"):
			return fmt.Errorf("%w: job %q has a deployment in progress", scaler.ErrBlocked, a.job)
		case strings.Contains(refusal.Message, api.RegisterEnforceIndexErrPrefix):
			return fmt.Errorf("%w: job %q changed since it was read", scaler.ErrBlocked, a.job)
		}
	}
	if err == nil && reply.JobModifyIndex == 0 {
		err = errNotNomad
	}
	if err != nil {
		return fmt.Errorf("scale job %q to %d: %w", a.job, count, err)
	}
	return nil
}
