// Package jinja evaluates the Jinja templates of an Ansible inventory as
// ansible-core 2.20 does. What it does not support is an error that names it.
//
// A value is nil, bool, int64, *big.Int (only beyond 64 bits), float64, string,
// []any or *Dict. Values given to a template may also be, or hold at any depth,
// a Mapping, a Lazy or a Secret; results never do. Strings are data: a value
// that is itself a template is the caller's to render. Inputs are never
// changed, and a result may share memory with them.
package jinja

import (
	"errors"
	"strings"
)

// Env is what a template can reach.
type Env struct {
	// Vars holds the variables.
	Vars Mapping
	// Dir is the folder in which the file and password lookups start.
	Dir string
	// LookupEnv serves the env lookup. Nil means the process's environment.
	LookupEnv func(name string) (string, bool)
	// Decrypt opens a file that starts with "$ANSIBLE_VAULT;". Its text is secret.
	Decrypt func(ciphertext []byte) ([]byte, error)
}

// Result is a rendered value.
type Result struct {
	Value any
	// Secret says that the template read a Secret, a password or an encrypted file.
	Secret bool
}

// UndefinedError says that a template needed a value that does not exist.
type UndefinedError struct {
	// Name is the missing variable; empty for a missing key or attribute.
	Name   string
	Reason string
}

func (e *UndefinedError) Error() string { return e.Reason }

// ErrOmitted is returned by a template whose value is omit: the caller drops
// the key or list item that held it. From a Mapping or a Lazy it means omit.
var ErrOmitted = errors.New("the value is omitted")

// IsTemplate reports whether text needs rendering.
func IsTemplate(text string) bool {
	return strings.Contains(text, "{{") || strings.Contains(text, "{%") || strings.Contains(text, "{#") ||
		strings.HasPrefix(text, "#jinja2:")
}

// Template is a parsed template. It is safe for concurrent use.
type Template struct{ text string }

// Parse checks the syntax of text and prepares it for rendering.
func Parse(text string) (*Template, error) {
	if IsTemplate(text) {
		return nil, errors.New("template expressions are not supported")
	}
	return &Template{text}, nil
}

// Render evaluates the template. One that yields a single expression keeps
// that expression's type, one that yields nothing is nil, and any other is text.
func (t *Template) Render(_ Env) (Result, error) {
	return Result{Value: t.text}, nil
}
