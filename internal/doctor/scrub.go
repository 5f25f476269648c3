package doctor

import (
	"encoding/base64"
	"regexp"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/drover-rke2/drover/internal/secret"
)

// shortestLearnt is the length below which a Secret's value, such as a port or a user's name, would be found all over a log.
const shortestLearnt = 8

var (
	// assignment is a value under a name that gives it away, in YAML, JSON, a flag, a variable or a query.
	assignment = regexp.MustCompile(`(?i)((?:token|password|passwd|passphrase|signature|credential|(?:secret|access|private|api|account)[-_]?key(?:[-_]?id)?|` +
		`key-data|\bauth|[-_.]secret|clientsecret|"secret)\\?["']?[ \t]*([:=])[ \t]*)(\\"[^"\n]*\\"|"[^"\n]*"|'[^'\n]*'|[^\s"',&;{\[]+)(.?)`)
	// shapes are credentials that can be told by their form alone. A key may be cut off at either end by the length of a log.
	shapes = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|$)|(?m:^[A-Za-z0-9+/=]{64,76}$)|` +
		`K10[0-9a-f]{64}::[^\s"']+|\beyJ[\w-]{8,}\.[\w-]+\.[\w-]*|\b(AKIA|ASIA)[0-9A-Z]{16}\b|\bhv[sb]\.[\w-]{20,}|\b(gh[pousr]_|glpat-)[\w-]{20,}|` +
		`\b(Bearer|Basic) [\w.~+/=-]{8,}`)
	plainText = regexp.MustCompile(`^[A-Za-z]{1,15}:?$`)
)

// Scrubber takes secrets out of text that others wrote: those that drover knows, those that it has read, and what looks like one.
type Scrubber struct {
	known func(string) string

	mu      sync.Mutex
	pending []string
	learnt  secret.Masker
}

// NewScrubber takes the function that hides the secrets of the inventory and the tokens.
func NewScrubber(known func(string) string) *Scrubber { return &Scrubber{known: known} }

func (s *Scrubber) learn(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range values {
		if value = strings.TrimSpace(value); len(value) >= shortestLearnt {
			s.pending = append(s.pending, value, base64.StdEncoding.EncodeToString([]byte(value)))
		}
	}
}

// LearnFile notes the credentials in a configuration file.
func (s *Scrubber) LearnFile(content string) {
	for _, match := range assignment.FindAllStringSubmatch(content, -1) {
		s.learn(strings.Trim(match[3], `"'\`))
	}
}

func (s *Scrubber) learnSecret(object *corev1.Secret) {
	for _, value := range object.Data {
		s.learn(splitLines(string(value))...)
		s.learn(base64.StdEncoding.EncodeToString(value))
		s.LearnFile(string(value))
	}
}

// Scrub returns the text with stars in place of each secret.
func (s *Scrubber) Scrub(text string) string {
	s.mu.Lock()
	if len(s.pending) > 0 {
		s.learnt.Add(s.pending...)
		s.pending = nil
	}
	s.mu.Unlock()
	text = s.learnt.Mask(s.known(shapes.ReplaceAllString(text, secret.Hidden)))
	return assignment.ReplaceAllStringFunc(text, func(found string) string {
		match := assignment.FindStringSubmatch(found)
		// In "cannot get token: connection refused", a sentence goes on.
		if separator, value, next := match[2], match[3], match[4]; separator == ":" && next == " " && plainText.MatchString(value) {
			return found
		}
		return match[1] + secret.Hidden + match[4]
	})
}
