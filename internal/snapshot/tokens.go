package snapshot

import (
	"os"
	"strings"
)

// ReadTokens returns the lines of a file of tokens, without blank lines and comments.
func ReadTokens(path string) ([]string, error) {
	text, err := os.ReadFile(path)
	var tokens []string
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "# ") {
			tokens = append(tokens, line)
		}
	}
	return tokens, err
}
