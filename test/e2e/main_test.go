// Package e2e_test runs the real binary against real servers.
//
// A test starts its servers before it calls Parallel. Later, one of the cases' many
// listeners could take a server's port between its being chosen and its being bound.
package e2e_test

import (
	"flag"
	"os"
	"testing"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

func TestMain(m *testing.M) {
	// The cases mostly wait, so far more of them can run at once than there are cores.
	if err := flag.Set("test.parallel", "64"); err != nil {
		panic(err)
	}
	os.Exit(testserver.Isolated(m))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
