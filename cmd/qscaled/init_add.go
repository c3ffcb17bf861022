package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/config/starter"
)

// addPool appends to the file, so that its comments and its owner stay.
func (a *app) addPool(draft starter.Draft, path string) error {
	old, err := os.ReadFile(path)
	if err != nil {
		return configError(path, err)
	}
	if !utf8.Valid(old) {
		return usageError{fmt.Errorf("%s is not UTF-8: save it as that first", path)}
	}
	added := "\n" + draft.Pool
	before := config.Options{Path: path, Environ: a.environ, Catalog: adapters.catalog}
	after := before
	after.Text = []byte(strings.TrimPrefix(string(old), "\ufeff") + added)
	// An included file may not load by itself, so then only its syntax is checked.
	if was, notAlone := config.Load(before); notAlone != nil {
		_, err = config.LoadDaemon(after)
	} else if now, mistake := config.Load(after); mistake != nil {
		err = mistake
	} else if len(now.Failed) > len(was.Failed) {
		err = now.IncludeErr()
	}
	if err != nil {
		return fmt.Errorf("nothing was added (--name gives the pool another name): %w", configError(path, err))
	}
	if draft.HoldsSecret {
		if err := os.Chmod(path, 0o600); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	if _, err = file.WriteString(added); err != nil {
		err = errors.Join(err, file.Truncate(int64(len(old))))
	}
	return errors.Join(err, file.Close())
}
