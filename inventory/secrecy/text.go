package secrecy

import (
	"encoding/base64"
	"errors"
	"regexp"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
)

// Find returns the secret parts of a value at this place: all of it, or what its text gives away. The text may be a whole file or a log.
func (p Place) Find(text string) []Span {
	return Merge(p.settings(text), shaped(text), logins(text), assignments(text, false))
}

// FindInProse is Find for a message, in which "token: none was given" sets nothing.
func FindInProse(text string) []Span {
	return Merge(shaped(text), logins(text), assignments(text, true))
}

var (
	jinjaTag = regexp.MustCompile(`(?s)\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}`)
	// jinjaLiteral is a text that an expression gives out, as against an argument.
	jinjaLiteral = regexp.MustCompile(`(?:\{\{-?|\b(?:default|d)\()\s*['"]([^'"]+)['"]`)
	filler       = regexp.MustCompile(`^(\W*|/.*|Bearer|Basic)$`)
)

// FindInTemplate is Find for Jinja that is not rendered. A tag only names a secret; the text beside it may be one.
func (p Place) FindInTemplate(text string) []Span {
	const blank = "\x00"
	literal := jinjaTag.ReplaceAllStringFunc(text, func(tag string) string { return strings.Repeat(blank, len(tag)) })
	spans := append(shaped(text), pick.Where(logins(text), func(s Span) bool { return !strings.ContainsAny(s.Of(text), "{}'") })...)
	for _, s := range p.Find(literal) {
		if !strings.Contains(s.Of(literal), blank) {
			spans = append(spans, s)
			continue
		}
		at := s.From
		for part := range strings.SplitSeq(s.Of(literal), blank) {
			if beside := (Span{at, at + len(part)}).trimmed(text); !filler.MatchString(beside.Of(text)) {
				spans = append(spans, beside)
			}
			at += len(part) + 1
		}
		for _, m := range jinjaLiteral.FindAllStringSubmatchIndex(s.Of(text), -1) {
			if given := (Span{s.From + m[2], s.From + m[3]}); credential.holds(given.Of(text)) {
				spans = append(spans, given)
			}
		}
	}
	return Merge(spans)
}

// Outline returns a template's own text, with Mask for each expression, as a model for Beyond.
func Outline(template string) string {
	return jinjaTag.ReplaceAllStringFunc(template, func(tag string) string {
		if strings.HasPrefix(tag, "{{") {
			return Mask
		}
		return ""
	})
}

// shapes are credentials that their form gives away; a group is the secret part. Each starts with a literal, which makes it fast.
var shapes = pick.Map([]string{
	// A key may be cut off.
	`-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?:(?s:.*?)-----END [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----|(?:(?:\s|\\n)*[\w+/=]+)*)`,
	base64PEM + `[A-Za-z0-9+/=]+`, `AGE-SECRET-KEY-1\w+`, `K10[0-9a-f]{64}::[^\s"']+`, `eyJ[\w-]{8,}\.[\w-]+\.[\w-]*`,
	`AKIA[0-9A-Z]{16}\b`, `ASIA[0-9A-Z]{16}\b`, `hv[sb]\.[\w-]{20,}`, `gh[pousr]_\w{20,}`, `github_pat_\w{20,}`, `glpat-[\w-]{20,}`,
	`hooks\.slack\.com/services/([\w/]+)`, `Bearer ([\w.~+/=-]{8,})`, `Basic ([\w.~+/=-]{8,})`,
}, regexp.MustCompile)

// base64PEM is how "-----BEGIN " starts in base64.
const base64PEM = "LS0tLS1CRUdJTi"

func shaped(text string) (spans []Span) {
	const shortest = 14
	if len(text) < shortest {
		return nil
	}
	for _, shape := range shapes {
		if prefix, _ := shape.LiteralPrefix(); !strings.Contains(text, prefix) {
			continue
		}
		for _, m := range shape.FindAllStringSubmatchIndex(text, -1) {
			s := Span{m[len(m)-2], m[len(m)-1]}
			found, inWord := s.Of(text), m[0] > 0 && isAlnum(text[m[0]-1]) && text[m[0]] != '-'
			if strings.HasPrefix(found, base64PEM) {
				pem, _ := base64.StdEncoding.DecodeString(found) // as far as it goes
				found = ""
				if strings.Contains(string(pem), "PRIVATE KEY") {
					found = string(pem)
				}
			}
			if !inWord && !plainWord.MatchString(found) {
				spans = append(spans, s)
			}
		}
	}
	return spans
}

var (
	plainWord = regexp.MustCompile(`^([A-Z]?[a-z]{0,15}|[A-Z]{1,3})[.:]?$`)
	withAt    = regexp.MustCompile("[^\\s\"`]*@[^\\s\"`]*")
	scheme    = regexp.MustCompile(`[A-Za-z][A-Za-z0-9+]*://`)
	port      = regexp.MustCompile(`^\d{2,5}[/,;? ]`)
	// wholeURL is a value that is one URL, so that its password may hold spaces and quotes.
	wholeURL = regexp.MustCompile(`^([a-z+]+://)([^\s:/@]*:.*@\S+)$`)
	// notAUser stands before a mail address.
	notAUser = regexp.MustCompile(`(?i)\b(mailto|e?mail|sips?|group|oidc|serviceAccount)$`)
	// urlToken is a token in the place of a user's name, as Git's hosts take it. Its length tells it from a name.
	urlToken = regexp.MustCompile(`^[\w.~%-]{20,}$`)
)

// logins finds the password in user:password@host, with or without a scheme.
func logins(text string) (spans []Span) {
	if !strings.Contains(text, "@") {
		return nil
	}
	for _, word := range withAt.FindAllStringIndex(text, -1) {
		from, before := word[0], ""
		for _, next := range append(scheme.FindAllStringIndex(text[word[0]:word[1]], -1), []int{word[1] - word[0], word[1] - word[0]}) {
			spans = append(spans, Shift(login(before, text[from:word[0]+next[0]]), from)...)
			from, before = word[0]+next[1], text[word[0]+next[0]:word[0]+next[1]]
		}
	}
	if m := wholeURL.FindStringSubmatch(text); m != nil && spans == nil {
		return Shift(login(m[1], m[2]), len(m[1]))
	}
	return spans
}

// login goes to the last '@' that is not an image's digest, since people do not escape their passwords.
func login(scheme, address string) []Span {
	address, _, _ = strings.Cut(address, "@sha256:")
	at := strings.LastIndexByte(address, '@')
	if at < 0 {
		return nil
	}
	if strings.HasPrefix(scheme, "http") && urlToken.MatchString(address[:at]) {
		return []Span{{0, at}}
	}
	for colon := range at {
		if address[colon] != ':' {
			continue
		}
		user, password := address[:colon], address[colon+1:at]
		named := user == "" && scheme != "" || user != "" && (isAlnum(user[colon-1]) || strings.IndexByte("_-.)}\x00", user[colon-1]) >= 0)
		if !named || port.MatchString(password) {
			continue
		}
		if standsIn(password) || scheme == "" && notAUser.MatchString(user) {
			return nil
		}
		return []Span{{colon + 1, at}}
	}
	return nil
}

var (
	assigned = regexp.MustCompile(`^[ \t]*(?:\\"(.*?)\\"|"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|(\{\{.*?\}\}|[^\s"'{\[=|][^\s"']*))`)
	// valueEnd is what follows a value that has no quotes, in a query, a DSN, a flow map, XML or an escaped text.
	valueEnd    = regexp.MustCompile(`[,;&][\w.-]+=|\\n|</|[,;\\]+$`)
	restOfField = regexp.MustCompile(`^ [^;"'\n]*`)
	pairName    = regexp.MustCompile(`\bname\\?["']?: *\\?["']?([\w.-]+)\\?["']?, *\\?["']?$`)
)

// assignments finds the values that are set inside a line: name=value, "name": "value" and <name>value.
// Outside prose it also takes name: value and --name value, unless a sentence goes on.
func assignments(text string, prose bool) (spans []Span) {
	for i := 0; i < len(text); i++ {
		separator := text[i]
		if separator != '=' && separator != ':' && separator != '>' && (separator != ' ' || prose) {
			continue
		}
		head := text[:i]
		if separator != ' ' {
			head = strings.TrimRight(head, `\"' `)
		}
		before := strings.TrimRightFunc(head, func(r rune) bool { return r < 128 && (isAlnum(byte(r)) || strings.ContainsRune("_.-", r)) })
		name := head[len(before):]
		if !assigns(before, name, separator, text[i+1:]) {
			continue
		}
		place := Of(name)
		if name == "value" {
			if pair := pairName.FindStringSubmatch(before[max(0, len(before)-200):]); pair != nil {
				place = Of(pair[1])
			}
		}
		if place == Anywhere {
			continue
		}
		s, bare := valueAt(text, i+1)
		if bare && separator == '=' && strings.HasSuffix(before, ";") { // in a connection string, a value may hold spaces
			s.To += len(restOfField.FindString(text[s.To:]))
		}
		after := text[s.To:]
		sentence := bare && (separator == ' ' || separator == ':') &&
			(prose || plainWord.MatchString(s.Of(text)) && len(after) > 1 && after[0] == ' ' && after[1] != '-' && after[1] != '}')
		if !sentence && place.holds(s.Of(text)) {
			spans, i = append(spans, s), s.To-1
		}
	}
	return spans
}

// assigns tells a name and its separator from a host with a port, an image with a tag, and a key that settings reads with its context.
func assigns(before, name string, separator byte, after string) bool {
	switch {
	case name == "" || after == "":
		return false
	case separator == ' ':
		return strings.HasPrefix(name, "--") && after[0] != '-'
	case separator == '>':
		return strings.HasSuffix(before, "<") && after[0] != '<'
	case separator == '=':
		return true
	case strings.HasSuffix(before, "/"), strings.HasSuffix(before, ":"), isDigit(after[0]), after[0] == '/':
		return false
	}
	lead := strings.TrimRight(before, " \t-")
	return after[0] != ' ' || lead != "" && !strings.HasSuffix(lead, "\n")
}

// valueAt returns the value that starts at or after an offset, without its quotes. bare says that it has none.
func valueAt(text string, from int) (s Span, bare bool) {
	m := assigned.FindStringSubmatchIndex(text[from:])
	s = Span{from, from}
	for group := 2; group < len(m); group += 2 {
		if m[group] >= 0 {
			s, bare = Span{from + m[group], from + m[group+1]}, group == len(m)-2
		}
	}
	if !bare || standsIn(s.Of(text)) {
		return s, bare
	}
	if end := valueEnd.FindStringIndex(s.Of(text)); end != nil {
		s.To = s.From + end[0]
	}
	if !strings.ContainsAny(s.Of(text), "([{") {
		s.To = s.From + len(strings.TrimRight(s.Of(text), ")]}"))
	}
	return s, bare
}

const sopsValue = "ENC[AES256_GCM,"

var sopsMetadata = regexp.MustCompile(`\nsops:\r?\n(?:[ \t].*\n)*?[ \t]+(?:mac|lastmodified):`)

// ErrSOPS is the cause for refusing ciphertext as a value.
var ErrSOPS = errors.New("encrypted with SOPS, and not decrypted in this place; keep the secret in a file of variables that sops can open")

// IsSOPS reports whether a value or a file holds what SOPS has encrypted.
func IsSOPS(text string) bool {
	return strings.Contains(text, sopsValue) || strings.Contains(text, "sops:") && sopsMetadata.MatchString("\n"+text)
}
