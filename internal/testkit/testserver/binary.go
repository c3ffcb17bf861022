package testserver

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

var built struct {
	once   sync.Once
	dir    string
	output []byte
	err    error
}

// Binary returns the path of a static qscaled built from this checkout, once for each test
// process. Isolated removes it. The modules must be downloaded already, as `make test` sees to.
func Binary(t testing.TB) string {
	t.Helper()
	program := Find(t, "go")
	built.once.Do(func() {
		if built.dir, built.err = os.MkdirTemp("", "qs"); built.err != nil {
			return
		}
		build := exec.Command(program, "build", "-ldflags=-s -w", "-o", built.dir, "github.com/qscaled/qscaled/cmd/qscaled")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if built.output, built.err = build.CombinedOutput(); built.err == nil {
			// Workers that run as another user start it too.
			built.err = os.Chmod(built.dir, 0o755)
		}
	})
	if built.err != nil {
		t.Fatalf("build qscaled: %v\n%s", built.err, built.output)
	}
	return filepath.Join(built.dir, "qscaled")
}
