package state_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/store/state"
)

func TestUnusableFileIsSetAsideWhole(t *testing.T) {
	for content, why := range map[string]string{
		"":                          "corrupt",
		`{"version":1,"pools":{"a`:  "corrupt",
		`{"version":1,"pools":[1]}`: "corrupt",
		"null":                      "corrupt",
		`{"version":2,"pools":[1]}`: "newer",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, state.FileName), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		loaded, err := state.Load(dir)
		aside, _ := filepath.Glob(filepath.Join(dir, state.FileName+"."+why+"-*"))
		if err == nil || len(aside) != 1 || !strings.Contains(err.Error(), filepath.Base(aside[0])) || len(loaded.Pools) != 0 {
			t.Fatalf("%q: error %v, set aside as %v", content, err, aside)
		}
		if kept, _ := os.ReadFile(aside[0]); string(kept) != content {
			t.Errorf("%q was kept as %q", content, kept)
		}
	}
}

func TestTokenIsPrivateAndKept(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	path := filepath.Join(dir, state.TokenFileName)
	first, err := state.Token(dir)
	if info, _ := os.Stat(path); err != nil || len(first) < 26 || info.Mode().Perm() != 0o600 {
		t.Fatalf("error %v, file %v", err, info)
	}
	if again, _ := state.Token(dir); again != first {
		t.Error("a restart changed the token")
	}
	if err := os.Chmod(path, 0o644); err != nil {
		t.Fatal(err)
	}
	if replaced, _ := state.Token(dir); replaced == first {
		t.Error("a token that others could read was kept")
	}
}
