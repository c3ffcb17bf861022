package trace

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/qscaled/qscaled/internal/store/journal"
)

// JournalHelp says where to find the journal.
const JournalHelp = "The daemon's journal is " + journal.FileName + " in state_dir, which `qscaled run` logs as it starts.\n" +
	"That is /var/lib/qscaled under systemd, and otherwise ~/.local/state/qscaled unless it is set."

// Open opens a file to replay or simulate.
func Open(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		inside := filepath.Join(path, journal.FileName)
		if _, err := os.Stat(inside); err != nil {
			return nil, fmt.Errorf("%s is a directory with no %s to read: name a file\n%s", path, journal.FileName, JournalHelp)
		}
		return nil, fmt.Errorf("%s is a directory: name the journal in it, %s", path, inside)
	}
	return os.Open(path)
}
