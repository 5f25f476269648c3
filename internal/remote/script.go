package remote

import (
	"fmt"
	"io/fs"
	"path"
	"strings"
)

// Quote makes text one word of a POSIX shell.
func Quote(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

var curlEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// CurlOption is a line for curl -K, by which a secret stays off its command line.
func CurlOption(name, value string) string { return name + ` = "` + curlEscaper.Replace(value) + `"` }

// printfEscaper prepares bytes for printf's %b, which reads backslashes and is a shell's only way to a NUL.
var printfEscaper = strings.NewReplacer(`\`, `\\`, "\x00", `\0000`)

// WriteFileScript returns one shell command, with its newline, that replaces a file atomically and makes its
// parent folders. The content passes only through printf, which is built into the shell.
func WriteFileScript(path string, mode fs.FileMode, content []byte) string {
	return replaceFileScript(path, mode, "printf %b "+Quote(printfEscaper.Replace(string(content)))+` >"$part"`)
}

// replaceFileScript wraps fill, a command that writes to "$part". It does not lean on set -e, which a caller's
// "if" or "||" would turn off. What a killed run left behind is swept away by the next.
func replaceFileScript(file string, mode fs.FileMode, fill string) string {
	folder := path.Dir(file)
	stem := Quote(path.Join(folder, "."+path.Base(file)+".drover-"))
	return fmt.Sprintf(`(part=%[1]s$$
{ [ -d %[2]s ] || mkdir -p -- %[2]s; } && rm -f -- %[1]s* && umask 077 && set -C && %[3]s &&
chmod %04[4]o -- "$part" && sync -- "$part" && mv -fT -- "$part" %[5]s || { rm -f -- "$part"; exit 1; })
`, stem, Quote(folder), fill, uint32(mode.Perm()), Quote(file))
}
