package daemon

import (
	"slices"
	"sync"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon/notify"
	"github.com/qscaled/qscaled/internal/store/state"
)

// An audience decides what the notifiers of included files are told. It is safe for concurrent use.
type audience struct {
	mu    sync.Mutex
	pools map[string]*config.Pool
	// followers lists the files that have a stake in a firing alert, whichever pools they hold now.
	followers map[alertID][]string
}

type alertID struct {
	pool string
	name api.AlertName
}

func (a *audience) setPools(pools []config.Pool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pools = make(map[string]*config.Pool, len(pools))
	for i := range pools {
		a.pools[pools[i].Name] = &pools[i]
	}
}

// follow makes sure that a file's notifiers get an alert's resolve.
func (a *audience) follow(id alertID, file string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.followers == nil {
		a.followers = map[alertID][]string{}
	}
	if !slices.Contains(a.followers[id], file) {
		a.followers[id] = append(a.followers[id], file)
	}
}

func (a *audience) following(id alertID) []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.followers[id])
}

func (a *audience) unfollow(id alertID, file string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.followers[id] = slices.DeleteFunc(a.followers[id], func(other string) bool { return other == file })
}

func (a *audience) resolved(id alertID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.followers, id)
}

// hears also takes scale and override events, which name no alert.
func (a *audience) hears(n config.Notifier, t state.Transition) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	followers, pool := a.followers[alertID{t.Pool, t.Name}], a.pools[t.Pool]
	isResolve := t.Name != "" && !t.Firing
	switch {
	case t.Pool == notify.AllPools:
		return slices.Contains(followers, n.File)
	case pool != nil && n.Reaches(*pool):
		return true
	case pool == nil && followers == nil:
		// The pool went while this copy was not scaling, so its file is unknown. A needless resolve is better than a missing one.
		return isResolve
	}
	return isResolve && slices.Contains(followers, n.File)
}
