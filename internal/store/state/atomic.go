package state

import (
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
)

// writeAtomically replaces a file that only its owner can read.
func writeAtomically(dir, name string, write func(*os.File) error) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	pending, err := renameio.NewPendingFile(filepath.Join(dir, name), renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	if err := write(pending.File); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

// RemoveLeftovers deletes the half-written files that a killed daemon left in dir.
func RemoveLeftovers(dir string) {
	leftovers, _ := filepath.Glob(filepath.Join(dir, "."+FileName+"[0-9]*"))
	for _, path := range leftovers {
		// A young one may belong to another copy that shares the directory.
		if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > time.Minute {
			_ = os.Remove(path)
		}
	}
}
