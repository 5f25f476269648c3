// Package secret keeps secrets out of what drover prints: those that the rule of package secrecy finds, and those that it was told.
package secret

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/drover-rke2/drover/inventory/secrecy"
)

// Hidden stands where a secret was.
const Hidden = secrecy.Mask

const (
	// indexed is the length of the start by which a secret is looked up. One that starts with a shorter line goes by its first byte.
	indexed = 4
	// shortestLine is the length from which one line of a longer secret is searched for by itself.
	shortestLine = 16
)

// Masker hides secrets in text. The zero value is ready, and it is safe for concurrent use.
type Masker struct {
	mu   sync.RWMutex
	seen map[string]bool
	// byStart holds each spelling as its lines, which YAML may indent.
	byStart map[string][][]string
	starts  [256]bool
	// common are the secrets that count only as a word of their own.
	common []string
}

// Add makes secrets known, in each spelling that an encoder may give them.
func (m *Masker) Add(secrets ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.seen == nil {
		m.seen, m.byStart = map[string]bool{"": true, "true": true, "false": true}, map[string][][]string{}
	}
	for _, secret := range secrets {
		secret = strings.TrimSpace(secret)
		m.addSpellings(secret)
		for line := range strings.Lines(secret) {
			// Every public certificate has the same armour.
			if line = strings.TrimSpace(line); len(line) >= shortestLine && !strings.HasPrefix(line, "-----") {
				m.addSpellings(line)
			}
		}
	}
}

func (m *Masker) addSpellings(text string) {
	quoted := strconv.Quote(text)
	unescaped, _ := url.PathUnescape(text) // empty if it is not escaped for a URL
	for _, spelling := range []string{
		text, quoted[1 : len(quoted)-1], strings.ReplaceAll(text, "'", "''"), url.QueryEscape(text), strings.TrimSpace(unescaped),
		base64.StdEncoding.EncodeToString([]byte(text)),
	} {
		if m.seen[spelling] {
			continue
		}
		if m.seen[spelling] = true; secrecy.Common(spelling) {
			m.common = append(m.common, spelling)
			continue
		}
		lines := strings.Split(spelling, "\n")
		for i, line := range lines {
			lines[i] = strings.TrimSpace(line)
		}
		start := lines[0][:1]
		if len(lines[0]) >= indexed {
			start = lines[0][:indexed]
		}
		m.byStart[start], m.starts[start[0]] = append(m.byStart[start], lines), true
	}
}

// Mask returns a message without its secrets. A common word is taken for a secret only in quotes.
func (m *Masker) Mask(text string) string {
	quoted := func(s secrecy.Span) bool {
		return s.From > 0 && s.To < len(text) && text[s.From-1] == text[s.To] && (text[s.To] == '"' || text[s.To] == '\'')
	}
	return secrecy.Hide(text, append(m.search(text, quoted), secrecy.FindInProse(text)...))
}

// Find returns the secret parts of a value, a file or a log.
func (m *Masker) Find(place secrecy.Place, text string) []secrecy.Span {
	return secrecy.Merge(m.Known(text), place.Find(text))
}

// Known returns where a value, a file or a log holds the secrets that were added. A common word counts unless it is a key.
func (m *Masker) Known(text string) []secrecy.Span {
	return m.search(text, func(s secrecy.Span) bool {
		lead, rest := strings.TrimRight(text[:s.From], " -"), text[s.To:]
		isKey := (lead == "" || lead[len(lead)-1] == '\n') && (strings.HasPrefix(rest, ": ") || strings.HasPrefix(rest, ":\n"))
		return !isKey && s.Grown(text) == s
	})
}

func (m *Masker) search(text string, commonCounts func(secrecy.Span) bool) (spans []secrecy.Span) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for i := range len(text) {
		if !m.starts[text[i]] {
			continue
		}
		for _, start := range [...]string{text[i : i+1], text[i:min(i+indexed, len(text))]} {
			for _, lines := range m.byStart[start] {
				if rest, found := cutLines(text[i:], lines); found {
					spans = append(spans, secrecy.Span{From: i, To: len(text) - len(rest)})
				}
			}
		}
	}
	for _, word := range m.common {
		for at := 0; ; {
			gap := strings.Index(text[at:], word)
			if gap < 0 {
				break
			}
			if s := (secrecy.Span{From: at + gap, To: at + gap + len(word)}); commonCounts(s) {
				spans = append(spans, s)
			}
			at += gap + 1
		}
	}
	return spans
}

func cutLines(text string, lines []string) (rest string, found bool) {
	for _, line := range lines {
		if text, found = strings.CutPrefix(strings.TrimLeft(text, " \t\r\n"), line); !found {
			break
		}
	}
	return text, found
}

var (
	// quotedMask is a whole value that is hidden, with the quotes that it had.
	quotedMask = regexp.MustCompile(`(?m)(: |- )["'](\*{8}(?:#\w{16})?)["']$`)
	// starred is a plain scalar that now starts with the stars, which YAML would take for an alias.
	starred = regexp.MustCompile(`(?m)^( *(?:- )?(?:[\w./-]+: )?)(\*{8}.*)$`)
)

// File returns a file without its secrets. YAML stays YAML.
func (m *Masker) File(content []byte, isYAML bool) []byte {
	text := secrecy.Hide(string(content), m.Find(secrecy.Anywhere, string(content)))
	if !isYAML {
		return []byte(text)
	}
	return []byte(starred.ReplaceAllStringFunc(quotedMask.ReplaceAllString(text, "$1$2"), func(line string) string {
		parts := starred.FindStringSubmatch(line)
		return parts[1] + "'" + strings.ReplaceAll(parts[2], "'", "''") + "'"
	}))
}
