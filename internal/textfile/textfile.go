// Package textfile turns the bytes of a file into text.
package textfile

import (
	"errors"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrNotText is a file with a zero byte in its text.
var ErrNotText = errors.New("this is not a text file, or it is UTF-16 without a byte order mark\nSave it as UTF-8.")

// Decode drops a byte order mark, and converts UTF-16 that has one. All other bytes stay. The text is returned even with ErrNotText.
func Decode(data []byte) (string, error) {
	// The decoder replaces what it cannot read, and so does not fail.
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if strings.Contains(text, "\x00") {
		return text, ErrNotText
	}
	return text, nil
}
