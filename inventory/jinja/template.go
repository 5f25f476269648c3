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
	// DirOf, if set, gives that folder for each relative name, which is tried in subfolder first.
	DirOf func(name, subfolder string) (string, error)
	// LookupEnv serves the env lookup. Nil means the process's environment.
	LookupEnv func(name string) (string, bool)
	// Decrypt opens a file that starts with "$ANSIBLE_VAULT;". Its text is secret.
	Decrypt func(ciphertext []byte) ([]byte, error)
	// DecryptFile, if set, is asked about every file in place of Decrypt. It returns content that is not encrypted as it is.
	DecryptFile func(path string, content []byte) (plain []byte, encrypted bool, err error)
	// ParseYAML serves the from_yaml filter, so that it reads as the inventory does.
	ParseYAML func(text string) (any, error)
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
type Template struct {
	body   statement
	source string
}

// Parse checks the syntax of text and prepares it for rendering.
func Parse(text string) (t *Template, err error) {
	defer catch(&err)
	if !IsTemplate(text) {
		return &Template{body: output(constant(text))}, nil
	}
	p := parser{tokens: tokenize(text)}
	body, _ := p.block()
	return &Template{body, text}, nil
}

// Render evaluates the template. One that yields a single expression keeps
// that expression's type, one that yields nothing is nil, and any other is text.
func (t *Template) Render(env Env) (result Result, err error) {
	defer catch(&err)
	s := &state{source: t.source, env: env}
	s.vars = dict{s: s, source: env.Vars}
	s.frame = &s.top
	value := s.capture(t.body)
	if value == omit {
		return Result{}, ErrOmitted
	}
	value = s.export(value)
	if text, ok := value.(string); ok && trailingNewlines(t.source) > trailingNewlines(text) {
		value = text + strings.Repeat("\n", trailingNewlines(t.source)-trailingNewlines(text))
	}
	return Result{value, s.secret}, nil
}

func trailingNewlines(text string) int { return len(text) - len(strings.TrimRight(text, "\n")) }
