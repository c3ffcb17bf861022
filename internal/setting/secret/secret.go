// Package secret reads credentials from a setting or a file, and keeps them out of messages.
package secret

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"

	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/setting/utf8text"
)

const maxFileBytes = 1 << 20

// A Value is a secret given inline or by file. It is safe for concurrent use.
type Value struct {
	key, file string

	mu       sync.Mutex
	text     string
	lastRead os.FileInfo // the file as it was when text was read
}

// New returns the secret held in file or, if file is empty, in inline. They are the values of key and key_file.
func New(key, inline, file string) *Value {
	return &Value{key: key, text: inline, file: file}
}

// Get returns the secret, reading its file again if that has changed.
func (v *Value) Get() (string, error) {
	if v.file == "" {
		return v.text, nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	info, err := os.Stat(v.file)
	if err != nil {
		return "", fmt.Errorf("%w: check the path, or if that is the secret itself, move it to %s", FileError(v.key+"_file", err), v.key)
	}
	if v.lastRead != nil && os.SameFile(v.lastRead, info) && v.lastRead.ModTime().Equal(info.ModTime()) && v.lastRead.Size() == info.Size() {
		return v.text, nil
	}
	text, err := readFile(v.file)
	if err != nil {
		return "", fmt.Errorf("%s_file: %w", v.key, err)
	}
	v.text, v.lastRead = text, info
	return text, nil
}

// FileError reports why the file named in key cannot be used. It leaves out
// the path, since a path that leads nowhere may be a secret put in the wrong key.
func FileError(key string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("%s cannot be read (%w)", key, err)
}

// String hides the secret from anything that formats it.
func (*Value) String() string { return mask }

func readFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(utf8text.NewReader(file), maxFileBytes+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxFileBytes {
		return "", fmt.Errorf("%s is over 1 MiB", path)
	}
	text := strings.TrimSpace(string(data))
	if text == "" {
		return "", fmt.Errorf("%s is empty", path)
	}
	return text, nil
}

// Check records a mistake if key and key_file are both set.
func Check(problems *setting.Problems, key, inline, file string) {
	if inline != "" && file != "" {
		problems.Add(key+"_file", "set %s or %s_file, not both", key, key)
	}
}
