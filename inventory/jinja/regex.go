package jinja

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// pattern is a Python regular expression. Go's own engine has no lookaround
// or backreferences, so it is rewritten for regexp2, which has .NET's syntax.
type pattern struct {
	*regexp2.Regexp
	source patternSource
	names  map[string]int
	groups int
}

type patternSource struct {
	text          string
	options       regexp2.RegexOptions
	before, after string // wrapped around text, in .NET's syntax
}

// Every host renders the same few patterns.
var (
	patternCache       sync.Map
	patternCacheLength atomic.Int64
)

const maxPatternCacheLength = 128 << 10

func (c *call) compile(source patternSource) *pattern {
	if len(source.text) > maxRegexBytes {
		panic(c.failf("is given a pattern longer than %d KiB", maxRegexBytes>>10))
	}
	if p, ok := c.patterns[source]; ok {
		return p
	}
	c.spend(200 + 20*len(source.text))
	cached, _ := patternCache.Load(source)
	p, ok := cached.(*pattern)
	if !ok {
		var err error
		if p, err = newPattern(source); err != nil {
			panic(c.failf("cannot use the pattern %s: %s", c.show(source.text), c.cause(err)))
		}
		if patternCacheLength.Add(int64(len(source.text))+64) < maxPatternCacheLength {
			patternCache.Store(source, p)
		}
	}
	if c.patterns == nil {
		c.patterns = map[patternSource]*pattern{}
	}
	c.patterns[source] = p
	return p
}

var (
	// patternToken finds the places where the two syntaxes may differ: escapes, sets, groups and repeats.
	patternToken = regexp.MustCompile(
		`(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]?|\(\?P<\w+>|\(\?P=\w+\)|\(\?#[^)]*\)?|\(\?\(\w+\)|\(\?<?[=!]|\(\?[a-zA-Z-]*.?|\(|\{,\d*\}|[*+?}]\+`)
	setToken  = regexp.MustCompile(`(?s)\\.|\[`)
	flagGroup = regexp.MustCompile(`^\(\?(?:[imsx-]*[:)]|[>=!#]|<[=!])`)
)

func newPattern(source patternSource) (*pattern, error) {
	p := &pattern{source: source, names: map[string]int{}}
	var problems []error
	text := patternToken.ReplaceAllStringFunc(source.text, func(token string) string {
		rewritten, ok := p.rewrite(token)
		if !ok {
			problems = append(problems, fmt.Errorf("'%s' is not supported", token))
		}
		return rewritten
	})
	if len(problems) > 0 {
		return nil, problems[0]
	}
	// Compiled bare first, so that a stray parenthesis cannot pair with the wrapper's.
	var err error
	stack := regexp2.OptionMaxBacktrackingStackSize(maxRegexStack)
	if p.Regexp, err = regexp2.Compile(text, source.options, stack); err == nil && source.before != "" {
		p.Regexp, err = regexp2.Compile(source.before+"(?:"+text+")"+source.after, source.options, stack)
	}
	if err != nil {
		reason, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "error parsing regexp: "), " in `")
		return nil, errors.New(reason)
	}
	p.groups, p.MatchTimeout = len(p.GetGroupNumbers())-1, maxRegexTime
	return p, nil
}

func (p *pattern) rewrite(token string) (string, bool) {
	switch {
	case token == `\Z`:
		return `\z`, true
	case token[0] == '\\':
		return rewriteEscape(token)
	case token[0] == '[':
		ok := true
		inside := setToken.ReplaceAllStringFunc(token[1:], func(inner string) string {
			if inner == "[" {
				return `\[`
			}
			rewritten, known := rewriteEscape(inner)
			ok = ok && known
			return rewritten
		})
		return "[" + inside, ok
	case token[0] == '{':
		return "{0" + token[1:], true
	case token == "(":
		p.groups++
		return token, true
	case strings.HasPrefix(token, "(?P<"): // .NET would number named groups last
		p.groups++
		p.names[token[4:len(token)-1]] = p.groups
		return "(", true
	case strings.HasPrefix(token, "(?P="):
		number, ok := p.names[token[4:len(token)-1]]
		return `\k<` + strconv.Itoa(number) + ">", ok
	}
	return token, flagGroup.MatchString(token) || token == "}+"
}

func rewriteEscape(escape string) (string, bool) {
	switch letter := escape[1]; {
	case letter == '_' || letter == '<' || letter == '\'' || letter >= 0x80:
		return escape[1:], true
	case isNameRune(rune(letter)):
		return escape, strings.ContainsRune("AbBdDsSwWafnrtvxu0123456789", rune(letter))
	}
	return escape, true
}

// search finds the first match from a position on, or nil.
func (c *call) search(p *pattern, text []rune, from int) *regexp2.Match {
	c.spend(4 + p.groups)
	started := time.Now()
	m, err := p.FindRunesMatchStartingAt(text, from)
	if errors.Is(err, regexp2.ErrBacktrackingStackLimit) {
		panic(limitf("matching %s takes too much memory: simplify the pattern", c.show(p.source.text)))
	}
	if c.regexTime += time.Since(started); err != nil || c.regexTime > maxRegexTime {
		panic(limitf("matching %s takes too long: simplify the pattern", c.show(p.source.text)))
	}
	return m
}

// eachMatch visits matches as Python does, until visit returns false: an empty
// match may be followed by a longer one at the same place.
func (c *call) eachMatch(p *pattern, text []rune, visit func(*regexp2.Match) bool) {
	longer := p.source
	longer.before, longer.after = `\G`, `(?!\G)`
	for m := c.search(p, text, 0); m != nil && visit(m); {
		end := m.RuneIndex + m.RuneLength
		switch {
		case m.RuneLength > 0:
			m = c.search(p, text, end)
		case end == len(text):
			return
		default:
			if m = c.search(c.compile(longer), text, end); m == nil {
				m = c.search(p, text, end+1)
			}
		}
	}
}

// groupNumber resolves a group's name or number.
func (c *call) groupNumber(p *pattern, reference string) int {
	number, ok := p.names[reference]
	if n, err := strconv.Atoi(reference); err == nil {
		number, ok = n, n >= 0 && n <= p.groups
	}
	if !ok {
		panic(c.failf("refers to the group %s, which the pattern does not have", c.show(reference)))
	}
	return number
}

// group returns a group's text, or unmatched if it took no part in the match.
func (c *call) group(m *regexp2.Match, number int, unmatched any) any {
	g := m.GroupByNumber(number)
	if g == nil || len(g.Captures) == 0 {
		return unmatched
	}
	c.build(g.RuneLength + itemBytes)
	return g.String()
}
