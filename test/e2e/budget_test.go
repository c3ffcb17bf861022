package e2e_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	nomadapi "github.com/hashicorp/nomad/api"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

// highestTotal replays Nomad's own record of every change to jobs that began at 0, in the order in which Nomad made them.
func highestTotal(t *testing.T, nomad *testserver.Nomad, jobs []string) (highest int64) {
	var events []nomadapi.ScalingEvent
	for _, job := range jobs {
		status, _, err := nomad.API.Jobs().ScaleStatus(job, nil)
		must(t, err)
		own := status.TaskGroups[testserver.NomadGroup].Events
		if len(own) == 0 || own[len(own)-1].PreviousCount != 0 {
			t.Fatalf("Nomad does not have all the changes of %s: %+v", job, own)
		}
		events = append(events, own...)
	}
	slices.SortFunc(events, func(a, b nomadapi.ScalingEvent) int { return cmp.Compare(a.CreateIndex, b.CreateIndex) })
	var total int64
	for _, event := range events {
		total += *event.Count - event.PreviousCount
		highest = max(highest, total)
	}
	return highest
}

func TestFortyPoolsStayWithinABudgetOnNomad(t *testing.T) {
	nomad, redis := testserver.StartNomad(t, testserver.NomadOptions{}), testserver.StartRedis(t)
	t.Parallel()
	usual, urgent := redisList(t, redis), redisList(t, redis)
	usual.add(1000)
	config := "budgets.database.max = 100\n[defaults]\nmin = 0\nmax = 20\nbacklog_per_worker = 10\nbudgets.database = 1\n"
	var jobs []string
	for i := range 40 {
		job, source, priority := fmt.Sprint("job", i), usual, 0
		if i == 0 {
			source, priority = urgent, 10
		}
		nomad.Register(t, nomad.UnplacedJob(job, 0))
		config += fmt.Sprintf("[pools.%s]\nsource = %s\ntarget = {type = 'nomad', address = 'http://%s', job = %[1]q}\npriority = %[4]d\n", job, source.table(), nomad.Addr, priority)
		jobs = append(jobs, job)
	}

	settles := func(first int) {
		t.Helper()
		eventually(t, func() error {
			counts, total := make([]int, len(jobs)), 0
			for i, job := range jobs {
				counts[i], _ = nomad.Count(t, job)
				total += counts[i]
			}
			if total != 100 || counts[0] != first || slices.Min(counts[1:]) != 2 || slices.Max(counts[1:]) != 3 {
				return fmt.Errorf("%d workers: %v", total, counts)
			}
			return nil
		})
	}
	d := start(t, config)
	settles(0)

	d.Kill()
	d.Start(t)
	d.WaitPolled(t)
	urgent.add(1000)
	began := time.Now()
	eventually(t, func() error {
		if count, _ := nomad.Count(t, jobs[0]); count != 20 {
			return fmt.Errorf("the pool that goes first has %d workers", count)
		}
		return nil
	})
	t.Logf("the pool that goes first had its workers after %s, at an interval of 2s", time.Since(began).Round(time.Millisecond))
	settles(20)

	if highest := highestTotal(t, nomad, jobs); highest != 100 {
		t.Errorf("the highest total was %d", highest)
	}
	shown := strings.Join(strings.Fields(command(t, d, "explain", "job7")), " ")
	for _, want := range []string{"held by a budget", "100 of 100 units in use", "job0 20 20 workers at 1 each, priority 10"} {
		if !strings.Contains(shown, want) {
			t.Errorf("explain does not say %q: %s", want, shown)
		}
	}
}
