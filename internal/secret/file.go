package secret

import (
	"regexp"
	"strings"
)

var (
	yamlField = regexp.MustCompile(`^(\s*(?:- )?(?:([\w./-]+): )?)(.*)$`)
	// hiddenStart finds a plain scalar that now starts with the stars, which YAML would take for an alias.
	hiddenStart = regexp.MustCompile(`^(\s*(?:- )?(?:[\w./-]+: )?)(\*{8}.*)$`)
)

// YAML hides the secrets in a rendered file, and keeps it YAML. A value is also hidden for its key's name,
// and when it is a secret too short to look for in free text.
func (m *Masker) YAML(content []byte) []byte {
	lines := strings.Split(m.Mask(string(content)), "\n")
	for i, line := range lines {
		field := yamlField.FindStringSubmatch(line)
		lead, key, value := field[1], field[2], field[3]
		if value != "" && !isSwitch(value) && (m.knows(value) || secretKey.MatchString(key) && value[0] != '|') {
			line = lead + Hidden
		}
		if start := hiddenStart.FindStringSubmatch(line); start != nil {
			line = start[1] + "'" + strings.ReplaceAll(start[2], "'", "''") + "'"
		}
		lines[i] = line
	}
	return []byte(strings.Join(lines, "\n"))
}
