package history

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	// FileName is the store within the state directory. A format that this release could not read would get another name.
	FileName = "history.db"

	lockTimeout = time.Second
	growBytes   = 64 << 10
	// An hour of one pool takes a kilobyte or two, which would leave the usual pages of 4 KiB half empty.
	// Smaller ones still would scatter each write over more of the disk's own pages.
	pageBytes = 2048
)

var (
	errCorrupt = errors.New("is corrupt")
	errLocked  = errors.New("is locked by another process")
)

// file is open only while it is in use, because bbolt locks it, and copies that share a lease may share the directory.
type file struct {
	dir string
	// mu is held for each use.
	mu sync.Mutex
	db *bbolt.DB
}

func (f *file) path() string { return filepath.Join(f.dir, FileName) }

// view reads the file, if there is one, and leaves it open for the next read.
func (f *file) view(read func(*bbolt.Tx) error) error {
	if info, err := os.Stat(f.path()); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || err == nil && info.Size() == 0 {
		return nil
	}
	return f.use(true, func() error { return f.db.View(read) })
}

// update commits one transaction and closes the file.
func (f *file) update(write func(*bbolt.Tx) error) error {
	f.close()
	defer f.close()
	return f.use(false, func() error { return f.db.Update(write) })
}

// use turns the panics and memory faults with which bbolt meets a damaged file into errors.
func (f *file) use(readOnly bool, do func() error) (err error) {
	var opened *os.File
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s %w (%v)", f.path(), errCorrupt, cause)
			f.abandon(opened)
		}
	}()
	if f.db == nil {
		f.db, err = bbolt.Open(f.path(), 0o600, &bbolt.Options{
			ReadOnly: readOnly, Timeout: lockTimeout, PageSize: pageBytes, NoStatistics: true,
			OpenFile: func(path string, flag int, mode os.FileMode) (_ *os.File, err error) {
				opened, err = os.OpenFile(path, flag, mode)
				return opened, err
			},
		})
		if err != nil {
			return f.explain(err)
		}
		f.db.AllocSize = growBytes
	}
	if err = do(); errors.Is(err, bolterrors.ErrIncompatibleValue) {
		return fmt.Errorf("%s %w (%w)", f.path(), errCorrupt, err)
	}
	return err
}

// explain names the cause of a failure to open. What the system did not refuse, bbolt found wrong with the contents.
func (f *file) explain(err error) error {
	if errors.Is(err, bolterrors.ErrTimeout) {
		return fmt.Errorf("%s %w", f.path(), errLocked)
	}
	if _, refused := errors.AsType[syscall.Errno](err); refused {
		return err
	}
	return fmt.Errorf("%s %w (%w)", f.path(), errCorrupt, err)
}

// abandon lets go of the file after a panic, which may have left bbolt's own mutexes held.
func (f *file) abandon(opened *os.File) {
	if db := f.db; db != nil {
		f.db = nil
		go func() { _ = db.Close() }()
	} else if opened != nil {
		// The mapping outlives the descriptor, and would keep the lock.
		_ = syscall.Flock(int(opened.Fd()), syscall.LOCK_UN)
		_ = opened.Close()
	}
}

func (f *file) close() {
	if f.db != nil {
		_ = f.db.Close() // A commit has been synced already.
		f.db = nil
	}
}

// setAside makes way for a new file, and returns cause with what became of the old one.
func (f *file) setAside(cause error) error {
	aside := f.path() + ".corrupt-" + time.Now().UTC().Format("20060102T150405.000")
	if err := os.Rename(f.path(), aside); err != nil {
		return fmt.Errorf("%w, and could not be set aside: %w", cause, err)
	}
	return fmt.Errorf("%w, and %w as %s", cause, ErrSetAside, filepath.Base(aside))
}

// ErrSetAside means that the file was corrupt, and that the next write starts a new one.
var ErrSetAside = errors.New("was set aside")

// Release closes the file if a read has left it open and none is under way. Call it often, and when done.
func (s *Store) Release() {
	if s.file.mu.TryLock() {
		defer s.file.mu.Unlock()
		s.file.close()
	}
}
