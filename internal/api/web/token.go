package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/setting/label"
)

// A NamedToken may change the pools that Match chooses, and its Name is recorded as who did.
type NamedToken struct {
	Name  string
	Get   func() (string, error)
	Match label.Selector
}

// withToken answers a request that has a valid token. The daemon's own token has no name.
func withToken[T any](s *server, answer func(*http.Request, NamedToken) (T, error)) http.HandlerFunc {
	return asJSON(func(r *http.Request) (reply T, err error) {
		token, err := s.identify(r)
		if err != nil {
			return reply, err
		}
		return answer(r, token)
	})
}

func (s *server) identify(r *http.Request) (NamedToken, error) {
	const where = "it is the daemon's token or token_file setting, one of its [[tokens]], or else the file named token in its state directory"
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given = strings.TrimSpace(given)
	if !strings.EqualFold(scheme, "Bearer") || given == "" {
		return NamedToken{}, refuse(http.StatusUnauthorized, "this needs the token, sent as Authorization: Bearer TOKEN; %s", where)
	}
	var (
		found      []NamedToken
		unreadable []string
	)
	isOwn, ownErr := s.isOwnToken(given)
	if isOwn {
		found = append(found, NamedToken{})
	}
	// Every token is compared, so that the time taken does not show which one matched.
	for _, token := range s.namedTokens() {
		if value, err := token.Get(); err != nil {
			unreadable = append(unreadable, token.Name)
		} else if isSame(given, value) {
			found = append(found, token)
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return NamedToken{}, refuse(http.StatusServiceUnavailable, "the token %s has the same value as another, so the daemon cannot tell whose this is: give each its own", found[1].Name)
	case ownErr != nil:
		return NamedToken{}, ownErr
	case len(unreadable) > 0:
		return NamedToken{}, refuse(http.StatusUnauthorized, "the token is wrong, or it is %s (%s)", api.UnreadableToken, prose.Names(unreadable))
	}
	return NamedToken{}, refuse(http.StatusUnauthorized, "the token is wrong; %s", where)
}

func (s *server) namedTokens() []NamedToken {
	if s.NamedTokens == nil {
		return nil
	}
	return s.NamedTokens()
}

func (s *server) isOwnToken(given string) (bool, error) {
	var token string
	var err error
	if s.Token != nil {
		token, err = s.Token()
	}
	if err != nil {
		return false, refuse(http.StatusServiceUnavailable, "the daemon cannot read its own token (%v): repair that file, or set token or token_file", err)
	}
	if token = strings.TrimSpace(token); token == "" {
		return false, refuse(http.StatusServiceUnavailable, "the daemon has no token, so it refuses pause, pin and resume: set token or token_file")
	}
	return isSame(given, token), nil
}

// isSame compares digests, which keeps the token's length from showing in the time taken.
func isSame(given, token string) bool {
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// sender says who made a request: the name of its token, or else its address, after the user that it names.
// Nothing vouches for that user.
func sender(r *http.Request, token NamedToken) string {
	if token.Name != "" {
		return token.Name
	}
	const longestUser = 100
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	user, _ := url.QueryUnescape(r.Header.Get(api.UserHeader))
	if user == "" {
		return address
	}
	return fmt.Sprintf("%.*s (%s)", longestUser, user, address)
}
