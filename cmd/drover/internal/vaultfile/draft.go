package vaultfile

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/drover-rke2/drover/internal/textfile"
	"github.com/drover-rke2/drover/inventory"
	"github.com/drover-rke2/drover/inventory/vault"
)

const byteOrderMark = "\ufeff"

// Keys are the passwords for an edit. EncryptID, if set, is the vault id of new inline values.
type Keys struct {
	Passwords []vault.Password
	EncryptID string
}

// Draft is a file in the clear, and the way back.
type Draft struct {
	Text []byte
	// Shut says why inline values have stayed encrypted.
	Shut []error
	// Seal returns what the file is to hold after an edit. Its errors quote no clear text.
	Seal func(edited []byte) ([]byte, error)
}

var errEmptied = errors.New("the editor has left an empty text")

// Open decrypts a file, or the inline values in it.
func Open(f File, keys Keys) (*Draft, error) {
	if envelope := whole(f.Content); envelope != nil {
		plain, key, err := vault.Open(envelope, keys.Passwords)
		if err != nil {
			return nil, err
		}
		return wholeDraft(f, plain, key), nil
	}
	if text, _ := textfile.Decode(f.Content); !utf8.ValidString(text) {
		return nil, errNotUTF8
	}
	in, err := openInline(inventory.Text(f.Content), keys)
	if err != nil {
		return nil, err
	}
	text, err := in.clearText()
	return &Draft{[]byte(text), in.shut, func(edited []byte) ([]byte, error) {
		if text, _ := textfile.Decode(edited); !utf8.ValidString(text) {
			return nil, errNotUTF8
		} else if text == "" {
			return nil, errEmptied
		}
		sealed, err := in.seal(inventory.Text(edited))
		if bytes.HasPrefix(f.Content, []byte(byteOrderMark)) {
			sealed = byteOrderMark + sealed
		}
		return withLineEnds(f, sealed), err
	}}, err
}

var errNotUTF8 = errors.New("the text is not valid UTF-8\nSave it as UTF-8.")

// New is the draft of a file that does not exist yet.
func New(path string, key vault.Password) *Draft { return wholeDraft(File{Path: path}, nil, key) }

func wholeDraft(f File, plain []byte, key vault.Password) *Draft {
	return &Draft{Text: plain, Seal: func(edited []byte) ([]byte, error) {
		if len(edited) == 0 {
			return nil, errEmptied
		}
		if err := CheckClear(f.Path, edited); err != nil {
			return nil, errors.New("the text is encrypted already; write the clear text")
		}
		// Once it is encrypted, no linter and no reviewer sees a slip.
		if _, before := parseDocument(inventory.Text(plain)); before == nil && isYAML(f.Path) {
			if err := checkYAML(edited); err != nil {
				return nil, err
			}
		}
		envelope, err := vault.Encrypt(edited, key)
		return withLineEnds(f, string(envelope)), err
	}}
}

func checkYAML(text []byte) error {
	d, err := parseDocument(inventory.Text(text))
	if err != nil {
		return err
	}
	for _, l := range d.leaves {
		if _, tagged := l.vaultID(); tagged && !l.isEnvelope() {
			return l.errorf("this file is encrypted as a whole, so its values take no !vault")
		}
	}
	return nil
}

func isYAML(path string) bool { return slices.Contains([]string{".yml", ".yaml"}, filepath.Ext(path)) }

// withLineEnds gives a text the line ends of a file's first line.
func withLineEnds(f File, text string) []byte {
	if first, _, _ := bytes.Cut(f.Content, []byte("\n")); bytes.HasSuffix(first, []byte("\r")) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return []byte(text)
}
