// Package command scales workers by running two programs: one that reads their count, and one that sets it.
package command

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/qscaled/qscaled/internal/setting"
)

// Config is a target of type "command".
type Config struct {
	// Read is a program and its arguments. It prints scaler.Workers as JSON.
	Read []string `koanf:"read"`
	// Scale is a program and its arguments, to which the count is added.
	Scale []string `koanf:"scale"`
	// Env holds variables for both programs, each NAME=value.
	Env []string `koanf:"env"`
}

var assignment = regexp.MustCompile(`^[A-Za-z_]\w*=[^\x00]*$`)

// Validate reports every mistake that can be found without I/O.
func (c Config) Validate() error {
	var problems setting.Problems
	checkArguments(&problems, "read", c.Read)
	checkArguments(&problems, "scale", c.Scale)
	for i, entry := range c.Env {
		if !assignment.MatchString(entry) {
			problems.Add(setting.Index("env", i), `must be NAME=value, such as "TOKEN=${TOKEN}" to pass on one of qscaled's own variables`)
		}
	}
	return problems.Err()
}

func checkArguments(problems *setting.Problems, key string, arguments []string) {
	switch {
	case len(arguments) == 0 || strings.TrimSpace(arguments[0]) == "":
		problems.Add(key, `is required: a program and its arguments, such as ["/usr/local/bin/workers", %q]`, key)
	case strings.ContainsRune(strings.Join(arguments, ""), 0):
		problems.Add(key, "has a NUL character, which no program can be given")
	}
}

// ID is the same for two targets that would make the same call to scale. It is a digest, since they may hold secrets.
func (c Config) ID() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q", c.Scale, slices.Sorted(slices.Values(c.Env)))))
}

// RunsPrograms marks settings that only whoever runs qscaled may write.
func (Config) RunsPrograms() {}
