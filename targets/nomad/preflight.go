package nomad

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/nomadconn"
	"github.com/qscaled/qscaled/internal/adapter/preflight"
)

// grantsScaling matches every way for a policy to allow scaling, in any namespace.
// So a match proves nothing, but no match in any policy proves that the token cannot scale.
var grantsScaling = regexp.MustCompile(`(?i)(scale|submit)-job|policy\W+(write|scale)`)

var _ preflight.Target = (*target)(nil)

// Preflight leaves out a deployment in progress, which ends by itself.
func (t *target) Preflight(ctx context.Context, _ int) preflight.Result {
	if t.status.stopped {
		return preflight.Result{Obstacle: t.stoppedReason()}
	}
	return t.api.permission(ctx)
}

// permission goes by the token and its policies, which a token may always read.
func (a jobAPI) permission(ctx context.Context) preflight.Result {
	var token struct {
		AccessorID, Type string
		Policies         []string
		Roles            []struct{ ID string }
	}
	_, err := a.client.Get(ctx, "/v1/acl/token/self", &token)
	refusal, refused := errors.AsType[*nomadconn.Refusal](err)
	aclsOff := token.AccessorID == "acls-disabled" || refused && strings.Contains(refusal.Message, "ACL support disabled")
	if aclsOff || token.Type == "management" {
		return preflight.Result{Permitted: true}
	}

	policies := token.Policies
	for _, link := range token.Roles {
		var role struct{ Policies []struct{ Name string } }
		if _, err := a.client.Get(ctx, "/v1/acl/role/"+url.PathEscape(link.ID), &role); err != nil {
			return preflight.Result{}
		}
		for _, policy := range role.Policies {
			policies = append(policies, policy.Name)
		}
	}
	// A workload identity's policies are not listed here.
	if len(policies) == 0 {
		return preflight.Result{}
	}
	for _, name := range policies {
		var policy struct{ Rules string }
		if _, err := a.client.Get(ctx, "/v1/acl/policy/"+url.PathEscape(name), &policy); err != nil || grantsScaling.MatchString(policy.Rules) {
			return preflight.Result{}
		}
	}
	return preflight.Result{Obstacle: fmt.Sprintf("the token may read job %q but not scale it: add the scale-job capability for namespace %q to its policy (%s)",
		a.job, a.client.Namespace(), strings.Join(policies, " or "))}
}
