package client

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

// serviceTokenFile is where a daemon run by the systemd unit writes its token.
const serviceTokenFile = "/var/lib/qscaled/token"

// A tokenPlace is somewhere that the daemon's token may be.
type tokenPlace struct {
	name  string
	token *secret.Value
}

func tokenPlaces(settings config.Daemon) []tokenPlace {
	inFile := func(path string) tokenPlace { return tokenPlace{path, secret.New("token", "", path)} }
	switch {
	case settings.TokenFile != "":
		// The path is not shown, since it could be the token itself.
		return []tokenPlace{{"the file named in token_file (or --token-file)", secret.New("token", "", settings.TokenFile)}}
	case settings.Token != "":
		return []tokenPlace{{"the token setting (or QSCALED_TOKEN)", secret.New("token", strings.TrimSpace(settings.Token), "")}}
	}
	var places []tokenPlace
	own := filepath.Join(settings.StateDir, "token")
	if settings.StateDir != "" {
		places = append(places, inFile(own))
	}
	if settings.StateDirIsDefault && own != serviceTokenFile {
		places = append(places, inFile(serviceTokenFile))
	}
	return places
}

// WithToken sends a request, trying each place where the token may be, because
// a token left by an earlier daemon may come before the right one.
func WithToken[T any](settings config.Daemon, send func(token string) (*T, error)) (*T, error) {
	var tried strings.Builder
	for _, place := range tokenPlaces(settings) {
		token, err := place.token.Get()
		if err == nil {
			var reply *T
			if reply, err = send(token); StatusOf(err) != http.StatusUnauthorized {
				return reply, err
			}
		}
		switch {
		case StatusOf(err) != 0 && strings.Contains(err.Error(), api.UnreadableToken):
			fmt.Fprintf(&tried, "\n  %s: %v", place.name, err)
		case StatusOf(err) != 0:
			fmt.Fprintf(&tried, "\n  %s does not hold this daemon's token", place.name)
		case errors.Is(err, fs.ErrNotExist):
			fmt.Fprintf(&tried, "\n  %s does not exist", place.name)
		case errors.Is(err, fs.ErrPermission):
			fmt.Fprintf(&tried, "\n  %s cannot be read by this user: try sudo", place.name)
		default:
			fmt.Fprintf(&tried, "\n  %v", err)
		}
	}
	return nil, fmt.Errorf("this needs the daemon's token:%s\n"+
		"Give --token-file or set QSCALED_TOKEN. Unless it was given one, the daemon keeps its token in STATE_DIR/token", tried.String())
}
