package config

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/setting/label"
)

// shortestSafeToken is in characters. Nothing limits how fast a caller may guess.
const shortestSafeToken = 16

// Warnings returns one sentence for each setting that is allowed, but probably a mistake. It reads the tokens' files.
func (c *Config) Warnings() []string {
	return slices.Concat(c.Unmatched, c.tokenWarnings(), c.matchWarnings(), c.routingWarnings())
}

func (c *Config) tokenWarnings() (warnings []string) {
	host, _, _ := net.SplitHostPort(c.Listen)
	isOpen := host != "localhost" && !net.ParseIP(host).IsLoopback()
	holders, unreadable := map[string]string{}, map[string][]string{}
	for _, token := range append([]Token{c.OwnToken()}, c.Tokens...) {
		name := "the token"
		if token.Name != "" {
			name += " " + token.Name
		}
		value, err := token.Secret().Get()
		switch {
		case err != nil && token.Name != "":
			unreadable[err.Error()] = append(unreadable[err.Error()], token.Name)
		case value == "": // With none set, the daemon makes a long one.
		case holders[value] != "":
			warnings = append(warnings, fmt.Sprintf("%s has the same value as %s, so both are refused: give each its own", name, holders[value]))
		case isOpen && len(value) < shortestSafeToken:
			warnings = append(warnings, fmt.Sprintf("%s has fewer than %d characters and listen (%s) is open to other machines, so anyone who guesses it can pause or pin pools: "+
				"use a longer one, such as from `openssl rand -hex 16`", name, shortestSafeToken, c.Listen))
		}
		holders[value] = cmp.Or(token.Name, "the daemon's own")
	}
	for _, cause := range slices.Sorted(maps.Keys(unreadable)) {
		warnings = append(warnings, fmt.Sprintf("%s cannot be used (%s): %s", prose.Plural(len(unreadable[cause]), "token"), prose.Names(unreadable[cause]), cause))
	}
	return warnings
}

// matchWarnings finds each match that chooses no pool. That is no mistake, because a team may remove its last pool.
func (c *Config) matchWarnings() (warnings []string) {
	if len(c.Failed) > 0 || len(c.Discover) > 0 {
		return nil // The pools may be in the file that failed, or on a platform.
	}
	check := func(what string, match label.Selector, pools []Pool) {
		if _, err := Select(pools, match); err != nil {
			warnings = append(warnings, fmt.Sprintf("the match of %s chooses no pool: %v", what, err))
		}
	}
	for _, n := range c.Notify {
		if len(n.Match) > 0 {
			check(origin{n.File, n.key}.String(), n.Match, slices.DeleteFunc(slices.Clone(c.Pools), func(p Pool) bool { return !n.Reaches(p) }))
		}
	}
	for _, token := range c.Tokens {
		check("the token "+token.Name, token.Match, c.Pools)
	}
	return warnings
}

// routingWarnings finds the alerts that routing by label leaves with nowhere to go.
func (c *Config) routingWarnings() (warnings []string) {
	if !slices.ContainsFunc(c.Notify, func(n Notifier) bool { return len(n.Match) > 0 }) {
		return nil
	}
	var unheard []string
	for _, pool := range c.Pools {
		if !slices.ContainsFunc(c.Notify, func(n Notifier) bool { return n.Reaches(pool) && n.Match.Matches(pool.Labels) }) {
			unheard = append(unheard, pool.Name)
		}
	}
	if len(unheard) > 0 {
		warnings = append(warnings, fmt.Sprintf("no notifier hears of %s (%s): check the labels, or add a notifier with no match", prose.Plural(len(unheard), "pool"), prose.Names(unheard)))
	}
	if !slices.ContainsFunc(c.Notify, func(n Notifier) bool {
		return n.File == "" && (len(n.Match) == 0 || slices.Contains(n.Alerts, "config"))
	}) {
		warnings = append(warnings, `no notifier hears of the daemon's own alerts: add one with no match to the main file`)
	}
	return warnings
}
