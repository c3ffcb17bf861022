package config

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/setting/label"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

// A Token is one [[tokens]] table. It may pause, pin and resume the pools that Match chooses.
type Token struct {
	Name      string         `koanf:"name,required,trim"`
	Token     string         `koanf:"token,trim"`
	TokenFile string         `koanf:"token_file"`
	Match     label.Selector `koanf:"match,trim"`
}

// Secret returns the token's value, which follows its file.
func (t Token) Secret() *secret.Value { return secret.New("token", t.Token, t.TokenFile) }

// tokenName cannot be mistaken for the address, or the "user (address)", that the history shows for the daemon's own token.
var tokenName = regexp.MustCompile(`^\pL[\pL\pN ._@-]*$`)

const longestTokenName = 63

func (d *decoder) tokens(node any, daemon Daemon) (tokens []Token) {
	for i, entry := range asList(node) {
		path := setting.Index("tokens", i)
		from, ok := d.table(path, entry)
		if !ok {
			continue
		}
		var token Token
		d.fill(path, from, &token)
		d.validate(path, token.check(tokens, daemon))
		tokens = append(tokens, token)
	}
	return tokens
}

func (t Token) check(earlier []Token, daemon Daemon) error {
	var problems setting.Problems
	switch {
	case !tokenName.MatchString(t.Name) || utf8.RuneCountInString(t.Name) > longestTokenName:
		problems.Add("name", "must start with a letter, and have at most 63 letters, digits, spaces and the signs . _ @ -")
	case strings.EqualFold(t.Name, "qscaled"):
		problems.Add("name", "is what the history calls the daemon itself: choose another")
	case slices.ContainsFunc(earlier, func(other Token) bool { return other.Name == t.Name }):
		problems.Add("name", "%q is the name of an earlier token", t.Name)
	}
	secret.Check(&problems, "token", t.Token, t.TokenFile)
	isSame := func(other Token) bool { return other.Token == t.Token && other.TokenFile == t.TokenFile }
	switch {
	case t.Token == "" && t.TokenFile == "":
		problems.Add("token", "set this or token_file")
	case slices.ContainsFunc(earlier, isSame) || isSame(daemon.OwnToken()):
		problems.Add("token", "is the same as another token, so the two could not be told apart")
	}
	problems.Nest("match", label.Set(t.Match).Validate())
	return problems.Err()
}

// OwnToken is the top-level token, which has no name and may change any pool.
func (d Daemon) OwnToken() Token {
	return Token{Token: strings.TrimSpace(d.Token), TokenFile: d.TokenFile}
}
