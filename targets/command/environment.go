package command

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/qscaled/qscaled/internal/setting/secret"
)

// inherited matches the variables that a program gets from qscaled. Any other may be a credential.
var inherited = regexp.MustCompile(`^(PATH|HOME|USER|LOGNAME|LANG|LC_\w+|TZ|TMPDIR|XDG_RUNTIME_DIR)=`)

// place matches the paths that a shell or systemd sets. They are no secrets, and messages need them.
var place = regexp.MustCompile(`^(PWD|OLDPWD|SHELL|STATE_DIRECTORY)=`)

// credential matches a value that is named as one, as in "--token X", "password=X" or "Authorization: Bearer X".
var credential = regexp.MustCompile(`(?i)(?:--[\w-]*(?:password|secret|token|key)\s+|(?:password|secret|token|key)["']?\s*[=:]\s*["']?|bearer\s+|authorization:\s*basic\s+)([^\s"']+)`)

// minSecretBytes keeps values such as "1" and "true" from being hidden all over a message.
const minSecretBytes = 6

// An environment is the variables of a target's programs, and the secrets that they could repeat.
type environment struct{ variables, secrets []string }

// newEnvironment takes qscaled's own variables.
func newEnvironment(cfg Config, own []string) environment {
	// It must not be nil, which would hand on every variable.
	e := environment{variables: []string{}}
	arguments := strings.Join(slices.Concat(cfg.Read[1:], cfg.Scale[1:]), " ")
	for _, entry := range own {
		if _, value, _ := strings.Cut(entry, "="); inherited.MatchString(entry) {
			e.variables = append(e.variables, entry)
		} else if strings.Contains(arguments, value) && !place.MatchString(entry) {
			// It may have got there as ${NAME}.
			e.secrets = append(e.secrets, value)
		}
	}
	for _, entry := range cfg.Env {
		_, value, _ := strings.Cut(entry, "=")
		e.variables, e.secrets = append(e.variables, entry), append(e.secrets, value)
	}
	e.secrets = append(e.secrets, credentialsIn(arguments)...)
	return e
}

func credentialsIn(text string) (values []string) {
	for _, match := range credential.FindAllStringSubmatch(text, -1) {
		values = append(values, match[1])
	}
	return values
}

// scrub hides the secrets in what a program printed.
func (e environment) scrub(text string) string {
	secrets := slices.DeleteFunc(slices.Concat(e.secrets, credentialsIn(text)), func(s string) bool { return len(s) < minSecretBytes })
	// The longest go first, since one secret may be a part of another.
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return secret.ScrubText(text, slices.Compact(secrets)...)
}
