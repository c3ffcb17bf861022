package mysql

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/connect"
)

// An address is what a URL says. None of its parameters reaches the driver, some of
// which would let a server read local files, or a query hold several statements.
type address struct {
	network, endpoint        string
	user, password, database string
	tls                      tlsMode
	// timeZone is empty for the server's own.
	timeZone string
}

type tlsMode int

const (
	tlsPreferred tlsMode = iota
	tlsDisabled
	// tlsRequired encrypts, but does not check who the server is.
	tlsRequired
	tlsVerified
)

// tlsModes has the values of the mysql client's ssl-mode, and of the Go driver's tls.
var tlsModes = map[string]tlsMode{
	"preferred": tlsPreferred, "disabled": tlsDisabled, "required": tlsRequired, "verify_ca": tlsVerified, "verify_identity": tlsVerified,
	"false": tlsDisabled, "skip-verify": tlsRequired, "true": tlsVerified,
}

// clientParameters tune some other program's connections. None is about TLS or the login: dropping one of those could make a connection less safe.
var clientParameters = []string{
	"pool", "encoding", "reconnect", "preparedstatements", "advisorylocks", "checkouttimeout", "reapingfrequency", "idletimeout", // Rails
	"charset", "collation", "serverversion", // Laravel, Doctrine and SQLAlchemy
	"connectionlimit", "pooltimeout", "connecttimeout", "sockettimeout", // Prisma
	"useunicode", "characterencoding", "autoreconnect", "rewritebatchedstatements", // JDBC
	"parsetime", "loc", "timeout", "readtimeout", "writetimeout", // Go
}

var (
	// Each tool spells ssl-mode, ssl_mode or sslMode in its own way.
	separators = strings.NewReplacer("-", "", "_", "")
	zoneName   = regexp.MustCompile(`^[\w/:+-]+$`)
	goDSN      = regexp.MustCompile(`(?:^|@)(?:tcp|unix)\([^)]*\)/`)
	noHost     = regexp.MustCompile(`^(mysql://(?:[^/]*@)?)(/.*[?&](?:unix_)?socket=)`)
)

func parseURL(raw string) (address, error) {
	if raw == "" {
		return address{}, errors.New("is required, such as mysql://USER@HOST/DATABASE")
	}
	if goDSN.MatchString(raw) {
		return address{}, errors.New("is in the Go driver's form: write it as mysql://USER:PASSWORD@HOST:PORT/DATABASE, and percent-encode any / ? # % or space in the password")
	}
	// A URL that names a socket often has no host.
	raw = noHost.ReplaceAllString(connect.MySQLURL(strings.TrimSpace(raw)), "${1}localhost$2")
	parsed, err := connect.ParseURL(raw, "mysql")
	if err != nil {
		return address{}, err
	}
	// Otherwise a part of a password that has both @ and / would be taken for the host, and quoted as one.
	if strings.Contains(parsed.EscapedPath(), "@") {
		return address{}, errors.New("has a / before its last @: percent-encode any / ? # % or space in the password")
	}
	a := address{
		network: "tcp", endpoint: net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "3306")),
		user: parsed.User.Username(), database: strings.TrimPrefix(parsed.Path, "/"),
	}
	a.password, _ = parsed.User.Password()
	// The + of a time zone's offset is not a space.
	parameters, err := url.ParseQuery(strings.ReplaceAll(parsed.RawQuery, "+", "%2B"))
	if err != nil {
		return address{}, errors.New("has parameters that cannot be read: join them with &, and percent-encode any % or ;")
	}
	// What follows a ? in a password looks like a parameter, and must not be quoted as one.
	if parsed.User == nil && !parameters.Has("user") && strings.Contains(parsed.RawQuery, "@") {
		return address{}, errors.New("has a ? before its @: percent-encode any / ? # % or space in the password")
	}
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		if err := a.set(name, parameters.Get(name)); err != nil {
			return address{}, err
		}
	}
	return a, nil
}

func (a *address) set(name, value string) error {
	switch plain := separators.Replace(strings.ToLower(name)); plain {
	case "user":
		a.user = value
	case "password":
		a.password = value
	case "socket", "unixsocket":
		a.network, a.endpoint = "unix", value
	case "sslmode", "tls":
		mode, known := tlsModes[strings.ToLower(value)]
		if !known {
			return fmt.Errorf("has an unknown %s: use ssl-mode=DISABLED, PREFERRED, REQUIRED or VERIFY_IDENTITY", name)
		}
		a.tls = max(a.tls, mode)
	case "timezone":
		a.timeZone = strings.Trim(value, "'")
		// The server knows zones by name only if its time zone tables are loaded.
		if strings.EqualFold(a.timeZone, "UTC") {
			a.timeZone = "+00:00"
		}
		if !zoneName.MatchString(a.timeZone) {
			return fmt.Errorf("has a %s that is not a zone, such as UTC, +09:00, Asia/Tokyo or SYSTEM", name)
		}
	default:
		if !slices.Contains(clientParameters, plain) {
			return fmt.Errorf("has the parameter %.40q, which is not supported: remove it, and for TLS use ssl-mode or the tls settings", name)
		}
	}
	return nil
}
