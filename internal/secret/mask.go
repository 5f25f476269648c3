// Package secret keeps secrets out of what drover prints.
package secret

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// Hidden stands where a secret was.
const Hidden = "********"

// shortest is the length below which a secret is not looked for in free text, where it would match everywhere.
// In a diff such a value is still hidden, by its key or as a whole value.
const shortest = 4

var (
	urlPassword = regexp.MustCompile(`(://[^/\s:@"]*:)[^/\s"]+@`)
	// urlToken is a token in the place of a user's name, as Git's hosts take it. Its length tells it from a name.
	urlToken = regexp.MustCompile(`(https?://)[\w.~%-]{20,}@`)
)

// Masker hides known secrets in text. The zero value is ready, and it is safe for concurrent use.
type Masker struct {
	mu        sync.RWMutex
	spellings map[string]bool
	replacer  *strings.Replacer
	// anyShort says that some secret is too short for Mask.
	anyShort atomic.Bool
}

// Add makes secrets known, in each spelling that an encoder may give them.
func (m *Masker) Add(secrets ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.spellings == nil {
		m.spellings = map[string]bool{}
	}
	for _, secret := range secrets {
		for _, text := range append(strings.Split(secret, "\n"), secret) {
			text = strings.TrimSpace(text)
			quoted := strconv.Quote(text)
			for _, spelling := range []string{text, quoted[1 : len(quoted)-1], strings.ReplaceAll(text, "'", "''"), url.QueryEscape(text)} {
				m.spellings[spelling] = true
			}
		}
	}
	delete(m.spellings, "")
	var findable []string
	for spelling := range m.spellings {
		if len(spelling) >= shortest {
			findable = append(findable, spelling)
		}
	}
	m.anyShort.Store(len(findable) < len(m.spellings))
	// The longest first, so that a secret that holds another is hidden whole.
	slices.SortFunc(findable, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	var pairs []string
	for _, spelling := range findable {
		pairs = append(pairs, spelling, Hidden)
	}
	m.replacer = strings.NewReplacer(pairs...)
}

// Mask returns text without the known secrets and without passwords and tokens in URLs.
func (m *Masker) Mask(text string) string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.replacer != nil {
		text = m.replacer.Replace(text)
	}
	if strings.Contains(text, "@") {
		const hiddenLogin = "${1}" + Hidden + "@"
		text = urlToken.ReplaceAllString(urlPassword.ReplaceAllString(text, hiddenLogin), hiddenLogin)
	}
	return text
}

func (m *Masker) knows(value string) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.spellings[strings.Trim(value, `"' `)]
}
