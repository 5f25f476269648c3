package doctor

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/words"
)

func last[T any](items []T, most int) []T { return items[max(0, len(items)-most):] }

func splitLines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

// span spells a duration in its largest fitting unit.
func span(d time.Duration) string {
	switch {
	case d >= 48*time.Hour:
		return words.Count(int(d.Hours()/24), "day")
	case d >= 2*time.Hour:
		return words.Count(int(d.Hours()), "hour")
	case d >= 2*time.Minute:
		return words.Count(int(d.Minutes()), "minute")
	}
	return words.Count(int(max(d, 0).Seconds()), "second")
}

func prefixed(prefix string, lines []string) []string {
	return pick.Map(lines, func(line string) string { return prefix + line })
}

// didYouMean spells the name that is nearest to a wrong one, or nothing.
func didYouMean(wrong string, names []string) string {
	if near := words.Nearest(wrong, names, 2); near != "" {
		return fmt.Sprintf("%q is close to %q", near, wrong)
	}
	return ""
}

// Command is a line for a shell: as root on Host or, without one, on the operator's machine.
type Command struct {
	Host string `json:"host,omitempty"`
	Line string `json:"command"`
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func commandLine(argv ...string) string {
	quoted := slices.Clone(argv)
	for i, word := range argv {
		if !plainWord.MatchString(word) {
			quoted[i] = shell.Quote(word)
		}
	}
	return strings.Join(quoted, " ")
}

func onHost(host string, argv ...string) Command { return Command{host, commandLine(argv...)} }

func kubectl(namespace string, args ...string) Command {
	if namespace != "" {
		args = append([]string{"-n", namespace}, args...)
	}
	return Command{Line: "kubectl " + commandLine(args...)}
}

func (e *exam) drover(args ...string) Command {
	return Command{Line: commandLine(slices.Concat([]string{"drover"}, args, e.InventoryArgs)...)}
}
