package nomadstore

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/qscaled/qscaled/internal/daemon/lease"
	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/leasetest"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

func TestMain(m *testing.M) { os.Exit(testserver.Isolated(m)) }

func TestAgainstNomad(t *testing.T) {
	for _, version := range testserver.NomadVersions {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			agent := testserver.StartNomad(t, testserver.NomadOptions{Version: version, ACL: true})
			token := agent.NewToken(t, `namespace "default" { variables { path "qscaled/*" { capabilities = ["read", "write"] } } }`)
			at := func(t *testing.T, path string) lease.Store {
				return testkit.Open(t, Open, Config{Path: path, Address: agent.URL, Token: token})
			}
			// Variables can be written only once the keyring is ready.
			testserver.Eventually(t, func() error {
				_, _, err := agent.API.Variables().Create(&api.Variable{Path: "qscaled/other", Items: api.VariableItems{"key": "value"}}, nil)
				return err
			})

			leasetest.Run(t, leasetest.Subject{
				Open: func(t *testing.T, name string) lease.Store { return at(t, "/qscaled/"+name) },
				Delete: func(t *testing.T, name string) {
					if _, err := agent.API.Variables().Delete("qscaled/"+name, nil); err != nil {
						t.Fatal(err)
					}
				},
			})
			written := leasetest.Swap(t, at(t, ""), "", "mine")
			leasetest.ExpectRecord(t, at(t, defaultPath), "mine", written)
			for path, want := range map[string]string{"qscaled/other": "something other than a lease", "forbidden": "403"} {
				if _, _, err := at(t, path).Load(t.Context()); !strings.Contains(fmt.Sprint(err), want) {
					t.Errorf("loading %s gave %v, want %q", path, err, want)
				}
			}
		})
	}
}

func TestAnotherServerNeverGrantsTheLease(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusNotFound} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "{}", status) }))
		t.Cleanup(server.Close)
		store := testkit.Open(t, Open, Config{Address: server.URL})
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
