package config

import (
	"fmt"
	"net"

	"github.com/qscaled/qscaled/internal/setting/secret"
)

// shortestSafeToken is in characters. Nothing limits how fast a caller may guess.
const shortestSafeToken = 16

// Warnings returns one sentence for each setting that is allowed, but probably a mistake. It may read token_file.
func (d Daemon) Warnings() []string {
	host, _, _ := net.SplitHostPort(d.Listen)
	if host == "localhost" || net.ParseIP(host).IsLoopback() {
		return nil
	}
	// With none set, the daemon makes a long one.
	if token, _ := secret.New("token", d.Token, d.TokenFile).Get(); token == "" || len(token) >= shortestSafeToken {
		return nil
	}
	return []string{fmt.Sprintf("the token has fewer than %d characters and listen (%s) is open to other machines, so anyone who guesses it can pause or pin pools: "+
		"use a longer one, such as from `openssl rand -hex 16`", shortestSafeToken, d.Listen)}
}
