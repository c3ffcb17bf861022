// Package lease lets one of several copies of the daemon act at a time.
package lease

import (
	"context"
	"errors"

	"github.com/qscaled/qscaled/internal/daemon/guard"
)

// A Store holds one record that is changed only by compare-and-set.
// The record is UTF-8 text of at most MaxRecordBytes.
type Store interface {
	// Load returns the newest record and its version. The version of a record never written is "".
	Load(ctx context.Context) (record, version string, err error)
	// Swap replaces the record if it still has the given version, else returns
	// ErrConflict. Each success gives a version not used before.
	Swap(ctx context.Context, version, record string) (newVersion string, err error)
	Close() error
}

// MaxRecordBytes is what the smallest store, a Nomad variable, has room for.
const MaxRecordBytes = 63 << 10

// ErrConflict means that somebody else changed the record first.
var ErrConflict = errors.New("the lease was changed by another copy")

// Guarded returns a Store whose calls end soon after their context does, even on a disk that hangs.
func Guarded(store Store) Store { return guarded{store, guard.New("the lease's store")} }

type guarded struct {
	store Store
	guard *guard.Guard
}

func (g guarded) Load(ctx context.Context) (record, version string, err error) {
	type stored struct{ record, version string }
	loaded, err := guard.Call(ctx, g.guard, func(ctx context.Context) (s stored, err error) {
		s.record, s.version, err = g.store.Load(ctx)
		return s, err
	})
	return loaded.record, loaded.version, err
}

func (g guarded) Swap(ctx context.Context, version, record string) (string, error) {
	return guard.Call(ctx, g.guard, func(ctx context.Context) (string, error) { return g.store.Swap(ctx, version, record) })
}

func (g guarded) Close() error { return g.guard.Close(g.store) }
