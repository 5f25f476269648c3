package remote

import (
	"embed"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/drover-rke2/drover/internal/shell"
)

//go:embed scripts
var scriptFiles embed.FS

var script = shell.Embedded(scriptFiles)

var curlEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// CurlOption is a line for curl -K, by which a secret stays off its command line.
func CurlOption(name, value string) string { return name + ` = "` + curlEscaper.Replace(value) + `"` }

// printfEscaper prepares bytes for printf's %b, which reads backslashes and is a shell's only way to a NUL.
var printfEscaper = strings.NewReplacer(`\`, `\\`, "\x00", `\0000`)

// WriteFileScript returns one shell command, with its newline, that replaces a file atomically and makes its
// parent folders. The content passes only through printf, which is built into the shell.
func WriteFileScript(path string, mode fs.FileMode, content []byte) string {
	return replaceFileScript(path, mode, printfEscaper.Replace(string(content)), "")
}

// replaceFileScript takes the content or, where it comes as input, its size. Its variables stay in a subshell.
func replaceFileScript(file string, mode fs.FileMode, content, size string) string {
	folder := path.Dir(file)
	return "(" + script("replace-file", shell.Vars{
		"file": file, "folder": folder, "stem": path.Join(folder, "."+path.Base(file)+".drover-"),
		"mode": fmt.Sprintf("%04o", uint32(mode.Perm())), "content": content, "size": size,
	}) + ")\n"
}
