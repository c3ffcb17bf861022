package nomad

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"
	"golang.org/x/sync/errgroup"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/adapter/nomadconn"
	"github.com/qscaled/qscaled/internal/adapter/workload"
)

const (
	policiesPath = "/v1/scaling/policies"
	// policyWait bounds how long a lost token or a dead agent can go unnoticed.
	policyWait = 20 * time.Second
	// policyPollGap is the time between lists when no blocking query can be had.
	policyPollGap  = 2 * time.Second
	policiesAtOnce = 4
)

// A Lister finds the Workloads that declare a pool.
type Lister = workload.Lister

// A Workload is a set of workers, and the policy declared on it.
type Workload = workload.Workload

// Discover returns the daemon's means of finding task groups that declare a pool, without contacting Nomad.
// It looks in cfg's namespace, which may be "*" for all.
func (c *Connector) Discover(cfg Config) (Lister, error) {
	l := &lister{blocking: &c.blocking, settings: cfg.connection(), everywhere: cfg.Namespace == api.AllNamespacesNamespace}
	if cfg.Job = "any"; l.everywhere {
		cfg.Namespace = api.DefaultNamespace
	}
	err := cfg.Validate()
	if err == nil {
		l.client, err = c.agents.Open(cfg.connection())
	}
	if err != nil {
		return nil, err
	}
	if l.everywhere {
		l.client = l.client.In(api.AllNamespacesNamespace)
	}
	return l, nil
}

// Yield makes this target the one that stands aside if another reaches the same workers.
func (t *target) Yield() { t.claim.Yield() }

type lister struct {
	client     *nomadconn.Client
	settings   nomadconn.Settings
	everywhere bool
	blocking   *sync.Map

	// known is by ID. A policy is read again only when its index moves.
	known  map[string]knownPolicy
	index  uint64
	failed bool
}

type policyStub struct {
	ID, Type                 string
	Target                   struct{ Namespace, Job, Group string }
	CreateIndex, ModifyIndex uint64
}

type knownPolicy struct {
	policyStub
	// declared is nil for a policy that has no qscaled block.
	declared *workload.Workload
	// unread says that the last attempt to read the policy failed.
	unread bool
}

func (l *lister) String() string { return l.placeOf(l.settings.Namespace) }

func (l *lister) placeOf(namespace string) string {
	settings := l.settings
	settings.Namespace = namespace
	return "nomad " + settings.Scope()
}

func (l *lister) List(ctx context.Context) (found []workload.Workload, err error) {
	policies, err := l.policies(ctx)
	if l.failed = err != nil; l.failed {
		return nil, err
	}
	slices.SortFunc(policies, func(a, b knownPolicy) int {
		return cmp.Or(cmp.Compare(a.CreateIndex, b.CreateIndex), cmp.Compare(a.ID, b.ID))
	})
	l.known = map[string]knownPolicy{}
	for _, policy := range policies {
		if l.known[policy.ID] = policy; policy.declared != nil {
			found = append(found, *policy.declared)
		}
	}
	return found, nil
}

func (l *lister) policies(ctx context.Context) ([]knownPolicy, error) {
	stubs, err := listPolicies(ctx, l.client)
	if err == nil && len(stubs) == 0 && l.everywhere {
		err = l.checkRights(ctx)
	}
	if err != nil {
		return nil, err
	}
	// Nomad silently leaves out what the token may not see, so a policy has gone only when Nomad says so of its ID.
	unlisted := maps.Clone(l.known)
	maps.DeleteFunc(unlisted, func(_ string, policy knownPolicy) bool { return policy.declared == nil })
	listed := len(stubs)
	for _, stub := range stubs {
		delete(unlisted, stub.ID)
	}
	for _, policy := range unlisted {
		stubs = append(stubs, policy.policyStub)
	}

	policies := make([]knownPolicy, len(stubs))
	reading, ctx := errgroup.WithContext(ctx)
	reading.SetLimit(policiesAtOnce)
	for i, stub := range stubs {
		if known := l.known[stub.ID]; i < listed && known.policyStub == stub && !known.unread {
			policies[i] = known
			continue
		}
		reading.Go(func() (err error) {
			policies[i], err = l.read(ctx, stub, i < listed)
			return err
		})
	}
	if err := reading.Wait(); err != nil {
		return nil, err
	}
	policies = slices.DeleteFunc(policies, func(policy knownPolicy) bool { return policy.ID == "" })
	if listed == 0 && len(policies) > 0 {
		return nil, errors.New("the list of scaling policies is empty, but some still exist: check the token's policy, and any proxy in front of Nomad")
	}
	return policies, nil
}

func listPolicies(ctx context.Context, client *nomadconn.Client) (stubs []policyStub, err error) {
	ctx, cancel := context.WithTimeout(ctx, workload.CallTimeout)
	defer cancel()
	if err := client.GetLarge(ctx, policiesPath, &stubs); err != nil {
		return nil, fmt.Errorf("list scaling policies: %w", err)
	}
	if slices.ContainsFunc(stubs, func(stub policyStub) bool { return stub.ID == "" }) {
		return nil, fmt.Errorf("list scaling policies: %w", errNotNomad)
	}
	return slices.DeleteFunc(stubs, func(stub policyStub) bool { return stub.Type != api.ScalingPolicyTypeHorizontal }), nil
}

// checkRights tells an empty list of every namespace from one that the token may see nothing of. Only a list of one namespace is refused.
func (l *lister) checkRights(ctx context.Context) error {
	var namespaces []struct{ Name string }
	asking, cancel := context.WithTimeout(ctx, workload.CallTimeout)
	defer cancel()
	if _, err := l.client.Get(asking, "/v1/namespaces", &namespaces); err != nil {
		return fmt.Errorf("list namespaces: %w", err)
	}
	for _, namespace := range namespaces {
		if _, err := listPolicies(ctx, l.client.In(namespace.Name)); !nomadconn.HasStatus(err, http.StatusForbidden) {
			return err
		}
	}
	return errors.New("the token may list scaling policies in no namespace: give it the policy in docs/targets/nomad.md")
}

// read returns the zero value for a policy that has gone. It fails only if Nomad does not answer: any other failure is that workload's alone.
func (l *lister) read(ctx context.Context, stub policyStub, listed bool) (knownPolicy, error) {
	ctx, cancel := context.WithTimeout(ctx, workload.CallTimeout)
	defer cancel()
	var policy scalingPolicy
	_, err := l.client.In(stub.Target.Namespace).Get(ctx, "/v1/scaling/policy/"+url.PathEscape(stub.ID), &policy)
	_, refused := errors.AsType[*nomadconn.Refusal](err)
	w := stub.workload()
	w.Place = l.placeOf(stub.Target.Namespace)
	switch {
	case nomadconn.HasStatus(err, http.StatusNotFound):
		return knownPolicy{}, nil
	case refused || errors.Is(err, connect.ErrReplyTooLarge):
		w.Mistake = "its scaling policy cannot be read: " + err.Error()
	case err != nil:
		return knownPolicy{}, fmt.Errorf("read the scaling policy of job %q: %w", stub.Target.Job, err)
	case !listed:
		w.Mistake = "Nomad no longer lists its scaling policy: give the token list-scaling-policies in namespace " + stub.Target.Namespace
	case policy.declareIn(&w):
		return knownPolicy{policyStub: stub, declared: &w}, nil
	default:
		return knownPolicy{policyStub: stub}, nil
	}
	return knownPolicy{policyStub: stub, declared: &w, unread: true}, nil
}

// groupEscaper keeps names distinct. A namespace has no dot, so a name's first and last dots then show where its job's ID lies.
var groupEscaper = strings.NewReplacer("~", "~~", ".", "~-")

func (s policyStub) workload() workload.Workload {
	return workload.Workload{
		Name:   s.Target.Namespace + "." + s.Target.Job + "." + groupEscaper.Replace(s.Target.Group),
		Target: map[string]string{"namespace": s.Target.Namespace, "job": s.Target.Job, "group": s.Target.Group},
	}
}

// Wait blocks on the list of policies, whose index moves only when a policy changes. Where it cannot, it polls.
func (l *lister) Wait(ctx context.Context) {
	began := time.Now()
	if l.failed || !l.awaitChange(ctx) {
		workload.Pause(ctx, policyPollGap-time.Since(began))
	}
}

func (l *lister) awaitChange(ctx context.Context) (changed bool) {
	// An agent has few connections for blocking queries, and the pools' own watch saves far more with one.
	if _, taken := l.blocking.LoadOrStore(l.settings.Address, true); taken {
		return false
	}
	defer l.blocking.Delete(l.settings.Address)
	line, err := l.client.Reserve()
	if err != nil {
		return false
	}
	defer line.Close()
	ctx, cancel := context.WithTimeout(ctx, policyWait+workload.CallTimeout)
	defer cancel()
	// The next List reads the policies, so it also reports whatever has gone wrong here.
	index, err := line.Await(ctx, nomadconn.Query{Path: policiesPath, Namespace: l.client.Namespace(), Index: l.index, Wait: policyWait}, new([]struct{}))
	changed, l.index = err == nil && index != l.index, index
	return changed
}

func (l *lister) Close() error { return l.client.Close() }
