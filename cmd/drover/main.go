// Command drover builds and operates RKE2 clusters from a Kubespray-shaped inventory.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/hashicorp/go-multierror"

	"github.com/drover-rke2/drover/internal/exit"
)

func main() {
	os.Exit(run())
}

// run is the one place where errors become messages and exit codes.
func run() int {
	err := newRootCommand().ExecuteContext(context.Background())
	printError(os.Stderr, err)
	return int(exit.CodeOf(err))
}

// printError gives each of several collected errors a paragraph of its own. Where errors in a row end with the same advice,
// as when every host refuses the login, only the last has it.
func printError(w io.Writer, err error) {
	if err == nil || err.Error() == "" {
		return
	}
	causes := causesOf(err)
	for i, cause := range causes {
		text := strings.TrimSpace(cause.Error())
		if first, advice, _ := strings.Cut(text, "\n"); i+1 < len(causes) && !strings.HasSuffix(first, ":") {
			if _, next, _ := strings.Cut(strings.TrimSpace(causes[i+1].Error()), "\n"); advice == next {
				text = first
			}
		}
		fmt.Fprintln(w, "error:", strings.ReplaceAll(text, "\n", "\n  "))
	}
}

// causesOf takes apart the collections of errors in err, and keeps whatever was joined to them.
func causesOf(err error) (causes []error) {
	several, collects := errors.AsType[*multierror.Error](err)
	switch {
	case !collects:
		return []error{err}
	case err.Error() == several.Error():
		return several.Errors
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			causes = append(causes, causesOf(part)...)
		}
		return causes
	}
	return causesOf(errors.Unwrap(err))
}
