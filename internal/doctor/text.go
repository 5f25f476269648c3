package doctor

import (
	"fmt"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/pick"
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
