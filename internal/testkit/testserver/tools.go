// Package testserver starts real servers for tests, on loopback, and stops them afterwards.
package testserver

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Find returns the first of the candidates that exists, or skips the test.
// A candidate is an absolute path, a bare name on PATH, or a path below the directory
// where scripts/install-test-servers puts what Debian does not package.
func Find(t testing.TB, candidates ...string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out tests that start servers")
	}
	home, _ := os.UserHomeDir()
	tools := cmp.Or(os.Getenv("QSCALED_TEST_TOOLS"), filepath.Join(home, ".cache", "qscaled-test"))
	for _, candidate := range candidates {
		if filepath.Base(candidate) == candidate {
			if path, err := exec.LookPath(candidate); err == nil {
				return path
			}
			continue
		}
		if !filepath.IsAbs(candidate) {
			candidate = filepath.Join(tools, candidate)
		}
		if _, err := os.Stat(candidate); err == nil {
			return candidate
		}
	}
	Unavailable(t, filepath.Base(candidates[0])+" is not installed: run scripts/install-test-servers")
	return ""
}

// Unavailable skips the test, or fails it where QSCALED_REQUIRE_SERVERS is set.
func Unavailable(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("QSCALED_REQUIRE_SERVERS") != "" {
		t.Fatal(why)
	}
	t.Skip(why)
}
