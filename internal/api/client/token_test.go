package client

import (
	"slices"
	"testing"

	"github.com/qscaled/qscaled/internal/config"
)

func TestServiceTokenIsTriedOnlyWithNoStateDirectoryChosen(t *testing.T) {
	for settings, want := range map[config.Daemon][]string{
		{StateDir: "/home/a/state", StateDirIsDefault: true}:    {"/home/a/state/token", serviceTokenFile},
		{StateDir: "/var/lib/qscaled", StateDirIsDefault: true}: {serviceTokenFile},
		{StateDirIsDefault: true}:                               {serviceTokenFile},
		{StateDir: "/data"}:                                     {"/data/token"},
		{TokenFile: "/run/token", StateDirIsDefault: true}:      {"the file named in token_file (or --token-file)"},
	} {
		var got []string
		for _, place := range tokenPlaces(settings) {
			got = append(got, place.name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%+v: got %v, want %v", settings, got, want)
		}
	}
}
