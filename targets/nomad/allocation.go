package nomad

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
)

type allocation struct {
	ID, Name, TaskGroup         string
	JobVersion                  uint64
	DesiredStatus, ClientStatus string
	NextAllocation              string
	TaskStates                  map[string]struct {
		State     string
		StartedAt time.Time
	}
}

// allocations lists those of every group that Nomad has neither told to stop nor replaced.
func (a jobAPI) allocations(ctx context.Context) ([]allocation, error) {
	var all []allocation
	if err := a.client.GetLarge(ctx, a.path("/allocations"), &all); err != nil {
		return nil, fmt.Errorf("list the allocations of job %q: %w", a.job, err)
	}
	return slices.DeleteFunc(all, func(alloc allocation) bool {
		return alloc.DesiredStatus != api.AllocDesiredStatusRun || alloc.NextAllocation != ""
	}), nil
}

func (a allocation) running() bool { return a.ClientStatus == api.AllocClientStatusRunning }

// mayBeWorking includes an allocation whose node is out of touch.
func (a allocation) mayBeWorking() bool {
	return a.running() || a.ClientStatus == api.AllocClientStatusUnknown
}

func (a allocation) ended() bool {
	return !a.mayBeWorking() && a.ClientStatus != api.AllocClientStatusPending
}

// index is the number in a name such as "ingest.worker[3]".
func (a allocation) index() int {
	index, _ := strconv.Atoi(strings.TrimSuffix(a.Name[strings.LastIndex(a.Name, "[")+1:], "]"))
	return index
}

// startedAt is when a task last started, by its node's clock.
func (a allocation) startedAt() (latest time.Time) {
	for _, task := range a.TaskStates {
		if task.StartedAt.After(latest) {
			latest = task.StartedAt
		}
	}
	return latest
}

// runningTasks leaves out those that have ended or wait for the end.
func (a allocation) runningTasks() (names []string) {
	for name, task := range a.TaskStates {
		if task.State == "running" {
			names = append(names, name)
		}
	}
	return names
}

// A placement is what an allocation was given. It lasts as long as the allocation.
type placement struct {
	AllocatedResources struct {
		Tasks map[string]struct {
			CPU struct{ CPUShares float64 }
		}
		Shared struct{ Ports []api.PortMapping }
	}
	NetworkStatus struct{ Address string }
}

func (a jobAPI) placement(ctx context.Context, allocID string) (placement, error) {
	var p placement
	if err := a.client.GetLarge(ctx, "/v1/allocation/"+url.PathEscape(allocID), &p); err != nil {
		return placement{}, fmt.Errorf("read allocation %.8s: %w", allocID, err)
	}
	return p, nil
}

// reservedMHz is the CPU reserved for each task.
func (p placement) reservedMHz() map[string]float64 {
	reserved := map[string]float64{}
	for name, task := range p.AllocatedResources.Tasks {
		reserved[name] = task.CPU.CPUShares
	}
	return reserved
}

// address finds the host:port for a port's label or number, or returns "".
func (p placement) address(port string) string {
	number, err := strconv.Atoi(port)
	isNumber := err == nil && number > 0
	for _, mapping := range p.AllocatedResources.Shared.Ports {
		if mapping.Label == port || isNumber && (mapping.To == number || mapping.Value == number) {
			return net.JoinHostPort(mapping.HostIP, strconv.Itoa(mapping.Value))
		}
	}
	// An unmapped port is the allocation's own only if its address is.
	if isNumber && p.NetworkStatus.Address != "" {
		return net.JoinHostPort(p.NetworkStatus.Address, port)
	}
	return ""
}

// cpuPercent is an allocation's use now, as a share of what the given tasks reserve.
// The agent forwards the call to the allocation's node.
func (a jobAPI) cpuPercent(ctx context.Context, allocID string, tasks []string, reservedMHz map[string]float64) (float64, error) {
	var reply struct {
		Tasks map[string]struct {
			ResourceUsage struct {
				CPUStats *struct{ TotalTicks float64 }
			}
		}
	}
	if _, err := a.client.Get(ctx, "/v1/client/allocation/"+url.PathEscape(allocID)+"/stats", &reply); err != nil {
		return 0, fmt.Errorf("read the CPU use of allocation %.8s: %w", allocID, err)
	}
	var used, reserved float64
	for _, name := range tasks {
		if stats := reply.Tasks[name].ResourceUsage.CPUStats; stats != nil && stats.TotalTicks >= 0 && reservedMHz[name] > 0 {
			used += stats.TotalTicks
			reserved += reservedMHz[name]
		}
	}
	if reserved == 0 {
		return 0, fmt.Errorf("allocation %.8s reports no CPU use", allocID)
	}
	return 100 * used / reserved, nil
}
