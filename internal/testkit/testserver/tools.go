// Package testserver starts real servers for tests, on loopback, and stops them afterwards.
package testserver

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// ToolsDir is where scripts/install-test-servers puts what Debian does not package.
func ToolsDir() string {
	if dir := os.Getenv("QSCALED_TEST_TOOLS"); dir != "" {
		return dir
	}
	home, _ := os.UserHomeDir()
	return filepath.Join(home, ".cache", "qscaled-test")
}

// Find returns the first of the candidates that exists, or skips the test.
// A candidate is an absolute path, a path below ToolsDir, or a bare name on PATH.
func Find(t testing.TB, candidates ...string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out tests that start servers")
	}
	for _, candidate := range candidates {
		if filepath.Base(candidate) == candidate {
			if path, err := exec.LookPath(candidate); err == nil {
				return path
			}
			continue
		}
		if !filepath.IsAbs(candidate) {
			candidate = filepath.Join(ToolsDir(), candidate)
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
