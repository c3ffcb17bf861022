package daemon

import (
	"context"
	"fmt"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/daemon/lease"
	"github.com/qscaled/qscaled/internal/daemon/pool"
	"github.com/qscaled/qscaled/internal/setting/secret"
	"github.com/qscaled/qscaled/scaler"
)

// SetOverrides changes all of the chosen pools that are within the request's scope, or none, and saves once.
// It returns only once a failover could no longer undo the change.
func (d *Daemon) SetOverrides(ctx context.Context, request api.OverrideRequest) (api.OverridesReply, error) {
	d.overriding.Lock()
	defer d.overriding.Unlock()
	reply, runners, err := d.admit(request)
	if err != nil {
		return api.OverridesReply{}, err
	}
	override := request.Override
	if d.elector != nil {
		defer d.setPending(nil)
		if err := d.storeOverride(ctx, runners, override); err != nil {
			return api.OverridesReply{}, fmt.Errorf("nothing changed, because the override could not be stored with the lease: %w", secret.Scrub(err))
		}
	}
	for _, runner := range runners {
		if override != nil || reply.Ended[runner.Name()] != nil {
			d.record(overrideEvent(runner, override, request.Author))
		}
		runner.SetOverride(override)
	}
	d.disk.saveHandoversSoon()
	// With a lease the change is safe already.
	if err := d.disk.saveNow(ctx); err != nil && d.elector == nil {
		reply.Warning = "the change applies now, but a restart would undo it, because state_dir cannot be written: " + err.Error()
	}
	for i, runner := range runners {
		if override != nil || reply.Ended[runner.Name()] != nil {
			d.logOverride(runner.Name(), override, request.Author)
			first, _ := turn(i, len(runners), runner.Config().Interval)
			runner.Wake(first)
		}
	}
	return reply, nil
}

// admit finds the pools that a request may change. Hold overriding, so that no reload changes their labels.
func (d *Daemon) admit(request api.OverrideRequest) (reply api.OverridesReply, runners []*pool.Runner, err error) {
	chosen, err := api.Choose(d, request.Pools)
	if err == nil {
		reply, err = request.Permit(chosen)
	}
	if err != nil {
		return reply, nil, err
	}
	if d.standingBy() {
		if holder := d.elector.Status().Holder; holder != "" {
			return reply, nil, fmt.Errorf("%w: ask the copy that holds the lease, %s", api.ErrStandby, holder)
		}
		return reply, nil, fmt.Errorf("%w, and no copy is known to hold the lease", api.ErrStandby)
	}
	for _, name := range reply.Pools {
		runner := d.pools.Load().byName[name]
		if err := runner.CheckOverride(request.Override); err != nil {
			return reply, nil, err
		}
		runners = append(runners, runner)
	}
	return reply, runners, nil
}

// storeOverride stores a change with the lease before any poll can see it. A resume always has room.
func (d *Daemon) storeOverride(ctx context.Context, runners []*pool.Runner, override *scaler.Override) error {
	pending, pools := pendingOverrides{}, d.inheritance().Pools
	for _, runner := range runners {
		pending[runner.Name()], pools[runner.Name()] = override, runner.HandoverOf(override)
	}
	if override != nil {
		if err := lease.CheckRoom(pools); err != nil {
			return err
		}
	}
	d.setPending(pending)
	return d.elector.StoreNow(ctx)
}

func (d *Daemon) setPending(pending pendingOverrides) {
	d.adopting.Lock()
	defer d.adopting.Unlock()
	d.pending = pending
}

func (d *Daemon) logOverride(name string, override *scaler.Override, author api.Author) {
	log := d.log.With("pool", name)
	if author.By != "" {
		log = log.With("by", author.By)
	}
	if author.Reason != "" {
		log = log.With("reason", author.Reason)
	}
	if override != nil && !override.Until.IsZero() {
		log = log.With("until", override.Until)
	}
	switch {
	case override == nil:
		log.Info("resumed")
	case override.Pin == nil:
		log.Info("paused")
	default:
		log.Info("pinned", "replicas", *override.Pin)
	}
}
