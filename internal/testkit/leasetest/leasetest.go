// Package leasetest is the contract that every lease.Store must meet.
package leasetest

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/qscaled/qscaled/internal/daemon/lease"
)

// A Subject is one kind of store. Each lease is known by a name of lower-case letters.
type Subject struct {
	// Open returns a new store for the lease, which is closed when the test ends.
	Open func(t *testing.T, name string) lease.Store
	// Delete removes the lease's record, as an operator might.
	Delete func(t *testing.T, name string)
	// VersionIsDigest says that writing the same record again gives the same version.
	VersionIsDigest bool
}

// Run checks the whole contract.
func Run(t *testing.T, s Subject) {
	t.Run("only the newest version swaps", s.testVersions)
	t.Run("one of several rivals wins", s.testRivals)
	t.Run("deleting the record ends its version", s.testDeletion)
}

func (s Subject) testVersions(t *testing.T) {
	writer, reader := s.Open(t, "versions"), s.Open(t, "versions")
	ExpectRecord(t, reader, "", "")
	ExpectConflict(t, writer, "never given")

	// JSON doubles the size of the last, which is the largest allowed.
	records := []string{`{"holder":"é<"}`, "", strings.Repeat(`"`, lease.MaxRecordBytes)}
	if !s.VersionIsDigest {
		records = append(records, "same", "same")
	}
	version, used := "", map[string]bool{}
	for _, record := range records {
		stale := version
		if version = Swap(t, writer, stale, record); used[version] {
			t.Fatalf("writing %.20q gave version %q again", record, version)
		}
		used[version] = true
		// Even the very write that has just succeeded is stale now.
		if _, err := reader.Swap(t.Context(), stale, record); !errors.Is(err, lease.ErrConflict) {
			t.Errorf("a stale write of %.20q gave %v, want a conflict", record, err)
		}
		ExpectRecord(t, reader, record, version)
		writer, reader = reader, writer
	}
	ExpectRecord(t, s.Open(t, "elsewhere"), "", "")
}

func (s Subject) testRivals(t *testing.T) {
	for _, step := range []string{"create", "replace"} {
		_, version, err := s.Open(t, "rivals").Load(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		var winners atomic.Int64
		var rivals sync.WaitGroup
		for i := range 8 {
			store := s.Open(t, "rivals")
			rivals.Go(func() {
				if _, err := store.Swap(t.Context(), version, fmt.Sprint(step, i)); err == nil {
					winners.Add(1)
				} else if !errors.Is(err, lease.ErrConflict) {
					t.Error(err)
				}
			})
		}
		if rivals.Wait(); winners.Load() != 1 {
			t.Errorf("%d rivals could %s the record", winners.Load(), step)
		}
	}
}

func (s Subject) testDeletion(t *testing.T) {
	store := s.Open(t, "deleted")
	old := Swap(t, store, "", "before")
	s.Delete(t, "deleted")
	ExpectRecord(t, store, "", "")
	ExpectConflict(t, store, old)
	again := "before"
	if s.VersionIsDigest {
		again = "after"
	}
	Swap(t, store, "", again)
	ExpectConflict(t, store, old)
}

// Swap requires a write to succeed, and returns the new version.
func Swap(t *testing.T, store lease.Store, version, record string) string {
	t.Helper()
	next, err := store.Swap(t.Context(), version, record)
	if err != nil || next == "" || next == version {
		t.Fatalf("swap from %q: got version %q and %v", version, next, err)
	}
	return next
}

// ExpectRecord requires the store to hold this record at this version.
func ExpectRecord(t *testing.T, store lease.Store, wantRecord, wantVersion string) {
	t.Helper()
	record, version, err := store.Load(t.Context())
	if err != nil || record != wantRecord || version != wantVersion {
		t.Fatalf("got %.40q at %q and %v, want %.40q at %q", record, version, err, wantRecord, wantVersion)
	}
}

// ExpectConflict requires a write from this version to be refused.
func ExpectConflict(t *testing.T, store lease.Store, version string) {
	t.Helper()
	if _, err := store.Swap(t.Context(), version, "from a rival"); !errors.Is(err, lease.ErrConflict) {
		t.Fatalf("swap from %q: got %v, want a conflict", version, err)
	}
}
