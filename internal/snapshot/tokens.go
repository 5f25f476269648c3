package snapshot

import (
	"os"
	"strings"
)

// ReadTokens returns the lines of a file of tokens, without blank ones.
func ReadTokens(path string) ([]string, error) {
	text, err := os.ReadFile(path)
	var tokens []string
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line != "" {
			tokens = append(tokens, line)
		}
	}
	return tokens, err
}
