// Package state keeps what the daemon must remember across a restart.
package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/qscaled/qscaled/internal/api"
)

const (
	// FileName is the state file within the state directory.
	FileName          = "state.json"
	seenLeaseFileName = "seen-lease.json"
	// formatVersion goes up only with a migration, and a fixture of the old format in testdata.
	formatVersion = 1
)

// State is the whole file.
type State struct {
	Version int `json:"version"`
	// LeaseTerm is the last term for which this copy held the lease.
	LeaseTerm int64           `json:"lease_term,omitempty"`
	Pools     map[string]Pool `json:"pools"`
	Outbox    Outbox          `json:"outbox,omitempty"`
	// ScalersInStore says that the pools' fingerprints and History are in the store. Without it, any there are out of date.
	ScalersInStore bool `json:"scalers_in_store,omitempty"`
	// BudgetUnits is what each pool holds of each budget, in case the next process cannot run that pool.
	BudgetUnits map[string]map[string]int `json:"budget_units,omitempty"`
	// LeaseAlert is this copy's alert that it cannot use the lease, if that is firing.
	LeaseAlert *api.Alert `json:"lease_alert,omitempty"`
	// ConfigAlert is firing while the included files in FailedFiles cannot be used.
	ConfigAlert *api.Alert `json:"config_alert,omitempty"`
	FailedFiles []string   `json:"failed_files,omitempty"`
	// DiscoveryAlert is firing while a declaration is refused or a listing fails.
	DiscoveryAlert *api.Alert `json:"discovery_alert,omitempty"`
}

// Pool is one pool's part.
type Pool struct {
	// Adapters and Policy are fingerprints of the configuration under which History was gathered.
	Adapters string          `json:"ends,omitempty"`
	Policy   string          `json:"policy,omitempty"`
	History  json.RawMessage `json:"history,omitempty"`
	Handover
	// Forecast is saved in the store, apart from the rest.
	Forecast Forecast `json:"-"`
}

// Load reads the state in dir. What it returns is always usable: an error is only a
// warning that the state starts empty. A file that cannot be understood is set aside.
func Load(dir string) (State, error) {
	path := filepath.Join(dir, FileName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return State{}, nil
	}
	if err != nil {
		return State{}, err
	}
	var loaded State
	err = json.Unmarshal(data, &loaded)
	switch {
	case loaded.Version > formatVersion:
		return State{}, setAside(path, "newer", fmt.Errorf("has format %d, from a later qscaled", loaded.Version))
	case err != nil:
		return State{}, setAside(path, "corrupt", fmt.Errorf("is corrupt (%w)", err))
	case loaded.Version < 1:
		return State{}, setAside(path, "corrupt", errors.New("is corrupt (it has no version)"))
	}
	return loaded, nil
}

func setAside(path, why string, cause error) error {
	aside := path + "." + why + "-" + time.Now().UTC().Format("20060102T150405.000")
	if err := os.Rename(path, aside); err != nil {
		return fmt.Errorf("%s %w, and could not be set aside: %w", path, cause, err)
	}
	return fmt.Errorf("%s %w, and was set aside as %s", path, cause, filepath.Base(aside))
}

// Save replaces the state in dir, whole or not at all.
func Save(dir string, s State) error {
	s.Version = formatVersion
	data, err := json.Marshal(s)
	if err == nil {
		err = writeAtomically(dir, FileName, append(data, '\n'))
	}
	if err != nil {
		return fmt.Errorf("save state: %w", err)
	}
	_ = os.Remove(filepath.Join(dir, seenLeaseFileName))
	return nil
}

// SaveSeenLease keeps a standby's copy of the lease record, until the next Save makes it out of date.
// It has a file of its own, because the holder may be writing its state to the same directory.
func SaveSeenLease(dir, record string) error {
	return writeAtomically(dir, seenLeaseFileName, []byte(record))
}

// SeenLease returns what SaveSeenLease kept, or "" if there is nothing.
func SeenLease(dir string) string {
	record, _ := os.ReadFile(filepath.Join(dir, seenLeaseFileName))
	return string(record)
}

// writeAtomically replaces a file that only its owner can read.
func writeAtomically(dir, name string, data []byte) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, name), data, 0o600, renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o600))
}
