package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/setting"
)

const (
	localConfigPath = "qscaled.toml"
	configFlagHelp  = "configuration `FILE` (default $QSCALED_CONFIG, else ./" + localConfigPath + ", else " + config.DefaultPath + ")"
)

// configPath is the value of --config, or "".
func (a *app) configPath() string {
	if len(a.configPaths) == 0 {
		return ""
	}
	return a.configPaths[len(a.configPaths)-1]
}

func (a *app) warnOfIgnoredConfigs(stderr io.Writer) {
	for _, path := range a.configPaths {
		if path != a.configPath() {
			fmt.Fprintf(stderr, "qscaled: warning: %s is ignored, since only the last --config is read: put all the pools in one file, or name the others in its `include`\n", path)
		}
	}
}

// findConfig returns the file to read, or "" if the environment is the whole configuration.
func (a *app) findConfig() string {
	if path := a.configPath(); path != "" {
		return path
	}
	for _, entry := range a.environ {
		if path, ok := strings.CutPrefix(entry, "QSCALED_CONFIG="); ok {
			return path
		}
	}
	for _, path := range []string{localConfigPath, config.DefaultPath} {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return path
		}
	}
	return ""
}

func (a *app) loadConfig() (*config.Config, error) {
	path := a.findConfig()
	loaded, err := config.Load(config.Options{Path: path, Environ: a.environ, Catalog: adapters.catalog})
	return loaded, configError(path, err)
}

// loadPolicies reads only the pools' scaling settings from a file.
func (a *app) loadPolicies(path string) (*config.Config, error) {
	loaded, err := config.Load(config.Options{Path: path, Environ: a.environ, PolicyOnly: true})
	if err == nil && len(loaded.Failed) > 0 {
		return nil, usageError{loaded.IncludeErr()}
	}
	return loaded, configError(path, err)
}

// loadDaemonSettings tolerates a mistake in the file, because the daemon keeps running on its last good configuration.
// It fails on a file that cannot be read, which may belong to another daemon.
func (a *app) loadDaemonSettings() (daemon config.Daemon, mistake, err error) {
	path := a.findConfig()
	if daemon, err = config.LoadDaemon(config.Options{Path: path, Environ: a.environ}); err == nil {
		return daemon, nil, nil
	}
	mistake = configError(path, err)
	if daemon, err = config.SalvageDaemon(path, a.environ); err != nil {
		return daemon, nil, mistake
	}
	return daemon, mistake, nil
}

func configError(path string, err error) error {
	if err == nil {
		return nil
	}
	if _, ok := errors.AsType[setting.Problems](err); ok {
		err = config.FileError{File: cmp.Or(path, "the configuration"), Err: err}
	} else if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w; `qscaled init` writes a configuration", err)
	}
	return usageError{err}
}
