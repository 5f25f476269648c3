package inventory

import (
	"errors"
	"os"
	"strings"
)

var extraOrigin = Origin{File: "-e"}

// extraVariables reads one -e. Its messages quote no values, which may be passwords.
func (l *loader) extraVariables(argument string) (variables []*variable) {
	if path, ok := strings.CutPrefix(argument, "@"); ok {
		return l.readVarsFile(ExpandPath(path))
	}
	if argument = strings.TrimSpace(argument); strings.HasPrefix(argument, "{") || strings.HasPrefix(argument, "[") {
		variables = l.parseVariables(decodeFile(extraOrigin.File, []byte(argument)))
		for _, v := range variables {
			v.origin = extraOrigin
		}
		return variables
	}
	words, err := assignmentWords(argument)
	if err != nil {
		l.fail(&Error{extraOrigin, err})
	}
	for i, word := range words {
		word, _ = unescape(word)
		name, text, ok := strings.Cut(word, "=")
		if !ok || name == "" {
			hint := "Quote a value that holds spaces twice: -e \"name='a b'\"."
			if _, err := os.Stat(argument); err == nil {
				hint = "To read a file, write -e @" + argument + "."
			}
			l.fail(extraOrigin.errorf("expected name=value, @file or a JSON map, but word %d is none of these\n%s", i+1, hint))
			break
		}
		if last := len(text) - 1; last > 0 && text[0] == text[last] && (text[0] == '"' || text[0] == '\'') {
			text = text[1:last]
		}
		variables = append(variables, &variable{name: name, value: textOrTemplate(text, extraOrigin), text: text, origin: extraOrigin})
	}
	return variables
}

// assignmentWords splits at spaces outside quotes and Jinja's brackets, and keeps both.
func assignmentWords(text string) (words []string, err error) {
	var open byte
	start, depth := 0, 0
	for i := 0; i < len(text); i++ {
		switch c, pair := text[i], text[i:min(i+2, len(text))]; {
		case pair == `\"` || pair == `\'`:
			i++
		case open != 0:
			if c == open {
				open = 0
			}
		case c == '"' || c == '\'':
			open = c
		case pair == "{{" || pair == "{%" || pair == "{#":
			depth, i = depth+1, i+1
		case depth > 0 && (pair == "}}" || pair == "%}" || pair == "#}"):
			depth, i = depth-1, i+1
		case depth == 0 && (c == ' ' || c == '\n'):
			if i > start {
				words = append(words, text[start:i])
			}
			start = i + 1
		}
	}
	if open != 0 || depth > 0 {
		return nil, errors.New("a quotation mark or a template is not closed")
	}
	if start < len(text) {
		words = append(words, text[start:])
	}
	return words, nil
}
