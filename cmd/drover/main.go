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

// printError gives each of several collected errors a paragraph of its own.
func printError(w io.Writer, err error) {
	if err == nil || err.Error() == "" {
		return
	}
	for _, cause := range causesOf(err) {
		fmt.Fprintln(w, "error:", strings.ReplaceAll(strings.TrimSpace(cause.Error()), "\n", "\n  "))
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
