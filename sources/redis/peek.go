package redis

import (
	"errors"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/connect"
)

// peekRest is how long a read that was too large, or was refused, is left out.
const peekRest = time.Minute

// A peek is a read that downloads messages, and that a poll can do without.
// After an oversized reply it is skipped for a while, so that the server does not send that on every poll.
type peek struct {
	restUntil time.Time
	refused   bool
}

// try reports whether read ran to its end. An oversized reply is no error.
func (p *peek) try(now time.Time, read func() error) (done bool, err error) {
	if now.Before(p.restUntil) {
		return false, nil
	}
	err = read()
	if errors.Is(err, connect.ErrReplyTooLarge) {
		p.restUntil = now.Add(peekRest)
		return false, nil
	}
	return err == nil, err
}

// tryIfAllowed is try for a read that an older ACL or server may refuse, which is no error either.
func (p *peek) tryIfAllowed(now time.Time, read func() error) (done bool, err error) {
	done, err = p.try(now, read)
	if isRefused(err) {
		p.restUntil, p.refused = now.Add(peekRest), true
		return false, nil
	}
	p.refused = p.refused && !done
	return done, err
}

func refusedCaveat(hidden string) string {
	return "The server refuses a command that shows " + hidden + ": give the user the ACL that docs/sources/redis.md lists for this layout."
}
