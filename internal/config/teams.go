package config

import (
	"maps"
	"regexp"
	"slices"

	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

// Labels are a pool's labels, or those that a pool must have to be chosen.
type Labels map[string]string

// Selects reports whether a pool has every one of these labels. With none, every pool is chosen.
func (l Labels) Selects(pool Labels) bool {
	for name, value := range l {
		if pool[name] != value {
			return false
		}
	}
	return true
}

// labelName is what Prometheus and Alertmanager accept.
var labelName = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_]*$`)

func (d *decoder) checkLabels(path string, labels Labels) {
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		switch key := setting.Join(path, name); {
		case d.invalid[key]:
		case !labelName.MatchString(name):
			d.problems.Add(key, "a label's name needs a letter, and then only letters, digits and underscores")
		case labels[name] == "":
			d.problems.Add(key, "must not be empty")
		}
	}
}

// A Notifier is one [[notify]] table.
type Notifier struct {
	Adapter
	Match Labels `koanf:"match"`
	// Alerts names the alerts that it is sent. If it is empty, all are.
	Alerts []string `koanf:"alerts,lower"`
	// File is the included file that holds it, or "" for the main one.
	File string
}

// Covers reports whether the notifier is told about a pool. One in an included file hears of that file's pools only.
func (n Notifier) Covers(pool Pool) bool {
	return (n.File == "" || n.File == pool.File) && n.Match.Selects(pool.Labels)
}

func (d *decoder) notifiers(node any, catalog Catalog) (notifiers []Notifier) {
	for i, entry := range asList(node) {
		path := setting.Index("notify", i)
		n := Notifier{Adapter: d.adapter(path, entry, catalog.Notifiers, "match", "alerts")}
		d.fill(path, only(asTable(entry), "match", "alerts"), &n)
		d.checkLabels(path+".match", n.Match)
		for j, alert := range n.Alerts {
			if key := setting.Index(path+".alerts", j); !d.isInvalid(key) {
				d.problems.OneOf(key, alert, catalog.Alerts...)
			}
		}
		notifiers = append(notifiers, n)
	}
	return notifiers
}

// only returns the part of a table that has these keys.
func only(from table, keys ...string) table {
	part := table{}
	for _, key := range keys {
		if node, isSet := from[key]; isSet {
			part[key] = node
		}
	}
	return part
}

// A Token is one [[tokens]] table. It may pause and pin the pools that Match selects.
type Token struct {
	Name      string `koanf:"name,required"`
	Token     string `koanf:"token"`
	TokenFile string `koanf:"token_file"`
	Match     Labels `koanf:"match"`
}

func (d *decoder) tokens(node any, daemon Daemon) (tokens []Token) {
	for i, entry := range asList(node) {
		path := setting.Index("tokens", i)
		from, ok := d.table(path, entry)
		if !ok {
			continue
		}
		var (
			token    Token
			problems setting.Problems
		)
		d.fill(path, from, &token)
		d.checkLabels(path+".match", token.Match)
		secret.Check(&problems, "token", token.Token, token.TokenFile)
		sameSecret := func(other Token) bool { return other.Token == token.Token && other.TokenFile == token.TokenFile }
		switch {
		case token.Token == "" && token.TokenFile == "":
			problems.Add("token", "set this or token_file")
		case slices.ContainsFunc(tokens, sameSecret) || sameSecret(Token{Token: daemon.Token, TokenFile: daemon.TokenFile}):
			problems.Add("token", "is the same as another token, so the two could not be told apart")
		}
		if token.Name == "" {
			problems.Add("name", "must not be empty")
		} else if slices.ContainsFunc(tokens, func(other Token) bool { return other.Name == token.Name }) {
			problems.Add("name", "%q is the name of an earlier token", token.Name)
		}
		d.validate(path, problems.Err())
		tokens = append(tokens, token)
	}
	return tokens
}
