package state

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"github.com/qscaled/qscaled/internal/setting/secret"
)

// TokenFileName is where the commands find the token that the daemon made.
const TokenFileName = "token"

// Token returns the token in dir, making one if there is none that only its owner can read.
// With an error the token still guards the routes, but nobody can learn it.
func Token(dir string) (string, error) {
	path := filepath.Join(dir, TokenFileName)
	if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o077 == 0 {
		if token, err := secret.New("token", "", path).Get(); err == nil {
			return token, nil
		}
	}
	token := rand.Text()
	return token, writeAtomically(dir, TokenFileName, []byte(token+"\n"))
}
