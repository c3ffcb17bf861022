package nomad

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/qscaled/qscaled/internal/adapter/nomadconn"
)

type jobKey struct{ namespace, id string }

// A mark changes whenever a job does, and whenever one of its allocations is placed, starts, fails or ends.
// The zero value is a job that is not listed.
type mark struct {
	jobIndex, summaryIndex uint64
	// submitted tells jobs apart if the cluster is replaced, and its indexes begin again.
	submitted int64
}

// A listing is Nomad's list of jobs. It is never changed once made.
type listing struct {
	marks map[jobKey]mark
	index uint64
	// at is when it is known to have been true.
	at time.Time
}

// A listQuery waits for a listing that is newer than index.
type listQuery struct {
	namespace string
	limit     int
	index     uint64
	wait      time.Duration
}

// A jobLister holds a connection for as long as use runs.
type jobLister interface {
	withLine(use func(list listFunc) error) error
	Close() error
}

type listFunc func(context.Context, listQuery) (listing, error)

type agentLister struct{ *nomadconn.Client }

func (a agentLister) withLine(use func(listFunc) error) error {
	line, err := a.Reserve()
	if err != nil {
		return err
	}
	defer line.Close()
	return use(func(ctx context.Context, q listQuery) (listing, error) { return listJobs(ctx, line, q) })
}

type jobStub struct {
	ID, Namespace string
	ModifyIndex   uint64
	SubmitTime    int64
	JobSummary    struct{ ModifyIndex uint64 }
}

func listJobs(ctx context.Context, line *nomadconn.Line, q listQuery) (listing, error) {
	marks := map[jobKey]mark{}
	query := nomadconn.Query{Path: fmt.Sprint("/v1/jobs?per_page=", q.limit), Namespace: q.namespace, Index: q.index, Wait: q.wait}
	index, err := nomadconn.AwaitEach(ctx, line, query, func(job jobStub) {
		// Without its summary, a job could lose its allocations unseen.
		if job.JobSummary.ModifyIndex > 0 {
			marks[jobKey{job.Namespace, job.ID}] = mark{job.ModifyIndex, job.JobSummary.ModifyIndex, job.SubmitTime}
		}
	})
	if err != nil {
		return listing{}, fmt.Errorf("list jobs: %w", err)
	}
	return listing{marks: marks, index: index}, nil
}

// namespaceOf returns the one namespace that the jobs share, or else the wildcard, which lists all that the token may see.
func namespaceOf(jobs map[jobKey]int) (namespace string) {
	for job := range jobs {
		if namespace != "" && namespace != job.namespace {
			return api.AllNamespacesNamespace
		}
		namespace = job.namespace
	}
	return namespace
}
