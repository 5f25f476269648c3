// Package exit ties errors to drover's exit codes.
package exit

import (
	"errors"
	"fmt"

	"github.com/hashicorp/go-multierror"
)

type Code int

const (
	Done        Code = 0
	Failed      Code = 1
	Pending     Code = 2
	Refused     Code = 3
	Unconfirmed Code = 4
	Locked      Code = 5
	Interrupted Code = 130
)

// Meanings explains each code, in order, for help texts.
var Meanings = []struct {
	Code Code
	Text string
}{
	{Done, "done"},
	{Failed, "failed, or unhealthy"},
	{Pending, "changes pending (--detailed-exitcode only)"},
	{Refused, "refused before any change"},
	{Unconfirmed, "confirmation missing or wrong"},
	{Locked, "locked by another run"},
	{Interrupted, "interrupted"},
}

type codedError struct {
	code Code
	err  error
}

func (e *codedError) Unwrap() error { return e.err }

func (e *codedError) Error() string {
	if e.err == nil {
		return ""
	}
	return e.err.Error()
}

// With gives err an exit code. It returns nil for nil.
func With(code Code, err error) error {
	if err == nil {
		return nil
	}
	return &codedError{code, err}
}

// Quiet ends a command with a code and no message, once its report has said it all.
func Quiet(code Code) error { return &codedError{code: code} }

// Refuse marks err as a refusal that came before any change. It returns nil for nil.
func Refuse(err error) error { return With(Refused, err) }

func Refusef(format string, args ...any) error { return Refuse(fmt.Errorf(format, args...)) }

// CodeOf returns the exit code that err asks for. An unmarked error is a failure.
func CodeOf(err error) Code {
	if err == nil {
		return Done
	}
	if coded, ok := errors.AsType[*codedError](err); ok {
		return coded.code
	}
	return Failed
}

// Causes takes apart the collections of errors in err, and keeps whatever was joined to them.
func Causes(err error) (causes []error) {
	several, collects := errors.AsType[*multierror.Error](err)
	switch {
	case !collects:
		return []error{err}
	case err.Error() == several.Error():
		return several.Errors
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			causes = append(causes, Causes(part)...)
		}
		return causes
	}
	return Causes(errors.Unwrap(err))
}
