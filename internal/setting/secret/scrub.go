package secret

import (
	"net/url"
	"regexp"
	"strings"
)

const mask = "[hidden]"

var (
	urlUserinfo = regexp.MustCompile(`(://)[^/\s"']*@`)
	urlQuery    = regexp.MustCompile(`(://[^\s"'?]*\?)[^\s"']+`)
)

// Scrub hides the given secrets in err's text, along with the credentials and
// query of any URL. errors.Is and errors.As still find the original error.
func Scrub(err error, secrets ...string) error {
	if err == nil {
		return nil
	}
	text := ScrubText(err.Error(), secrets...)
	if text == err.Error() {
		return err
	}
	return scrubbed{text, err}
}

// ScrubText is Scrub for a string.
func ScrubText(text string, secrets ...string) string {
	for _, secret := range secrets {
		if secret == "" {
			continue
		}
		for _, form := range []string{secret, url.QueryEscape(secret), url.PathEscape(secret)} {
			text = strings.ReplaceAll(text, form, mask)
		}
	}
	if !strings.Contains(text, "://") {
		return text
	}
	text = urlUserinfo.ReplaceAllString(text, "${1}"+mask+"@")
	return urlQuery.ReplaceAllString(text, "${1}"+mask)
}

type scrubbed struct {
	text  string
	cause error
}

func (s scrubbed) Error() string { return s.text }
func (s scrubbed) Unwrap() error { return s.cause }
