package inventory

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/textfile"
	"github.com/drover-rke2/drover/inventory/vault"
)

const byteOrderMark = "\ufeff"

var errNotUTF8 = errors.New("this line is not valid UTF-8\nSave the file as UTF-8.")

// file is the text of a file, decrypted, in UTF-8 and with Unix line ends.
type file struct {
	path, text string
	secret     bool
	// marked says that it began with UTF-8's byte order mark.
	marked bool
	// lossy says that bytes of another encoding became U+FFFD. That is harmless in comments only.
	lossy bool
	// locked says why a file of SOPS is still encrypted. layout is the encrypted form of one that is not.
	locked *Error
	layout *yaml.Node
}

func (f *file) at(line int) Origin { return Origin{f.path, line} }

// garbled reports whether text from this file has lost characters.
func (f *file) garbled(text string) bool {
	return f.lossy && strings.ContainsRune(text, utf8.RuneError)
}

// variables turns the entries of a map into definitions.
func (f *file) variables(m mapping) []*variable {
	return pick.Map(m, func(e entry) *variable {
		return &variable{name: scalarText(e.key), value: e.value, text: e.text, origin: f.at(e.line), secret: f.secret}
	})
}

// readFile returns nil after a failure.
func (l *loader) readFile(path string) *file {
	data, err := readLimited(path)
	if err != nil {
		l.fail(fileError(path, err))
		return nil
	}
	f := l.decrypt(decodeFile(path, data), data)
	if f == nil {
		return nil
	}
	if i := strings.IndexByte(f.text, 0); i >= 0 {
		l.fail(&Error{f.at(1 + strings.Count(f.text[:i], "\n")), textfile.ErrNotText})
		return nil
	}
	return f
}

func withVaultHint(err error) error {
	if errors.Is(err, vault.ErrNoPassword) {
		return fmt.Errorf("%w\nGive --vault-password-file, --vault-id or --ask-vault-pass.", err)
	}
	return err
}

var errTooLarge = errors.New("larger than the limit, which is 8 MB for INI and YAML and 64 MB for JSON")

func readLimited(path string) ([]byte, error) {
	handle, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	info, err := handle.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > maxJSONBytes {
		return nil, errTooLarge
	}
	return readAtMost(handle, info.Size())
}

// readAtMost reads no further than the limit for the text's format. The size is a hint: a pipe has none.
func readAtMost(r io.Reader, size int64) ([]byte, error) {
	buffer := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	if _, err := buffer.ReadFrom(io.LimitReader(r, maxTextBytes+1)); err != nil || buffer.Len() <= maxTextBytes {
		return buffer.Bytes(), err
	}
	if !bytes.HasPrefix(bytes.TrimLeft(buffer.Bytes(), byteOrderMark+" \t\r\n"), []byte("{")) {
		return nil, errTooLarge
	}
	if size == 0 {
		// Growing step by step would take twice the memory.
		buffer.Grow(maxJSONBytes - maxTextBytes + bytes.MinRead)
	}
	switch _, err := buffer.ReadFrom(io.LimitReader(r, maxJSONBytes-maxTextBytes)); {
	case err != nil:
		return nil, err
	case buffer.Len() > maxJSONBytes:
		return nil, errTooLarge
	case bytes.Count(buffer.Bytes(), []byte(",")) > maxValues:
		return nil, errTooManyValues
	}
	return buffer.Bytes(), nil
}

var unixLineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Text decodes a file as people save it: UTF-8, or UTF-16 with a byte order mark, with any line ends.
func Text(data []byte) string { return decodeFile("", data).text }

func decodeFile(path string, data []byte) *file {
	text, _ := textfile.Decode(data) // the callers look for zero bytes
	f := &file{path: path, text: strings.TrimLeft(text, byteOrderMark), marked: bytes.HasPrefix(data, []byte(byteOrderMark))}
	if !utf8.ValidString(f.text) {
		f.text, f.lossy = strings.ToValidUTF8(f.text, string(utf8.RuneError)), true
	}
	if strings.Contains(f.text, "\r") {
		f.text = unixLineEnds.Replace(f.text)
	}
	return f
}

// ExpandPath replaces a leading ~ and the environment variables that are set, as Ansible does in the paths it is given.
func ExpandPath(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		path = "${HOME}" + path[1:]
	}
	return os.Expand(path, func(name string) string {
		if value, ok := os.LookupEnv(name); ok {
			return value
		}
		return "$" + name
	})
}

// absolute falls back to the path itself, where there is no working folder.
func absolute(path string) string {
	abs, _ := filepath.Abs(path)
	return cmp.Or(abs, path)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
