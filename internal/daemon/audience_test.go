package daemon_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon/notify"
	"github.com/qscaled/qscaled/scaler"
)

// An inbox is a receiver for any number of notifiers, told apart by the first word of their paths.
type inbox struct {
	mu    sync.Mutex
	down  bool
	heard map[string][]string
}

func (in *inbox) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// An open connection would keep virtual time from moving.
	w.Header().Set("Connection", "close")
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.down {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	name, route, _ := strings.Cut(r.URL.Path[1:], "/")
	if strings.HasPrefix(route, "api/") {
		var alerts []struct{ Labels struct{ Pool, Alert string } }
		_ = json.NewDecoder(r.Body).Decode(&alerts)
		for _, alert := range alerts {
			in.heard[name] = append(in.heard[name], alert.Labels.Pool+" "+alert.Labels.Alert)
		}
		return
	}
	var e struct{ Pool, Event, Alert, Status string }
	_ = json.NewDecoder(r.Body).Decode(&e)
	in.heard[name] = append(in.heard[name], strings.Join(strings.Fields(e.Pool+" "+e.Event+" "+e.Alert+" "+e.Status), " "))
}

func (in *inbox) setDown(down bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.down = down
}

// took checks the distinct things that a notifier has sent since it was last checked.
func (in *inbox) took(t *testing.T, name string, want ...string) {
	t.Helper()
	in.mu.Lock()
	defer in.mu.Unlock()
	if got := slices.Compact(slices.Sorted(slices.Values(in.heard[name]))); !slices.Equal(got, want) {
		t.Errorf("%s heard %q, want %q", name, got, want)
	}
	delete(in.heard, name)
}

// teamFile writes an included file, and returns its path.
func teamFile(t *testing.T, dir, team, text string) string {
	t.Helper()
	path := filepath.Join(dir, team+".toml")
	if err := os.WriteFile(path, []byte("# "+team+"\n"+text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// twoTeams has ingest in the file a, and other in the file b.
type twoTeams struct {
	*inbox
	url, dir, a, b, main string
}

func newTwoTeams(t *testing.T) twoTeams {
	teams := twoTeams{inbox: &inbox{heard: map[string][]string{}}, dir: t.TempDir()}
	server := httptest.NewServer(teams.inbox)
	t.Cleanup(server.Close)
	teams.url, teams.a, teams.b = server.URL, teamFile(t, teams.dir, "a", ingestPool), teamFile(t, teams.dir, "b", otherPool)
	teams.main = fmt.Sprintf("include = [%q, %q]\n", teams.a, teams.b)
	return teams
}

func (teams twoTeams) hook(path, file string) config.Notifier {
	return config.Notifier{File: file, Adapter: config.Adapter{Settings: &notify.WebhookConfig{URL: teams.url + path, ScaleEvents: true}}}
}

func TestIncludedNotifiersHearOfTheirOwnPools(t *testing.T) {
	in := newTwoTeams(t)
	dir, a, b, main, hook := in.dir, in.a, in.b, in.main, in.hook
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		manager := config.Notifier{File: b, Adapter: config.Adapter{Settings: &notify.AlertmanagerConfig{URL: in.url + "/manager"}}}
		w.notifiers = []config.Notifier{hook("/main", ""), hook("/a", a), hook("/b", b), manager}
		p := w.start(main)
		reload := func() {
			if err := w.reload(p, main); err != nil {
				t.Fatal(err)
			}
			pass(time.Minute)
		}
		blind := func(s *site, err error) {
			s.set(func(c *conditions) { c.queueErr = err })
			pass(2 * time.Minute)
		}

		ingest.waiting(300)
		pass(10 * time.Second)
		// The pause stays, so that no later change of count is reported.
		p.override(&scaler.Override{})
		ingest.waiting(0)
		blind(ingest, os.ErrClosed)
		blind(w.sites["other"], os.ErrClosed)
		in.took(t, "main", "ingest blind firing", "ingest override", "ingest scaled", "other blind firing")
		in.took(t, "a", "ingest blind firing", "ingest override", "ingest scaled")
		in.took(t, "b", "other blind firing")
		in.took(t, "manager", "other blind")

		// What waited for old addresses goes, after a restart, to the corrected one of the same file.
		in.setDown(true)
		blind(ingest, nil)
		blind(w.sites["other"], nil)
		p.stop()
		in.setDown(false)
		w.notifiers = []config.Notifier{hook("/main", ""), hook("/a/new", a), hook("/b/new", b)}
		p = w.startIn(p.dir, main)
		pass(time.Minute)
		in.took(t, "main", "ingest blind resolved", "other blind resolved")
		in.took(t, "a", "ingest blind resolved")
		in.took(t, "b", "other blind resolved")

		teamFile(t, dir, "a", "oops")
		reload()
		teamFile(t, dir, "a", ingestPool)
		reload()
		in.took(t, "main", "* config firing", "* config resolved")
		in.took(t, "a", "* config firing", "* config resolved")
		in.took(t, "b")

		// While both are blind, one pool moves to the other's file, and that one is removed.
		blind(ingest, os.ErrClosed)
		blind(w.sites["other"], os.ErrClosed)
		teamFile(t, dir, "a", "")
		teamFile(t, dir, "b", ingestPool)
		reload()
		blind(ingest, nil)
		in.took(t, "a", "ingest blind firing", "ingest blind resolved")
		in.took(t, "b", "ingest blind resolved", "other blind firing", "other blind resolved")
		blind(ingest, os.ErrClosed)
		blind(ingest, nil)
		in.took(t, "a")
		in.took(t, "b", "ingest blind firing", "ingest blind resolved")
	})
}

func TestEachTeamHearsThatItsOwnFileIsMended(t *testing.T) {
	in := newTwoTeams(t)
	inWorld(t, func(t *testing.T, w *world, _ *site) {
		w.notifiers = []config.Notifier{in.hook("/a", in.a), in.hook("/b", in.b)}
		p := w.start(in.main)
		save := func(a, b string) {
			teamFile(t, in.dir, "a", a)
			teamFile(t, in.dir, "b", b)
			if err := w.reload(p, in.main); err != nil {
				t.Fatal(err)
			}
			pass(10 * time.Second)
		}
		save("oops", otherPool)
		in.took(t, "a", "* config firing")
		save(ingestPool, "oops")
		in.took(t, "a", "* config resolved")
		in.took(t, "b", "* config firing")

		// A restart mends a file as well as a reload does.
		p.stop()
		teamFile(t, in.dir, "b", otherPool)
		w.notifiers = append(w.notifiers, in.hook("/main", ""))
		w.startIn(p.dir, in.main)
		pass(10 * time.Second)
		in.took(t, "a")
		in.took(t, "b", "* config resolved")
		in.took(t, "main", "* config resolved")
	})
}

func TestAlertsOutlastAFileThatFailsAtAStart(t *testing.T) {
	in := newTwoTeams(t)
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		w.notifiers = []config.Notifier{in.hook("/main", ""), in.hook("/b", in.b)}
		p := w.start(in.main)
		ingest.set(func(c *conditions) { c.queueErr = os.ErrClosed })
		pass(2 * time.Minute)
		p.stop()
		in.took(t, "main", "ingest blind firing")

		teamFile(t, in.dir, "a", "oops")
		p = w.startIn(p.dir, in.main)
		pass(time.Minute)
		in.took(t, "main", "* config firing")

		teamFile(t, in.dir, "a", ingestPool)
		ingest.set(func(c *conditions) { c.queueErr = nil })
		if err := w.reload(p, in.main); err != nil {
			t.Fatal(err)
		}
		pass(2 * time.Minute)
		in.took(t, "main", "* config resolved", "ingest blind resolved")
		in.took(t, "b")
	})
}
