package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/hashicorp/go-multierror"

	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/secret"
)

func TestNoCauseOfAnErrorIsLost(t *testing.T) {
	run := exit.With(exit.Failed, multierror.Append(errors.New("s1 failed"), errors.New("s2 failed")))
	for want, err := range map[string]error{
		"error: one\n  two\n":                                                errors.Join(errors.New("one"), errors.New("two")),
		"error: s1 failed\nerror: s2 failed\n":                               errors.Join(run, nil),
		"error: s1 failed\nerror: s2 failed\nerror: the copy is not wiped\n": errors.Join(run, errors.New("the copy is not wiped")),
		"error: s1 failed\nerror: s2 failed\nerror: s3 failed\n":             exit.With(exit.Failed, errors.Join(run, multierror.Append(nil, errors.New("s3 failed")))),
	} {
		var out strings.Builder
		if printError(&out, maskError(err, &secret.Masker{})); out.String() != want {
			t.Errorf("got:\n%swant:\n%s", &out, want)
		}
	}
}
