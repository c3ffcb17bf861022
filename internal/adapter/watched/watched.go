// Package watched lets a target that its platform tells of changes be read less often.
package watched

import (
	"context"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

// A Target can vouch for its last reading. Its Read still asks the platform every time.
// If its Maintain has nothing to do or report, that is not called again before the next Read or Recall.
type Target interface {
	// Confirm returns the last moment at which the last Read is known to have still held, which is zero if there is none,
	// and whether to read again now, as it may hold no longer. It never waits, and is safe to call during any other call.
	// The target watches only for as long as Confirm keeps being called.
	Confirm() (at time.Time, changed bool)
	// Recall is Read without asking for the counts. It is for a reading that Confirm has vouched for, and Scale may not follow it.
	Recall(ctx context.Context) (scaler.Workers, error)
}
