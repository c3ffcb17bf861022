package nomadstore

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/qscaled/qscaled/internal/daemon/lease"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

func TestMain(m *testing.M) { os.Exit(testserver.Isolated(m)) }

func open(t *testing.T, cfg Config) lease.Store {
	t.Helper()
	store, err := Open(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func TestAgainstNomad(t *testing.T) {
	for _, version := range testserver.NomadVersions {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			agent := testserver.StartNomad(t, testserver.NomadOptions{Version: version, ACL: true})
			token := agent.NewToken(t, `namespace "default" { variables { path "qscaled/*" { capabilities = ["read", "write"] } } }`)
			at := func(t *testing.T, path string) lease.Store {
				return open(t, Config{Path: path, Address: agent.URL, Token: token})
			}
			// Variables can be written only once the keyring is ready.
			testserver.Eventually(t, func() error {
				_, _, err := agent.API.Variables().Create(&api.Variable{Path: "qscaled/other", Items: api.VariableItems{"key": "value"}}, nil)
				return err
			})

			t.Run("records", func(t *testing.T) { testRecords(t, at(t, "")) })
			t.Run("rivals", func(t *testing.T) { testRivals(t, func() lease.Store { return at(t, "/qscaled/rivals") }) })
			t.Run("deleted", func(t *testing.T) {
				store := at(t, "qscaled/deleted")
				version, err := store.Swap(t.Context(), "", "mine")
				if err != nil {
					t.Fatal(err)
				}
				if _, err := agent.API.Variables().Delete("qscaled/deleted", nil); err != nil {
					t.Fatal(err)
				}
				if _, err := store.Swap(t.Context(), version, "still mine"); !errors.Is(err, lease.ErrConflict) {
					t.Errorf("got %v, want a conflict", err)
				}
			})
			for path, want := range map[string]string{"qscaled/other": "something other than a lease", "forbidden": "403"} {
				if _, _, err := at(t, path).Load(t.Context()); !strings.Contains(fmt.Sprint(err), want) {
					t.Errorf("loading %s gave %v, want %q", path, err, want)
				}
			}
		})
	}
}

func testRecords(t *testing.T, store lease.Store) {
	record, version, err := store.Load(t.Context())
	if record != "" || version != "" || err != nil {
		t.Fatalf("before any write: %q, %q, %v", record, version, err)
	}
	used := map[string]bool{"": true}
	for _, next := range []string{`{"holder":"é<"}`, "same", "same", "", strings.Repeat(`"`, lease.MaxRecordBytes)} {
		stale := version
		if version, err = store.Swap(t.Context(), stale, next); err != nil || used[version] {
			t.Fatalf("writing %.20q gave version %q, %v", next, version, err)
		}
		used[version] = true
		if _, err := store.Swap(t.Context(), stale, next); !errors.Is(err, lease.ErrConflict) {
			t.Errorf("a stale write of %.20q gave %v", next, err)
		}
		if record, loaded, err := store.Load(t.Context()); record != next || loaded != version || err != nil {
			t.Errorf("loaded %.20q at %q (%v), want %.20q at %q", record, loaded, err, next, version)
		}
	}
}

func testRivals(t *testing.T, newStore func() lease.Store) {
	for range 2 { // to create, then to replace
		_, version, err := newStore().Load(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		var winners atomic.Int64
		var rivals sync.WaitGroup
		for i := range 8 {
			store := newStore()
			rivals.Go(func() {
				if _, err := store.Swap(t.Context(), version, fmt.Sprint(i)); err == nil {
					winners.Add(1)
				} else if !errors.Is(err, lease.ErrConflict) {
					t.Error(err)
				}
			})
		}
		if rivals.Wait(); winners.Load() != 1 {
			t.Errorf("%d rivals won", winners.Load())
		}
	}
}

func TestAnotherServerNeverGrantsTheLease(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusNotFound} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "{}", status) }))
		t.Cleanup(server.Close)
		store := open(t, Config{Address: server.URL})
		if _, _, err := store.Load(t.Context()); err == nil {
			t.Errorf("loaded an empty %d", status)
		}
		if _, err := store.Swap(t.Context(), "", "mine"); err == nil {
			t.Errorf("took an empty %d for a write", status)
		}
	}
}

func TestValidatePath(t *testing.T) {
	for path, valid := range map[string]bool{
		"": true, "a/b-c_d~": true, "/a/": true, "nomad/jobs/qscaled/lease": true,
		"/": false, "a b": false, "a?cas=1": false, "a//b": false, "lease.json": false, "nomad/lease": false, strings.Repeat("a", 129): false,
	} {
		if err := (Config{Path: path}).Validate(); (err == nil) != valid {
			t.Errorf("path %q gave %v", path, err)
		}
	}
}
