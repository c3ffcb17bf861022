package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/qscaled/qscaled/internal/setting/utf8text"
)

const maxFileBytes = 8 << 20

// table is a TOML table before it has been given types. Untyped values never leave this package.
type table = map[string]any

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(utf8text.NewReader(file), maxFileBytes+1))
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if len(data) > maxFileBytes {
		return nil, errors.New("the file is over 8 MiB")
	}
	return data, nil
}

// parse reads TOML from UTF-8 text.
func parse(text []byte) (table, error) {
	// The manual allows any line ending. TOML refuses a lone CR, and would keep CRLF inside a multi-line string.
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))

	if root, ok := build(text); ok {
		return root, nil
	}
	// The library says what is wrong, and where.
	root := table{}
	err := toml.Unmarshal(text, &root)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		// The line itself is not shown, because it may hold a password.
		line, column := syntax.Position()
		return nil, fmt.Errorf("line %d, column %d: %s%s", line, column, strings.TrimPrefix(syntax.Error(), "toml: "), syntaxHint(text, line))
	}
	return root, err
}

// syntaxHint guesses why a line is not TOML.
func syntaxHint(text []byte, number int) string {
	lines := strings.Split(string(text), "\n")
	if number < 1 || number > len(lines) {
		return ""
	}
	line, _, _ := strings.Cut(lines[number-1], "#")
	key, value, isAssignment := strings.Cut(line, "=")
	key, value = strings.TrimSpace(key), strings.TrimSpace(value)
	switch {
	case strings.ContainsAny(line, "“”‘’"):
		return ` (use straight quotes: ")`
	case strings.Contains(line, "\u00a0"):
		return " (the line holds a non-breaking space: type a plain one)"
	case strings.HasPrefix(key, "```"):
		return " (remove the Markdown fence lines)"
	case !isAssignment && strings.Contains(line, ":"):
		return " (write key = value)"
	case isAssignment && value != "" && !strings.ContainsAny(value[:1], `"'[{`) && !strings.ContainsAny(key, " :/"):
		return fmt.Sprintf(` (text, durations and percentages need quotes: %s = "...")`, key)
	}
	return ""
}
