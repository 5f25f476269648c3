package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/hashicorp/go-multierror"
)

func TestRepeatedAdviceIsPrintedOnce(t *testing.T) {
	var all *multierror.Error
	for _, text := range []string{"a: refused\nCheck the key.", "b: refused\nCheck the key.", "c failed:\ndisk full", "d failed:\ndisk full"} {
		all = multierror.Append(all, errors.New(text))
	}
	var got strings.Builder
	printError(&got, all)
	const want = "error: a: refused\nerror: b: refused\n  Check the key.\nerror: c failed:\n  disk full\nerror: d failed:\n  disk full\n"
	if got.String() != want {
		t.Errorf("got:\n%s", &got)
	}
}
