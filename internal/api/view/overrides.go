package view

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler"
)

// ConfirmationOfMany words what a pause or a resume of several pools has done. The flags are those that chose them.
func ConfirmationOfMany(reply *api.OverridesReply, flags string, now time.Time) string {
	var ended []string
	for _, name := range slices.Sorted(maps.Keys(reply.Ended)) {
		ended = append(ended, fmt.Sprintf("\n  %s was %s", Clean(name), heldUntil(reply.Ended[name], now)))
	}
	pools, override := prose.Plural(len(reply.Pools), "pool"), reply.Override
	switch {
	case override == nil && len(ended) == 0:
		return fmt.Sprintf("Nothing changed, because no pause or pin was found in %s.", pools)
	case override == nil:
		return fmt.Sprintf("Resumed %s of %s:%s", prose.Count(len(ended)), pools, strings.Join(ended, ""))
	}
	text := fmt.Sprintf("Paused %s until you run `qscaled resume %s`", pools, flags)
	if !override.Until.IsZero() {
		text = fmt.Sprintf("Paused %s for %s, until %s", pools, wholeSeconds(override.Until.Sub(now).Seconds()), clock(override.Until, now))
	}
	text += ": " + Clean(prose.Names(reply.Pools)) + "."
	return text + when(len(ended) > 0, "\nThis replaces what was in force:"+strings.Join(ended, ""))
}

func heldUntil(override *scaler.Override, now time.Time) string {
	if override.Until.IsZero() {
		return held(override)
	}
	return held(override) + " until " + clock(override.Until, now)
}
