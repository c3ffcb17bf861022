package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"sync"

	"github.com/qscaled/qscaled/internal/adapter/workload"
	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/api/view"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon/discover"
	"github.com/qscaled/qscaled/internal/prose"
)

func (r *registry) addLister(name string, open func(config.Settings) (workload.Lister, error)) {
	r.listers[name] = open
	r.catalog.Places[name] = func(settings config.Settings) (string, error) {
		lister, err := open(settings)
		if err != nil {
			return "", err
		}
		defer lister.Close()
		return lister.String(), nil
	}
}

func (r *registry) openLister(platform config.Adapter) (workload.Lister, error) {
	return r.listers[platform.Type](platform.Settings)
}

var (
	sqsAccountURL = regexp.MustCompile(`^(https?://[^/]+/\d{12})(/[^/]*)?$`)
	sqsQueueName  = regexp.MustCompile(`^[\w-]+(\.fifo)?$`)
)

// sqsQueueURL puts a declared queue in the account of the connection's URL, so that a workload never chooses a server.
func sqsQueueURL(configured, queue string) (string, error) {
	account := sqsAccountURL.FindStringSubmatch(configured)
	switch {
	case account == nil:
		return "", errors.New("needs a connection whose url ends in the account, such as https://sqs.eu-west-1.amazonaws.com/123456789012")
	case !sqsQueueName.MatchString(queue):
		return "", errors.New("must be the name of an SQS queue, which has only letters, digits, - and _, and may end in .fifo")
	}
	return account[1] + "/" + queue, nil
}

// checkDiscovery adds the discovered pools to c, and reports on the rest. Given a pool's name, it does no more than it takes to find that pool.
func checkDiscovery(ctx context.Context, out io.Writer, c *config.Config, names []string) (found discover.Result, err error) {
	isNamed := func(pool config.Pool) bool { return slices.Contains(names, pool.Name) }
	if !slices.ContainsFunc(c.Pools, isNamed) {
		found = addDiscovered(ctx, c)
	}
	if slices.ContainsFunc(c.Pools, isNamed) {
		return found, nil
	}
	for _, name := range names {
		if refusal, isRefused := api.FindRefusal(found.Places, name); isRefused {
			return found, usageError{fmt.Errorf("the declaration of %s is refused: %s", name, view.Clean(refusal.Reason))}
		}
	}
	return found, reportDiscovered(out, found)
}

// addDiscovered lists each place once, and adds to c the pools that a daemon started now would run.
func addDiscovered(ctx context.Context, c *config.Config) discover.Result {
	var (
		listing  sync.WaitGroup
		mu       sync.Mutex
		listings = map[string]discover.Listing{}
	)
	for _, table := range c.Discover {
		listing.Go(func() {
			found := discover.List(ctx, func() (workload.Lister, error) { return adapters.openLister(table.Platform) })
			mu.Lock()
			defer mu.Unlock()
			listings[table.Place] = found
		})
	}
	listing.Wait()
	result := discover.Admit(c, listings, nil, func(pool config.Pool) error {
		opened, err := adapters.openPool(pool)
		_ = opened.Close()
		return err
	})
	for _, name := range slices.Sorted(maps.Keys(result.Pools)) {
		c.Pools = append(c.Pools, result.Pools[name].Pool)
	}
	return result
}

// reportDiscovered prints what is wrong with each place and each declaration. Its error says how much that is.
func reportDiscovered(out io.Writer, found discover.Result) (err error) {
	refused := 0
	for _, place := range found.Places {
		if refused += len(place.Refused); place.Error != "" {
			err = errors.Join(err, fmt.Errorf("cannot list %s; the cause is above", place.Place))
		} else if place.Pools > 0 {
			fmt.Fprintf(out, "Discovered %s in %s.\n", prose.Plural(place.Pools, "pool"), place.Place)
		}
	}
	fmt.Fprint(out, view.Terminal{}.Notices(view.DiscoveryNotices(found.Places, refused)))
	if refused > 0 {
		err = errors.Join(err, usageError{fmt.Errorf("%s cannot be used; the reasons are above", prose.Plural(refused, "declaration"))})
	}
	return err
}
