package secrecy

import (
	"slices"
	"strings"
)

// Mask stands where a secret was.
const Mask = "********"

// Span is the part text[From:To] of a text.
type Span struct{ From, To int }

// Of returns the span's part of a text.
func (s Span) Of(text string) string { return text[s.From:s.To] }

// Within reports whether one of the spans covers s.
func (s Span) Within(spans []Span) bool {
	return slices.ContainsFunc(spans, func(other Span) bool { return other.From <= s.From && s.To <= other.To })
}

func (s Span) trimmed(text string) Span {
	s.From = s.To - len(strings.TrimLeft(s.Of(text), " \t\r\n"))
	s.To = s.From + len(strings.TrimRight(s.Of(text), " \t\r\n"))
	return s
}

// Grown takes in a character on each side where the span is part of a longer name or path. A span that is a word stays as it is.
func (s Span) Grown(text string) Span {
	goesOn := func(next, step int) bool {
		if next >= 0 && next < len(text) && strings.IndexByte("-_./", text[next]) >= 0 {
			next += step
		}
		return next >= 0 && next < len(text) && isAlnum(text[next])
	}
	if goesOn(s.From-1, -1) {
		s.From--
	}
	if goesOn(s.To, 1) {
		s.To++
	}
	return s
}

// Shift moves spans of a part of a text to where that part starts.
func Shift(spans []Span, by int) []Span {
	for i, s := range spans {
		spans[i] = Span{s.From + by, s.To + by}
	}
	return spans
}

// Merge returns the spans in order, with those joined that touch.
func Merge(lists ...[]Span) (merged []Span) {
	spans := slices.Concat(lists...)
	slices.SortFunc(spans, func(a, b Span) int { return a.From - b.From })
	for _, s := range spans {
		if last := len(merged) - 1; last >= 0 && s.From <= merged[last].To {
			merged[last].To = max(merged[last].To, s.To)
		} else if s.From < s.To {
			merged = append(merged, s)
		}
	}
	return merged
}

// Hide puts Mask in the place of each span.
func Hide(text string, spans []Span) string {
	return Replace(text, spans, func(string) string { return Mask })
}

// Replace is Hide with a mask of the caller's.
func Replace(text string, spans []Span, mask func(secret string) string) string {
	if len(spans) == 0 {
		return text
	}
	var out strings.Builder
	at := 0
	for _, s := range Merge(spans) {
		out.WriteString(text[at:s.From] + mask(s.Of(text)))
		at = s.To
	}
	return out.String() + text[at:]
}

// Beyond returns the parts of a text that its models do not show. A model is a like text, with Mask for its secrets.
// That finds a secret which cannot be searched for: one that a filter has changed, or an old one.
func Beyond(text string, models ...string) (spans []Span) {
	if len(models) > 0 {
		if spans, fits := fit(text, models[0]); fits {
			return Merge(spans)
		}
	}
	// Only a model's line that the text lacks can be the changed form of one that it has.
	lines := strings.Split(text, "\n")
	inText, inModels := setOf(lines), map[string]bool{}
	var changed []string
	for line := range strings.SplitSeq(strings.Join(models, "\n"), "\n") {
		if !inModels[line] && !inText[line] {
			changed = append(changed, line)
		}
		inModels[line] = true
	}
	at := 0
	for _, line := range lines {
		if !inModels[line] {
			spans = append(spans, Shift(leastBeyond(line, changed), at)...)
		}
		at += len(line) + 1
	}
	return Merge(spans)
}

func leastBeyond(line string, models []string) []Span {
	size := func(spans []Span) (size int) {
		for _, s := range spans {
			size += s.To - s.From
		}
		return size
	}
	least := []Span{Span{0, len(line)}.trimmed(line)}
	for _, model := range models {
		spans, fits := fit(line, model)
		if !fits {
			spans = []Span{between(line, model)}
		}
		if size(spans) < size(least) {
			least = spans
		}
	}
	return least
}

// fit takes each Mask in the model for any text.
func fit(text, model string) (spans []Span, fits bool) {
	parts := strings.Split(model, Mask)
	if len(parts) == 1 {
		return nil, text == model
	}
	first, last := parts[0], parts[len(parts)-1]
	if !strings.HasPrefix(text, first) || !strings.HasSuffix(text[len(first):], last) {
		return nil, false
	}
	at, end := len(first), len(text)-len(last)
	for _, part := range parts[1 : len(parts)-1] {
		gap := strings.Index(text[at:end], part)
		if gap < 0 {
			return nil, false
		}
		spans, at = append(spans, Span{at, at + gap}), at+gap+len(part)
	}
	return append(spans, Span{at, end}), true
}

// between leaves out the words that both lines start and end with. Part of a word may be part of a secret.
func between(line, model string) Span {
	const delimiters = " \t\"',;:@&"
	s := Span{0, len(line)}
	for i := 0; i < min(len(line), len(model)) && line[i] == model[i]; i++ {
		if strings.IndexByte(delimiters+"=", line[i]) >= 0 {
			s.From = i + 1
		}
	}
	for i, j := len(line)-1, len(model)-1; i >= s.From && j >= 0 && line[i] == model[j]; i, j = i-1, j-1 {
		if strings.IndexByte(delimiters, line[i]) >= 0 {
			s.To = i
		}
	}
	return s
}
