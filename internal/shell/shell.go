// Package shell gives embedded scripts their inputs. A value reaches a script only as a quoted variable, and never as its text.
package shell

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Vars are a script's inputs. A value is a text or a number. A []string arrives as one item a line.
type Vars map[string]any

// Quote makes text one word of a POSIX shell.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// Join quotes each word, and puts a space between them.
func Join(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return strings.Join(quoted, " ")
}

// Scripts returns the text of a script, after the assignments of its inputs.
type Scripts func(name string, vars Vars) string

var (
	comment  = regexp.MustCompile(`(?m)^[ \t]*#.*\n`)
	sourcing = regexp.MustCompile(`(?m)^\. \./([\w-]+)\.sh\n`)
)

// Embedded serves the files scripts/NAME.sh. Lines of comment are left out, and a line ". ./OTHER.sh" stands for that script.
func Embedded(files fs.FS) Scripts {
	var read func(name string) string
	read = func(name string) string {
		text, err := fs.ReadFile(files, "scripts/"+name+".sh")
		if err != nil {
			panic(err) // the name is a constant of the program
		}
		return sourcing.ReplaceAllStringFunc(comment.ReplaceAllString(string(text), ""), func(line string) string {
			return read(sourcing.FindStringSubmatch(line)[1])
		})
	}
	var texts sync.Map
	return func(name string, vars Vars) string {
		var script strings.Builder
		for _, key := range slices.Sorted(maps.Keys(vars)) {
			value := vars[key]
			if lines, isList := value.([]string); isList {
				value = strings.Join(lines, "\n")
			}
			script.WriteString(key + "=" + Quote(fmt.Sprint(value)) + "\n")
		}
		text, known := texts.Load(name)
		if !known {
			text, _ = texts.LoadOrStore(name, read(name))
		}
		return script.String() + text.(string)
	}
}

// Args goes ahead of a script, and gives it words as "$@". Unlike a list in Vars, a word may hold a line break.
func Args(words ...string) string { return strings.TrimSuffix("set -- "+Join(words), " ") + "\n" }

// Runner runs a script as root on one host.
type Runner interface {
	Run(ctx context.Context, script string) ([]byte, error)
}
