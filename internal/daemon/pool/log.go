package pool

import (
	"errors"
	"log/slog"
	"strings"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/setting/secret"
	"github.com/qscaled/qscaled/internal/store/state"
	"github.com/qscaled/qscaled/scaler"
)

// maxErrorBytes keeps a server's error page out of the journal and the alerts.
const maxErrorBytes = 2000

// logged is what the log already shows, so that it records changes and not every poll.
type logged struct {
	queueDown, targetDown, upkeepFailing bool
	refusal                              refusal
	wouldScale                           [2]int
}

type refusal int

const (
	noRefusal refusal = iota
	refusedForNow
	failed
)

func (r *Runner) logIfChanged(failing *bool, err error, onFailure, onRecovery string) {
	switch {
	case err != nil && !*failing:
		r.logAt(slog.LevelWarn, onFailure, "error", errorText(err))
	case err == nil && *failing && onRecovery != "":
		r.logAt(slog.LevelInfo, onRecovery)
	}
	*failing = err != nil
}

func (r *Runner) logRefusal(change api.Change, err error) {
	kind, level, message := failed, slog.LevelWarn, "scaling failed; trying again on each poll"
	if errors.Is(err, scaler.ErrBlocked) {
		kind, level, message = refusedForNow, slog.LevelInfo, "scaling is blocked for now; trying again on each poll"
	}
	if r.logged.refusal != kind {
		r.logAt(level, message, "from", change.From, "to", change.To, "cause", errorText(err))
	}
	r.logged.refusal = kind
}

func (r *Runner) logWhatWouldChange(o *outcome) {
	from, to := o.seen.Workers.Desired, *o.decision.Replicas
	if from != to && r.logged.wouldScale != [2]int{from, to} {
		r.logAt(slog.LevelInfo, "would scale, but this is a dry run", "from", from, "to", to, "reason", o.decision.Reason)
	}
	r.logged.wouldScale = [2]int{from, to}
}

// LogTransition logs an alert firing or resolving.
func LogTransition(log *slog.Logger, t state.Transition) {
	if log = log.With("pool", t.Pool, "alert", t.Name, "message", t.Message); t.DryRun {
		log = log.With("dry_run", true)
	}
	if t.Firing {
		log.Warn("alert firing")
	} else {
		log.Info("alert resolved")
	}
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	text := strings.Join(strings.Fields(secret.ScrubText(err.Error())), " ")
	if len(text) > maxErrorBytes {
		text = text[:maxErrorBytes] + "..."
	}
	if text == "" {
		return "unknown error"
	}
	return strings.ToValidUTF8(text, "?")
}
