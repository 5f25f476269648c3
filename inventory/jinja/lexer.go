package jinja

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind int

const (
	tokenEnd tokenKind = iota
	tokenText
	tokenPrint // {{
	tokenTag   // {%
	tokenClose // }} or %}
	tokenName
	tokenString
	tokenNumber
	tokenOperator
)

type token struct {
	kind tokenKind
	text string
}

const digitRun = `\d+(?:_\d+)*`

var (
	tagStart    = regexp.MustCompile(`\{[{%#]`)
	rawStart    = regexp.MustCompile(`^\s*raw\s*(?:-%\}\s*|%\})`)
	rawEnd      = regexp.MustCompile(`\{%([-+]?)\s*endraw\s*(?:\+%\}|-%\}\s*|%\}\n?)`)
	integerText = regexp.MustCompile(`^(?i:0b(?:_?[01])+|0o(?:_?[0-7])+|0x(?:_?[\da-f])+|[1-9](?:_?\d)*|0(?:_?0)*)`)
	floatText   = regexp.MustCompile(`^` + digitRun + `(?:(?:\.` + digitRun + `)?[eE][-+]?` + digitRun + `|\.` + digitRun + `)`)
	newlines    = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

func syntaxErrorf(format string, args ...any) failure {
	return failf("template syntax error: "+format, args...)
}

type lexer struct {
	rest   string
	tokens []token
}

// tokenize applies Ansible's settings: trim_blocks is on, lstrip_blocks off.
func tokenize(text string) []token {
	if len(text) > maxTemplateBytes {
		panic(limitf("the template is longer than %d MiB", maxTemplateBytes>>20))
	}
	if strings.HasPrefix(text, "#jinja2:") {
		panic(failf("the '#jinja2:' header is not supported"))
	}
	l := lexer{rest: strings.TrimSuffix(newlines.Replace(text), "\n")}
	for {
		at := tagStart.FindStringIndex(l.rest)
		if at == nil {
			l.text(l.rest, false)
			return append(l.tokens, token{kind: tokenEnd})
		}
		before, opener := l.rest[:at[0]], l.rest[at[1]-1]
		l.rest = l.rest[at[1]:]
		strip := l.skip("-")
		if !strip {
			l.skip("+")
		}
		l.text(before, strip)
		switch {
		case opener == '#':
			l.comment()
		case opener == '{':
			l.code(tokenPrint, "}}")
		case rawStart.MatchString(l.rest):
			l.raw()
		default:
			l.code(tokenTag, "%}")
		}
	}
}

func (l *lexer) emit(kind tokenKind, text string) {
	if len(l.tokens) >= maxTokens {
		panic(limitf("the template has more than %d tokens", maxTokens))
	}
	l.tokens = append(l.tokens, token{kind, text})
}

func (l *lexer) take(kind tokenKind, length int) {
	l.emit(kind, l.rest[:length])
	l.rest = l.rest[length:]
}

func (l *lexer) skip(prefix string) (found bool) {
	l.rest, found = strings.CutPrefix(l.rest, prefix)
	return found
}

func (l *lexer) skipSpace() { l.rest = strings.TrimLeftFunc(l.rest, isSpace) }

func (l *lexer) text(text string, strip bool) {
	if strip {
		text = strings.TrimRightFunc(text, isSpace)
	}
	if text != "" {
		l.emit(tokenText, text)
	}
}

func (l *lexer) comment() {
	body, rest, closed := strings.Cut(l.rest, "#}")
	if !closed {
		panic(syntaxErrorf("the comment is never closed with '#}'"))
	}
	l.rest = rest
	if strings.HasSuffix(body, "-") {
		l.skipSpace()
	} else if !strings.HasSuffix(body, "+") {
		l.skip("\n")
	}
}

func (l *lexer) raw() {
	l.skip(rawStart.FindString(l.rest))
	at := rawEnd.FindStringSubmatchIndex(l.rest)
	if at == nil {
		panic(syntaxErrorf("'raw' is never closed with 'endraw'"))
	}
	l.text(l.rest[:at[0]], l.rest[at[2]:at[3]] == "-")
	l.rest = l.rest[at[1]:]
}

// code reads the inside of {{ }} or {% %}.
func (l *lexer) code(kind tokenKind, closer string) {
	l.emit(kind, "")
	for brackets := 0; ; {
		l.skipSpace()
		if brackets <= 0 && l.close(kind, closer) {
			l.emit(tokenClose, closer)
			return
		}
		first, _ := utf8.DecodeRuneInString(l.rest)
		switch {
		case l.rest == "":
			panic(syntaxErrorf("the expression is never closed with '%s'", closer))
		case first == '\'' || first == '"':
			l.quoted(kind == tokenTag)
		case first >= '0' && first <= '9':
			l.number()
		case first == '_' || unicode.IsLetter(first):
			l.take(tokenName, len(l.rest)-len(strings.TrimLeftFunc(l.rest, isNameRune)))
		default:
			if strings.ContainsRune("([{", first) {
				brackets++
			} else if strings.ContainsRune(")]}", first) {
				brackets--
			}
			l.operator(first)
		}
	}
}

func isNameRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

func (l *lexer) close(kind tokenKind, closer string) bool {
	switch {
	case l.skip("-" + closer):
		l.skipSpace()
	case kind == tokenTag && l.skip("+"+closer):
	case l.skip(closer):
		if kind == tokenTag {
			l.skip("\n")
		}
	default:
		return false
	}
	return true
}

func (l *lexer) number() {
	// In a.0.1 the digits are two indexes.
	afterDot := l.tokens[len(l.tokens)-1] == token{tokenOperator, "."}
	text := floatText.FindString(l.rest)
	if text == "" || afterDot {
		text = integerText.FindString(l.rest)
	}
	l.take(tokenNumber, len(text))
}

func (l *lexer) operator(first rune) {
	switch l.rest[:min(2, len(l.rest))] {
	case "//", "**", "==", "!=", ">=", "<=":
		l.take(tokenOperator, 2)
		return
	}
	if !strings.ContainsRune("+-/*%~[](){}><=.:|,", first) {
		panic(syntaxErrorf("unexpected character %q", first))
	}
	l.take(tokenOperator, 1)
}

// quoted reads a string. Ansible takes backslashes literally inside {{ }},
// and as Python's escapes inside {% %}.
func (l *lexer) quoted(escapes bool) {
	for i := 1; i < len(l.rest); i++ {
		switch l.rest[i] {
		case '\\':
			i++
		case l.rest[0]:
			text := l.rest[1:i]
			if escapes {
				text = unescape(text)
			}
			l.emit(tokenString, text)
			l.rest = l.rest[i+1:]
			return
		}
	}
	panic(syntaxErrorf("a string is never closed"))
}

var escapeSequence = regexp.MustCompile(`(?s)\\(?:[0-7]{1,3}|x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|.)`)

var simpleEscapes = map[byte]string{
	'a': "\a", 'b': "\b", 'f': "\f", 'n': "\n", 'r': "\r", 't': "\t", 'v': "\v", '\\': `\`,
}

func unescape(text string) string {
	return escapeSequence.ReplaceAllStringFunc(text, func(escape string) string {
		digits, base := escape[2:], 16
		switch letter := escape[1]; {
		case simpleEscapes[letter] != "":
			return simpleEscapes[letter]
		case letter == '\n':
			return ""
		case letter == '\'' || letter == '"':
			return escape[1:]
		case letter >= '0' && letter <= '7':
			digits, base = escape[1:], 8
		case !strings.ContainsRune("xuUN", rune(letter)):
			return escape
		}
		code, err := strconv.ParseInt(digits, base, 32)
		if err != nil || !utf8.ValidRune(rune(code)) {
			panic(syntaxErrorf("the escape %s is malformed or not supported", escape))
		}
		return string(rune(code))
	})
}
