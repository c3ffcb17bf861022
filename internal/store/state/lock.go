package state

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// ErrInUse means that another daemon keeps its state in the directory.
var ErrInUse = errors.New("another qscaled is using it: give each its own state_dir")

// Lock claims dir until the file is closed. Copies that share a lease may share it, since only the holder writes.
func Lock(dir string, shared bool) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	how := syscall.LOCK_EX
	if shared {
		how = syscall.LOCK_SH
	}
	// Any other failure is a file system with no locks, which is no reason to go without state.
	if errors.Is(syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		return nil, errors.Join(ErrInUse, file.Close())
	}
	removeLeftovers(dir)
	return file, nil
}

// removeLeftovers deletes the half-written files that a killed daemon left in dir.
func removeLeftovers(dir string) {
	leftovers, _ := filepath.Glob(filepath.Join(dir, "."+FileName+"[0-9]*"))
	for _, path := range leftovers {
		// A young one may belong to another copy that shares the directory.
		if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > time.Minute {
			_ = os.Remove(path)
		}
	}
}
