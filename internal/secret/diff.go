package secret

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/drover-rke2/drover/inventory/secrecy"
)

var (
	fingerprint = regexp.MustCompile(`\*{8}#[0-9a-f]{16}`)
	// leadingKey takes a name before '=' only in the case of a flag or a variable, lest it be base64 before its padding.
	leadingKey = regexp.MustCompile(`^[\s"'-]*([\w./-]+: |([A-Z]+(_[A-Z]+)+|[a-z]+(-[a-z]+)+)=)?`)
)

// Lines numbers, from 1, the lines of a file with a secret that only this masker can tell.
func (m *Masker) Lines(content []byte) (numbers []int) {
	text := string(content)
	known := secrecy.Merge(m.Known(text))
	if len(known) == 0 {
		return nil
	}
	evident := secrecy.Anywhere.Find(text)
	for _, s := range known {
		if s.Within(evident) {
			continue
		}
		first := 1 + strings.Count(text[:s.From], "\n")
		for more := range 1 + strings.Count(s.Of(text), "\n") {
			numbers = append(numbers, first+more)
		}
	}
	return slices.Compact(numbers)
}

// Diff returns the hunks of a unified diff with secret values hidden. A changed secret still shows as a change.
// secretLinesBefore may hold secrets that the masker no longer knows, so they show only their key and what the new file shows too.
func (m *Masker) Diff(before, after []byte, secretLinesBefore []int) string {
	was, is := string(before), string(after)
	inOld, inNew := m.Find(secrecy.Anywhere, was), m.Find(secrecy.Anywhere, is)
	shown, at := secrecy.Hide(is, inNew), 0
	for i, line := range strings.Split(was, "\n") {
		if slices.Contains(secretLinesBefore, i+1) {
			inOld = append(inOld, secrecy.Shift(secrecy.Beyond(line, shown, leadingKey.FindString(line)+Hidden), at)...)
		}
		at += len(line) + 1
	}
	return Hunks(quotedMask.ReplaceAllString(Fingerprinted(was, inOld), "$1$2"), quotedMask.ReplaceAllString(Fingerprinted(is, inNew), "$1$2"))
}

// Fingerprinted hides the spans, and leaves on each a mark for Hunks to compare.
func Fingerprinted(text string, spans []secrecy.Span) string {
	return secrecy.Replace(text, spans, func(secret string) string { return fmt.Sprintf("%s#%.8x", Hidden, sha256.Sum256([]byte(secret))) })
}

// Hunks returns the unified diff of two fingerprinted texts, without its header and without the marks.
func Hunks(before, after string) string {
	diff := udiff.Unified("a", "b", before, after)
	return fingerprint.ReplaceAllString(diff[max(0, strings.Index(diff, "@@")):], Hidden)
}
