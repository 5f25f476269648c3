package sshconfig

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
)

// directive is one line of a file, or one option of a command line.
type directive struct {
	// where is file:line, or the argument.
	where string
	// keyword is in lower case.
	keyword string
	// text is the rest of the line, and words is the same once split.
	text  string
	words []string
	// literal is set where the value holds no tokens.
	literal bool
}

func (d directive) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", d.where, fmt.Errorf(format, args...))
}

func parseFile(file string) ([]directive, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var directives []directive
	for i, line := range strings.Split(string(text), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		d, err := parseLine(fmt.Sprintf("%s:%d", file, i+1), line)
		if err != nil {
			return nil, err
		}
		directives = append(directives, d)
	}
	return directives, nil
}

func parseLine(where, line string) (directive, error) {
	end := strings.IndexAny(line+" ", " \t=")
	d := directive{where: where, keyword: strings.ToLower(line[:end])}
	d.text = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(line[end:]), "="))
	var err error
	if d.words, err = splitWords(d.text); err != nil {
		return d, d.errorf("%w", err)
	}
	if len(d.words) == 0 {
		return d, d.errorf("%s needs a value", line[:end])
	}
	return d, nil
}

// splitWords splits a value as ssh does, up to a comment.
func splitWords(text string) ([]string, error) {
	var words []string
	var word []byte
	var quote byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case word == nil && c == '#':
			return words, nil
		case quote == 0 && strings.IndexByte(" \t\n", c) >= 0:
			if word != nil {
				words, word = append(words, string(word)), nil
			}
		case c == '\\' && i+1 < len(text) && (strings.IndexByte(`'"\`, text[i+1]) >= 0 || quote == 0 && text[i+1] == ' '):
			i++
			word = append(word, text[i])
		case quote == 0 && (c == '"' || c == '\''):
			quote, word = c, append([]byte{}, word...)
		case quote != 0 && c == quote:
			quote = 0
		default:
			word = append(word, c)
		}
	}
	if quote != 0 {
		return nil, errors.New("a quote is not closed")
	}
	if word != nil {
		words = append(words, string(word))
	}
	return words, nil
}

// The option letters of ssh that take a value, and those that do not.
const (
	valueLetters  = "BbcDEeFIiJLlmOoPpQRSWw"
	switchLetters = "1246AaCfGgKkMNnqsTtVvXxYyZ"
)

// letterKeywords are the option letters that matter here.
var letterKeywords = map[byte]string{'i': "identityfile", 'J': "proxyjump", 'l': "user", 'P': "tag", 'p': "port"}

// parseArguments turns a command line into directives, and picks out the first -F.
func parseArguments(args []string) (directives []directive, configFile string, err error) {
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		if len(arg) < 2 || arg[0] != '-' {
			return nil, "", fmt.Errorf("the SSH argument %q is not an option\nCheck the quotes in ansible_ssh_common_args and its kin.", arg)
		}
		letters := strings.TrimLeft(arg[1:], switchLetters)
		for letter, family := range map[string]string{"4": "inet", "6": "inet6"} {
			if strings.Contains(arg[:len(arg)-len(letters)], letter) {
				directives = append(directives, directive{where: arg, keyword: "addressfamily", words: []string{family}})
			}
		}
		if letters == "" {
			continue
		}
		letter, value := letters[0], letters[1:]
		if strings.IndexByte(valueLetters, letter) < 0 {
			return nil, "", fmt.Errorf("ssh has no option -%c, as in the argument %q", letter, arg)
		}
		if value == "" {
			if len(args) == 0 {
				return nil, "", fmt.Errorf("the SSH argument -%c needs a value", letter)
			}
			value, args = args[0], args[1:]
		}
		where := fmt.Sprintf("SSH argument -%c", letter)
		switch keyword := letterKeywords[letter]; {
		case letter == 'F':
			configFile = cmp.Or(configFile, value)
		case letter == 'o':
			d, err := parseLine(where, strings.TrimSpace(value))
			if err != nil {
				return nil, "", err
			}
			directives = append(directives, d)
		case letter == 'i':
			directives = append(directives, directive{where: where, keyword: keyword, words: []string{strings.ReplaceAll(value, "%", "%%")}})
		case keyword != "":
			directives = append(directives, directive{where: where, keyword: keyword, text: value, words: []string{value}, literal: letter == 'l'})
		}
	}
	return directives, configFile, nil
}
