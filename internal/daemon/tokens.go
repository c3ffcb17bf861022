package daemon

import (
	"github.com/qscaled/qscaled/internal/api/web"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/setting/secret"
	"github.com/qscaled/qscaled/internal/store/state"
)

func (d *Daemon) setToken(c config.Daemon) {
	if c.Token == "" && c.TokenFile == "" {
		var err error
		if c.Token, err = state.Token(d.disk.dir); err != nil {
			d.log.Warn("cannot write the token, so pause and pin will be refused: set token_file, or make state_dir writable", "error", err)
		}
	}
	d.token.Store(secret.New("token", c.Token, c.TokenFile))
}

func (d *Daemon) setNamedTokens(tokens []config.Token) {
	named := make([]web.NamedToken, len(tokens))
	for i, token := range tokens {
		named[i] = web.NamedToken{Name: token.Name, Get: token.Secret().Get, Match: token.Match}
	}
	d.namedTokens.Store(&named)
}
