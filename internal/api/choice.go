package api

import (
	"fmt"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/setting/label"
	"github.com/qscaled/qscaled/scaler"
)

// A Choice is the pool that has this Name or, with no name, those that Selector matches. The zero Choice is every pool.
type Choice struct {
	Name     string
	Selector label.Selector
}

// Choose returns the pools of a Choice, sorted by name. If a name or a selector chooses none, the error wraps ErrNoPool.
func Choose(b Backend, choice Choice) ([]*Pool, error) {
	if choice.Name != "" {
		pool, err := b.Pool(choice.Name)
		if err != nil {
			return nil, err
		}
		return []*Pool{pool}, nil
	}
	chosen, err := label.Select(b.Pools(), choice.Selector, func(p *Pool) label.Set { return p.Labels })
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoPool, err)
	}
	return chosen, nil
}

// An OverrideRequest pauses or pins pools or, with no Override, resumes them.
type OverrideRequest struct {
	Pools    Choice
	Override *scaler.Override
	Author
	// Scope is the match of the token that was sent. Pools outside it are left as they are.
	Scope label.Selector
}

// An OverridesReply confirms a change of any number of pools.
type OverridesReply struct {
	// Pools names those that now have Override.
	Pools    []string         `json:"pools"`
	Override *scaler.Override `json:"override"`
	// Ended holds, by pool, each pause or pin that this change ended or replaced.
	Ended map[string]*scaler.Override `json:"ended,omitempty"`
	// Refused names the chosen pools that were left as they are, and Error says why.
	Refused []string `json:"refused,omitempty"`
	Error   string   `json:"error,omitempty"`
	// Warning says that the change could not be saved.
	Warning string `json:"warning,omitempty"`
}

// Permit starts the reply to a request. It sorts the chosen pools into those within the scope and the rest, and fails if none is within it.
func (r OverrideRequest) Permit(chosen []*Pool) (OverridesReply, error) {
	reply := OverridesReply{Pools: []string{}, Override: r.Override, Ended: map[string]*scaler.Override{}}
	for _, pool := range chosen {
		if !r.Scope.Matches(pool.Labels) {
			reply.Refused = append(reply.Refused, pool.Pool)
			continue
		}
		if reply.Pools = append(reply.Pools, pool.Pool); pool.Override != nil {
			reply.Ended[pool.Pool] = pool.Override
		}
	}
	if len(reply.Refused) == 0 {
		return reply, nil
	}
	err := fmt.Errorf("the token %s is for pools with %s only, so it %w %s", r.By, r.Scope, ErrForbidden, prose.Names(reply.Refused))
	if len(reply.Pools) == 0 {
		return OverridesReply{}, err
	}
	reply.Error = err.Error()
	return reply, nil
}
