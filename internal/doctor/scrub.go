package doctor

import (
	"encoding/base64"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/inventory/secrecy"
)

// shortestLearnt is the length below which a Secret's value, such as a port or a user's name, would be found all over a log.
const shortestLearnt = 8

// keyLine is a line of a key whose start the length of a log has cut off.
var keyLine = regexp.MustCompile(`(?m)^[A-Za-z0-9+/=]{64,76}$`)

// Scrubber takes secrets out of text that others wrote: those that drover knows, those that it has read, and what looks like one.
type Scrubber struct {
	known  func(string) string
	learnt secret.Masker
}

// NewScrubber takes the function that hides the secrets of the inventory and the tokens.
func NewScrubber(known func(string) string) *Scrubber { return &Scrubber{known: known} }

func (s *Scrubber) learn(values ...string) {
	for _, value := range values {
		if value = strings.TrimSpace(value); len(value) >= shortestLearnt {
			s.learnt.Add(value)
		}
	}
}

// LearnFile notes the credentials in a configuration file.
func (s *Scrubber) LearnFile(content string) {
	for _, span := range secrecy.Anywhere.Find(content) {
		s.learn(span.Of(content))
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
	text = s.known(secrecy.Hide(text, s.learnt.Find(secrecy.Anywhere, text)))
	return keyLine.ReplaceAllString(text, secret.Hidden)
}
