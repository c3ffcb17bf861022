package daemon

import (
	"context"
	"slices"

	"github.com/qscaled/qscaled/internal/api"
)

// Events returns the changes of count that the pools remember.
func (d *Daemon) Events(_ context.Context, pool string, span api.Range) (events []api.Event, err error) {
	for _, runner := range d.pools.Load().sorted {
		for _, c := range runner.History().Changes {
			if (pool == "" || pool == runner.Name()) && !c.Time.Before(span.Since) && !c.Time.After(span.Until) {
				events = append(events, api.Event{Time: c.Time, Pool: runner.Name(), Kind: api.EventScaled, Message: c.Reason, From: &c.From, To: &c.To, Outside: c.Outside})
			}
		}
	}
	slices.SortStableFunc(events, func(a, b api.Event) int { return a.Time.Compare(b.Time) })
	return events, nil
}
