// Package compat_test checks the promises made to the users of a release: that its
// API can be used from another module, and that what it stored still opens.
package compat_test

import (
	"os"
	"testing"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

func TestMain(m *testing.M) { os.Exit(testserver.Isolated(m)) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}
