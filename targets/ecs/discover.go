package ecs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"golang.org/x/time/rate"

	"github.com/qscaled/qscaled/internal/adapter/awsconn"
	"github.com/qscaled/qscaled/internal/adapter/workload"
	"github.com/qscaled/qscaled/internal/setting"
)

const (
	listGap = 20 * time.Second
	// listCallsPerSecond leaves most of the reads' rate to the pools, with which a listing shares it.
	listCallsPerSecond = readsPerSecond / 3
	servicesPerPage    = 100
	// mostPages is twice what AWS's limit of 5,000 services in a cluster needs.
	mostPages = 100
)

// A Lister finds the Workloads that declare a pool.
type Lister = workload.Lister

// A Workload is a set of workers, and the policy declared on it.
type Workload = workload.Workload

// Discover returns the daemon's means of finding services that declare a pool in cfg's cluster, without contacting AWS.
func (c *Connector) Discover(cfg Config) (Lister, error) {
	cfg.Service = "any"
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	service, settings := cfg.resolve(new(setting.Problems))
	l := &lister{
		place:   strings.Replace(cfg.ID(), "service "+service.String(), "cluster "+service.cluster.name, 1),
		cluster: service.cluster, member: target{connector: c}, limiter: rate.NewLimiter(listCallsPerSecond, listCallsPerSecond),
	}
	l.member.join(settings)
	return l, nil
}

// Yield makes this target the one that stands aside if another reaches the same workers.
func (t *target) Yield() { t.claim.Yield() }

type lister struct {
	place   string
	cluster reference
	// member holds the lister's share of the region, and nothing else.
	member  target
	limiter *rate.Limiter
	// declared holds the keys that each service declared last time, by its name.
	declared map[string]map[string]string
}

func (l *lister) String() string { return l.place }

func (l *lister) List(ctx context.Context) ([]workload.Workload, error) {
	names, err := l.serviceNames(ctx)
	if err != nil {
		return nil, err
	}
	listed := len(names)
	// ECS's list is only eventually consistent, so a service has gone only when its own description says so.
	names = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(names, maps.Keys(l.declared)))))
	active := map[string]types.Service{}
	for some := range slices.Chunk(names, maxServicesPerCall) {
		input := &ecs.DescribeServicesInput{Cluster: &l.cluster.given, Services: some, Include: []types.ServiceField{types.ServiceFieldTags}}
		reply, err := listCall(ctx, l, describeServices, (*ecs.Client).DescribeServices, input)
		if awsconn.Denied(err) {
			err = fmt.Errorf("%w; discovery describes every service in the cluster", err)
		}
		if err != nil {
			return nil, err
		}
		if err := checkComplete(reply, len(some)); err != nil {
			return nil, err
		}
		for _, service := range reply.Services {
			if aws.ToString(service.Status) == "ACTIVE" {
				active[aws.ToString(service.ServiceName)] = service
			}
		}
	}
	if listed == 0 && len(active) > 0 {
		return nil, errors.New("ecs:ListServices: the list is empty, but some services still exist")
	}

	var found []workload.Workload
	before := l.declared
	l.declared = map[string]map[string]string{}
	for _, name := range slices.SortedFunc(maps.Keys(active), func(a, b string) int {
		return cmp.Or(aws.ToTime(active[a].CreatedAt).Compare(aws.ToTime(active[b].CreatedAt)), cmp.Compare(a, b))
	}) {
		tags := map[string]string{}
		for _, tag := range active[name].Tags {
			tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
		}
		keys := workload.KeysIn(tags)
		if len(keys) > 0 {
			l.declared[name] = keys
		} else {
			// A reply that leaves the tags out looks the same as their removal, so it takes two in a row to end a pool.
			keys = before[name]
		}
		if len(keys) > 0 {
			// Neither name can hold a dot.
			found = append(found, workload.Workload{Name: l.cluster.name + "." + name, Target: map[string]string{"service": name}, Keys: keys})
		}
	}
	return found, nil
}

// checkComplete fails unless ECS described each service that was asked for, or said that there is none.
func checkComplete(reply *ecs.DescribeServicesOutput, asked int) error {
	for _, failure := range reply.Failures {
		if reason := aws.ToString(failure.Reason); reason != "MISSING" {
			return fmt.Errorf("%s: ECS answered %.100q for %.300s", describeServices, reason, aws.ToString(failure.Arn))
		}
	}
	if len(reply.Services)+len(reply.Failures) < asked {
		return fmt.Errorf("%s: the reply leaves out some of the services; check that endpoint is an ECS server", describeServices)
	}
	return nil
}

func (l *lister) serviceNames(ctx context.Context) (names []string, err error) {
	var next *string
	for range mostPages {
		input := &ecs.ListServicesInput{Cluster: &l.cluster.given, MaxResults: new(int32(servicesPerPage)), NextToken: next}
		page, err := listCall(ctx, l, "ecs:ListServices", (*ecs.Client).ListServices, input)
		if err != nil {
			return nil, err
		}
		for _, arn := range page.ServiceArns {
			names = append(names, path.Base(arn))
		}
		if next = page.NextToken; aws.ToString(next) == "" {
			return names, nil
		}
	}
	return nil, fmt.Errorf("ecs:ListServices: the list has not ended after %d pages; check that endpoint is an ECS server", mostPages)
}

// listCall takes its turn with the pools' reads, since both of a listing's calls draw on the same quota as those.
func listCall[In, Out any](
	ctx context.Context, l *lister, action string, method func(*ecs.Client, context.Context, In, ...func(*ecs.Options)) (Out, error), input In,
) (output Out, err error) {
	if err := l.limiter.Wait(ctx); err != nil {
		return output, err
	}
	ctx, cancel := context.WithTimeout(ctx, workload.CallTimeout)
	defer cancel()
	return paced(ctx, l.member.region.services.pacer, l.member.region.ecs, action, method, input)
}

func (l *lister) Wait(ctx context.Context) { workload.Pause(ctx, listGap) }

func (l *lister) Close() error { return l.member.release() }
