package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
)

// JSON returns the same value on one line, with the control characters that JSON allows raw escaped too.
func JSON(document []byte) (string, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, document); err != nil {
		return "", err
	}
	var text strings.Builder
	for _, r := range compact.String() {
		if r >= '\x7f' && isControl(r) {
			fmt.Fprintf(&text, `\u%04x`, r)
		} else {
			text.WriteRune(r)
		}
	}
	return text.String() + "\n", nil
}
