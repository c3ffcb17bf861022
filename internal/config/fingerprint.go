package config

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

// loginKey matches the keys that hold credentials. Changing them does not change which queue is read.
var loginKey = regexp.MustCompile(`username|password|token|credentials|headers|^tls$`)

// Fingerprints returns two hashes: one of the pool's sources and target, and one of its policy. They show whether
// saved state still applies. They cover only keys that are set, so a key added by a later release does not change them.
func (p Pool) Fingerprints() (adapters, policy string) {
	lines := []string{p.Target.Type, p.TargetID()}
	for i, source := range p.Sources {
		lines = append(lines, describe(setting.Index(source.Type, i), reflect.ValueOf(source.Settings))...)
	}
	return digest(lines), digest(describe("", reflect.ValueOf(p.Policy)))
}

func describe(path string, value reflect.Value) (lines []string) {
	switch value = reflect.Indirect(value); {
	case value.Kind() == reflect.Slice:
		for i := range value.Len() {
			lines = append(lines, describe(setting.Index(path, i), value.Index(i))...)
		}
	case value.Kind() == reflect.Struct && len(fieldsOf(value)) > 0:
		for _, f := range fieldsOf(value) {
			if !f.value.IsZero() && !loginKey.MatchString(f.key) {
				lines = append(lines, describe(setting.Join(path, f.key), f.value)...)
			}
		}
	default:
		lines = []string{secret.ScrubText(fmt.Sprint(path, "=", value))}
	}
	return lines
}

func digest(lines []string) string {
	slices.Sort(lines)
	sum := sha256.Sum256([]byte(strings.Join(lines, "\n")))
	return hex.EncodeToString(sum[:8])
}
