package connect

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

// ParseURL parses a URL that must have one of the schemes. Its errors never
// quote the URL, which may hold a password.
func ParseURL(raw string, schemes ...string) (*url.URL, error) {
	raw = strings.TrimSpace(raw)
	scheme, _, found := strings.Cut(raw, "://")
	if !found || !slices.Contains(schemes, strings.ToLower(scheme)) {
		return nil, fmt.Errorf("must start with %s://", strings.Join(schemes, ":// or "))
	}
	parsed, err := url.Parse(raw)
	if err != nil || cutsPassword(parsed) {
		return nil, errors.New("is not a valid URL: check the host and port, and percent-encode any / ? # % or space in the password")
	}
	if parsed.Scheme == "unix" {
		if parsed.Path == "" {
			return nil, errors.New("names no socket: write unix:///path/to/socket")
		}
		return parsed, nil
	}
	if parsed.Hostname() == "" {
		return nil, errors.New("names no host")
	}
	if port := parsed.Port(); port != "" {
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return nil, errors.New("has a port above 65535")
		}
	}
	return parsed, nil
}

// cutsPassword reports that a / ? or # in a password has ended the URL's host early. That
// parses when digits come before it, as in u:12#ab@host, since they pass for a port.
func cutsPassword(u *url.URL) bool {
	firstKey, _, _ := strings.Cut(u.RawQuery, "=")
	if strings.Contains(u.EscapedFragment(), "@") || u.Path == "" && strings.Contains(firstKey, "@") {
		return true
	}
	// A web address may well have both a port and an @ in its path.
	isWeb := u.Scheme == "http" || u.Scheme == "https"
	return !isWeb && u.User == nil && strings.Contains(u.Host, ":") && strings.Contains(u.EscapedPath(), "@")
}

// CheckURL records the mistakes in a required `url` and its `url_file` form.
func CheckURL(problems *setting.Problems, inline, file string, schemes ...string) {
	secret.Check(problems, "url", inline, file)
	switch {
	case inline != "":
		_, err := ParseURL(inline, schemes...)
		problems.Nest("url", err)
	case file == "":
		problems.Add("url", "is required, such as %s://HOST", schemes[0])
	}
}
