package config

import (
	"bufio"
	"os"
	"regexp"
	"strings"

	"github.com/qscaled/qscaled/internal/setting/utf8text"
)

var contactKey = regexp.MustCompile(`^\s*(listen|state_dir|token|token_file)\s*=`)

// SalvageDaemon reads how to reach the daemon from the valid lines of a broken file, and from the environment.
func SalvageDaemon(path string, environ []string) (Daemon, error) {
	file, err := os.Open(path)
	if err != nil {
		return Daemon{}, err
	}
	defer file.Close()
	load := func(text string) (Daemon, error) {
		return LoadDaemon(Options{Text: []byte(text), Environ: environ})
	}
	kept, lines := "\n", bufio.NewScanner(utf8text.NewReader(file))
	for lines.Scan() {
		line := strings.TrimSpace(lines.Text())
		if strings.HasPrefix(line, "[") {
			break
		}
		if !contactKey.MatchString(line) {
			continue
		}
		if _, err := load(kept + line); err == nil {
			kept += line + "\n"
		}
	}
	if err := lines.Err(); err != nil {
		return Daemon{}, err
	}
	return load(kept)
}
