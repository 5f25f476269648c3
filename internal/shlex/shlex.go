// Package shlex splits text into words as Python's shlex does, which is how Ansible reads host lines and SSH arguments.
package shlex

import (
	"errors"
	"strings"
)

// ErrLastBackslash is text that ends in a backslash.
var ErrLastBackslash = errors.New("the line ends in a backslash")

// Split heeds quotes and backslashes, and expands nothing.
func Split(text string) ([]string, error) { return split(text, false) }

// SplitUpToComment is Split that stops at an unquoted '#', even inside a word.
func SplitUpToComment(text string) ([]string, error) { return split(text, true) }

func split(text string, comments bool) ([]string, error) {
	var words []string
	var word []byte
	var open byte
	started := false
scan:
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case open != 0 && c == open:
			open = 0
		case c == '\\' && open != '\'':
			if i++; i == len(text) {
				return nil, ErrLastBackslash
			}
			if open != 0 && text[i] != open && text[i] != '\\' {
				word = append(word, c)
			}
			word, started = append(word, text[i]), true
		case open != 0:
			word = append(word, c)
		case c == '"' || c == '\'':
			open, started = c, true
		case c == '#' && comments:
			break scan
		case strings.IndexByte(" \t\r\n", c) < 0:
			word, started = append(word, c), true
		case started:
			words, word, started = append(words, string(word)), word[:0], false
		}
	}
	if open != 0 {
		return nil, errors.New("a quotation mark is not closed")
	}
	if started {
		words = append(words, string(word))
	}
	return words, nil
}
