package secret_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/qscaled/qscaled/internal/setting/secret"
)

func TestFileIsReadAgainWhenItChanges(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	value := secret.New("token", "", path)
	if _, err := value.Get(); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
	for _, c := range [][2]string{{"\ufefffirst\r\n", "first"}, {"rotated\n", "rotated"}, {"\xff\xfe1\x006\x00\n\x00", "16"}, {"\n", ""}} {
		if err := os.WriteFile(path, []byte(c[0]), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := value.Get(); got != c[1] || (err != nil) != (c[1] == "") {
			t.Errorf("%q read as %q, %v", c[0], got, err)
		}
	}
}

func TestScrub(t *testing.T) {
	for text, want := range map[string]string{
		`dial "redis://app:p@ss@host:6379/0" failed`: `dial "redis://[hidden]@host:6379/0" failed`,
		`Get "https://host/q?key=abc": EOF`:          `Get "https://host/q?[hidden]": EOF`,
		"bad token s3 cr/et, or s3+cr%2Fet":          "bad token [hidden], or [hidden]",
		"connection refused":                         "connection refused",
	} {
		got := secret.Scrub(fmt.Errorf("%s%.0w", text, context.DeadlineExceeded), "s3 cr/et", "")
		if got.Error() != want || !errors.Is(got, context.DeadlineExceeded) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
