package filestore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/qscaled/qscaled/internal/daemon/lease"
	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/leasetest"
)

func TestContract(t *testing.T) {
	dir := t.TempDir()
	leasetest.Run(t, leasetest.Subject{
		Open: func(t *testing.T, name string) lease.Store {
			return testkit.Open(t, Open, Config{Path: filepath.Join(dir, name)})
		},
		Delete: func(t *testing.T, name string) {
			if err := os.Remove(filepath.Join(dir, name)); err != nil {
				t.Fatal(err)
			}
		},
		VersionIsDigest: true,
	})
}

func TestRivalsNeverLoseAnUpdate(t *testing.T) {
	s := store{filepath.Join(t.TempDir(), "new", "lease")}
	var (
		rivals sync.WaitGroup
		wins   atomic.Int64
	)
	for rival := range 4 {
		rivals.Go(func() {
			for range 25 {
				record, version, err := s.Load(t.Context())
				if err == nil {
					count, _, _ := strings.Cut(record, " ")
					n, _ := strconv.Atoi(count)
					_, err = s.Swap(t.Context(), version, fmt.Sprint(n+1, " by ", rival))
				}
				if err == nil {
					wins.Add(1)
				} else if !errors.Is(err, lease.ErrConflict) {
					t.Error(err)
				}
			}
		})
	}
	rivals.Wait()
	if record, _, _ := s.Load(t.Context()); wins.Load() == 0 || !strings.HasPrefix(record, fmt.Sprint(wins.Load(), " by")) {
		t.Errorf("%d swaps succeeded, and the record is %q", wins.Load(), record)
	}
	if left, _ := filepath.Glob(filepath.Join(filepath.Dir(s.path), ".*")); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestCopyFrozenInASwapNeitherBlocksNorOverwrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := store{filepath.Join(t.TempDir(), "lease")}
		staged, err := s.stage("from the frozen copy")
		if err != nil || s.lock(t.Context(), staged) != nil {
			t.Fatal("cannot take the lock", err)
		}
		if _, err := s.Swap(t.Context(), "", "from the standby"); err != nil {
			t.Fatal(err)
		}
		if err := os.Rename(filepath.Join(s.lockPath(), filepath.Base(staged)), s.path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the frozen copy's last step: %v", err)
		}
	})
}
