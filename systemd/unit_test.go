// Package systemd_test checks the unit without booting systemd.
package systemd_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

func TestMain(m *testing.M) { os.Exit(testserver.Isolated(m)) }

const installedProgram = "/usr/bin/qscaled"

func readFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestUnitIsValidAndConfined(t *testing.T) {
	analyze := testserver.Find(t, "systemd-analyze")
	for name, dropIn := range map[string]string{"alone": "", "docker.conf": readFile(t, "docker.conf"), "units.conf": readFile(t, "units.conf")} {
		t.Run(name, func(t *testing.T) {
			// verify insists that the program exists.
			text := strings.ReplaceAll(readFile(t, "qscaled.service"), installedProgram, testserver.Find(t, "true"))
			unit := testserver.WriteFile(t, t.TempDir(), "qscaled.service", text)
			if err := os.Mkdir(unit+".d", 0o755); err != nil {
				t.Fatal(err)
			}
			// It also warns of a file that not everyone can read.
			for _, file := range []string{unit, testserver.WriteFile(t, unit+".d", "drop-in.conf", dropIn)} {
				if err := os.Chmod(file, 0o644); err != nil {
					t.Fatal(err)
				}
			}

			if report, err := exec.Command(analyze, "verify", unit).CombinedOutput(); err != nil || len(report) > 0 {
				t.Errorf("verify: %v\n%s", err, report)
			}
			// The threshold is ten times the score.
			report, err := exec.Command(analyze, "security", "--offline=true", "--threshold=20", unit).CombinedOutput()
			_, score, found := strings.Cut(string(report), "Overall exposure level for "+filepath.Base(unit))
			if err != nil || !found {
				t.Errorf("security: %v\n%s", err, report)
			}
			t.Log("exposure" + score)
		})
	}
}
