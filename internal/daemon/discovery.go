package daemon

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/workload"
	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon/discover"
	"github.com/qscaled/qscaled/internal/daemon/pool"
)

// discoveryCheck is how often the daemon looks at what depends only on time passing.
const discoveryCheck = 10 * time.Second

// discovery is the daemon's part in finding pools. But for its atomic fields, it is guarded by Daemon.changing.
type discovery struct {
	// watches is by place.
	watches map[string]watch
	// changed has room for one signal that some listing has changed.
	changed chan struct{}
	last    discover.Result
	// complete says that last rests on listings that would show every pool there is.
	complete bool
	places   atomic.Pointer[[]api.Discovery]
	alarm    discoveryAlarm
}

type watch struct {
	*discover.Watcher
	platform config.Adapter
	began    time.Time
}

// startDiscovery begins with no pools, since a start waits for no platform. Hold changing.
func (d *Daemon) startDiscovery() {
	d.discovery.changed, d.discovery.complete = make(chan struct{}, 1), len(d.config.Discover) == 0
	d.discovery.last = discover.Admit(d.config, nil, nil, nil)
	d.reportDiscovery()
	d.watchPlaces(d.config.Discover)
}

// watchPlaces makes the watches match the tables. One whose settings have changed, as when a token is replaced, keeps what it has found.
func (d *Daemon) watchPlaces(tables []config.Discover) {
	old := d.discovery.watches
	d.discovery.watches = map[string]watch{}
	for _, table := range tables {
		w, exists := old[table.Place]
		if !exists || !reflect.DeepEqual(w.platform, table.Platform) {
			var known discover.Listing
			if exists {
				w.Stop()
				known = w.Listing()
			}
			open := func() (workload.Lister, error) { return d.options.Discover(table.Platform) }
			w = watch{discover.Watch(open, known, d.discovery.signal), table.Platform, time.Now()}
		}
		d.discovery.watches[table.Place] = w
		delete(old, table.Place)
	}
	for _, w := range old {
		w.Stop()
	}
}

func (s *discovery) signal() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// listings also reports whether they are complete. An empty one is as doubtful just after a start as it is when it comes suddenly.
func (s *discovery) listings() (byPlace map[string]discover.Listing, complete bool) {
	byPlace, complete = map[string]discover.Listing{}, true
	for place, w := range s.watches {
		listing := w.Listing()
		byPlace[place] = listing
		complete = complete && listing.Listed && (len(listing.Workloads) > 0 || time.Since(w.began) >= discover.EmptyTrustedAfter)
	}
	return byPlace, complete
}

// addDiscovered adds the pools that the listings declare to a new set of c's own. It reuses the running pools that have not changed.
func (d *Daemon) addDiscovered(c *config.Config, set, running *poolSet) {
	listings, complete := d.discovery.listings()
	size := len(c.Pools)
	for _, table := range c.Discover {
		size += min(len(listings[table.Place].Workloads), table.MaxPools)
	}
	d.discovery.complete = complete
	d.discovery.last = discover.Admit(c, listings, d.discovery.last.Pools, func(declared config.Pool) error {
		runner, err := d.reuseOrOpen(declared, running, size)
		if err == nil {
			set.add(runner, declared.Labels)
		}
		return err
	})
	slices.SortFunc(set.sorted, func(a, b *pool.Runner) int { return cmp.Compare(a.Name(), b.Name()) })
}

// followDiscovery applies each change of a listing until ctx ends.
func (d *Daemon) followDiscovery(ctx context.Context) {
	check := time.NewTicker(discoveryCheck)
	defer check.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-d.discovery.changed:
			d.rediscover(true)
		case <-check.C:
			if len(d.Discovery()) > 0 {
				d.rediscover(false)
			}
		}
	}
}

func (d *Daemon) rediscover(listingChanged bool) {
	d.changing.Lock()
	defer d.changing.Unlock()
	if !d.running {
		return
	}
	if _, complete := d.discovery.listings(); listingChanged || complete != d.discovery.complete {
		before, after := d.pools.Load(), newPoolSet()
		for _, inFile := range d.config.Pools {
			after.add(before.byName[inFile.Name], inFile.Labels)
		}
		d.addDiscovered(d.config, after, before)
		d.recordDiscovered(before, after)
		d.changePools(d.config, before, after)
		if !slices.Equal(before.sorted, after.sorted) || len(after.relabelled) > 0 {
			d.notifier.Reroute()
			d.disk.saveEverythingSoon()
			d.storeSoon()
		}
	}
	d.reportDiscovery()
}

// Discovery says how each [[discover]] table stands.
func (d *Daemon) Discovery() []api.Discovery {
	if places := d.discovery.places.Load(); places != nil {
		return *places
	}
	return nil
}
