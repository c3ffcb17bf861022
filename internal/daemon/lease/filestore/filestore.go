// Package filestore keeps the lease in a file, for copies that share a host or a volume.
package filestore

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/qscaled/qscaled/internal/daemon/lease"
	"github.com/qscaled/qscaled/internal/setting"
)

const (
	lockRetry = 10 * time.Millisecond
	// stuckAfter is how long a lock may be seen held before it is broken. A swap holds it for microseconds.
	stuckAfter = 250 * time.Millisecond
)

// Config is the [lease] table for type "file".
type Config struct {
	Path string `koanf:"path"`
}

// Validate reports every mistake in the table.
func (c Config) Validate() error {
	var problems setting.Problems
	problems.Require("path", c.Path, "a file that every copy can write, such as /var/lib/qscaled/lease")
	return problems.Err()
}

// Open touches no file.
func Open(c Config) (lease.Store, error) { return store{filepath.Clean(c.Path)}, nil }

// A store's lock is a directory, and a new record is renamed into place from inside it. Emptying the
// directory breaks the lock and also makes its owner's rename fail, so a copy frozen in the
// middle of a swap neither blocks the others, as it would with flock, nor does harm when it wakes.
type store struct{ path string }

// Load takes the record's digest as its version. No two records that the election writes are alike.
func (s store) Load(context.Context) (record, version string, err error) {
	file, err := os.Open(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", "", nil
	}
	if err != nil {
		return "", "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, lease.MaxRecordBytes+1))
	return string(data), digest(string(data)), err
}

func digest(record string) string {
	sum := sha256.Sum256([]byte(record))
	return hex.EncodeToString(sum[:])
}

func (s store) Swap(ctx context.Context, version, record string) (string, error) {
	staged, err := s.stage(record)
	if err != nil {
		return "", fmt.Errorf("write the lease: %w", err)
	}
	defer os.RemoveAll(staged)
	if err := s.lock(ctx, staged); err != nil {
		return "", fmt.Errorf("lock the lease: %w", err)
	}
	// Taking the record out, either way, empties the directory and so frees the lock.
	mine := filepath.Join(s.lockPath(), filepath.Base(staged))
	defer os.Remove(mine)

	_, current, err := s.Load(ctx)
	if err != nil {
		return "", err
	}
	if current != version {
		return "", lease.ErrConflict
	}
	if err := os.Rename(mine, s.path); errors.Is(err, fs.ErrNotExist) {
		return "", lease.ErrConflict
	} else if err != nil {
		return "", fmt.Errorf("write the lease: %w", err)
	}
	return digest(record), nil
}

func (s store) lockPath() string { return s.path + ".lock" }

// stage writes the record into a new directory, under that directory's own unique name.
func (s store) stage(record string) (dir string, err error) {
	if err := os.MkdirAll(filepath.Dir(s.path), 0o770); err != nil {
		return "", err
	}
	if dir, err = os.MkdirTemp(filepath.Dir(s.path), "."+filepath.Base(s.path)+"-"); err != nil {
		return "", err
	}
	file, err := os.OpenFile(filepath.Join(dir, filepath.Base(dir)), os.O_WRONLY|os.O_CREATE, 0o666)
	if err == nil {
		_, err = file.WriteString(record)
		// Copies may run as different users of one group.
		err = errors.Join(err, file.Sync(), file.Close(), os.Chmod(dir, 0o770))
	}
	if err != nil {
		_ = os.RemoveAll(dir)
	}
	return dir, err
}

// lock renames staged to the lock's name, which works only while that is absent or empty.
func (s store) lock(ctx context.Context, staged string) error {
	for waited := time.Duration(0); ; waited += lockRetry {
		// os.Rename refuses to replace even an empty directory.
		err := syscall.Rename(staged, s.lockPath())
		if !errors.Is(err, fs.ErrExist) {
			return err
		}
		if waited >= stuckAfter {
			s.breakLock()
			waited = 0
			continue
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(lockRetry):
		}
	}
}

func (s store) breakLock() {
	entries, _ := os.ReadDir(s.lockPath())
	for _, entry := range entries {
		_ = os.Remove(filepath.Join(s.lockPath(), entry.Name()))
	}
}

func (store) Close() error { return nil }
