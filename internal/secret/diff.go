package secret

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

var (
	// keyAndValue splits `key: value`, `KEY=value` and `- "flag=value"`; a line with no key is all value.
	keyAndValue = regexp.MustCompile(`^([\s"'-]*)(?:([\w./-]+)(["']?:(?:\s+|$)|=))?(.*)$`)
	secretKey   = regexp.MustCompile(`(?i)(^|[-_.a-z])(token|password|passwd|pass|secret|auth|(secret|access|private|api)[-_]?key|key-data|datastore-endpoint)$`)
	fingerprint = regexp.MustCompile("\x00[0-9a-f]{16}")
)

// Lines numbers, from 1, the lines of a file that hold a known secret.
func (m *Masker) Lines(content []byte) []int {
	var numbers []int
	for i, line := range strings.Split(string(content), "\n") {
		if m.Mask(line) != line || m.anyShort.Load() && m.knows(keyAndValue.FindStringSubmatch(line)[4]) {
			numbers = append(numbers, i+1)
		}
	}
	return numbers
}

// Diff returns the hunks of a unified diff with secret values hidden. A changed secret still shows as a change.
// secretLinesBefore are lines of before that hold secrets which the masker may no longer know.
func (m *Masker) Diff(before, after []byte, secretLinesBefore []int) string {
	hidden := map[string]bool{}
	m.findSecretLines(hidden, before, secretLinesBefore)
	m.findSecretLines(hidden, after, nil)
	diff := udiff.Unified("a", "b", hideLines(before, hidden), hideLines(after, hidden))
	if start := strings.Index(diff, "@@"); start >= 0 {
		diff = diff[start:]
	}
	return fingerprint.ReplaceAllString(diff, "")
}

// findSecretLines also goes by the key's name, since a file may hold secrets that drover never knew.
func (m *Masker) findSecretLines(found map[string]bool, content []byte, numbers []int) {
	numbers = append(m.Lines(content), numbers...)
	blockIndent := -1
	for i, line := range strings.Split(string(content), "\n") {
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		if blockIndent >= 0 && (indent > blockIndent || line == "") {
			found[line] = line != ""
			continue
		}
		blockIndent = -1
		parts := keyAndValue.FindStringSubmatch(line)
		if key, value := parts[2], parts[4]; secretKey.MatchString(key) && value != "" && !isSwitch(value) {
			found[line], blockIndent = true, len(parts[1])
		} else if slices.Contains(numbers, i+1) {
			found[line] = true
		}
	}
}

func isSwitch(value string) bool {
	value = strings.Trim(value, `"'`)
	return value == "true" || value == "false"
}

// hideLines leaves a fingerprint on each hidden line, for the diff to compare.
func hideLines(content []byte, hidden map[string]bool) string {
	lines := strings.Split(string(content), "\n")
	for i, line := range lines {
		if !hidden[line] {
			continue
		}
		parts := keyAndValue.FindStringSubmatch(line)
		lead, key := parts[1], parts[2]+parts[3]
		if !isKey(parts[2], parts[3]) {
			lead, key = line[:len(line)-len(strings.TrimLeft(line, " \t"))], ""
		}
		sum := sha256.Sum256([]byte(line))
		lines[i] = fmt.Sprintf("%s%s%s\x00%x", lead, key, Hidden, sum[:8])
	}
	return strings.Join(lines, "\n")
}

// isKey tells a key from the start of a secret that merely looks like one, such as base64 before its padding.
func isKey(name, separator string) bool {
	if separator == "=" {
		return strings.ContainsAny(name, "-_") && (name == strings.ToLower(name) || name == strings.ToUpper(name))
	}
	return name != ""
}
