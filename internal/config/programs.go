package config

import (
	"maps"
	"slices"

	"github.com/qscaled/qscaled/internal/setting"
)

// checkPrograms keeps an included file from choosing what a target runs, which would give its author the daemon's account.
// The file may only name a target that the main file or the environment describes.
func (d *decoder) checkPrograms(path string, target table, pool *Pool) {
	if _, runsPrograms := pool.Target.Settings.(interface{ RunsPrograms() }); !runsPrograms || pool.File == "" {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(target)) {
		keyPath := setting.Join(path, key)
		at, isShared := d.origins[keyPath]
		_, isVariable := target[key].(literal)
		if key == "type" || key == "connection" || isVariable || isShared && at.file != pool.File {
			continue
		}
		d.fail(keyPath, "cannot be set in an included file, because the programs run as qscaled: "+
			"put the target in a [connections.NAME] table of the main file, and name that here with target.connection")
	}
}
