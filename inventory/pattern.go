package inventory

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/textfile"
)

var (
	colonTerm = regexp.MustCompile(`(?:[^\s:\[\]]|\[[^\]]*\])+`)
	subscript = regexp.MustCompile(`^(.+)\[(?:(-?\d+)|(\d+)[:-](\d*))\]$`)
)

// Match returns the hosts that an Ansible pattern selects: "a,b", "a:&b", "a:!b", "web*", "~regex", "etcd[0]" or
// "@file". Unlike in Ansible, a term that names nothing is an error, since a misspelt "!host" would spare no host.
// So is a pattern that leaves no host.
func (inv *Inventory) Match(pattern string) ([]string, error) {
	terms, err := patternTerms(pattern)
	if err != nil {
		return nil, err
	}
	// Terms that add hosts come first, wherever they stand.
	narrows := func(term string) bool { return term[0] == '&' || term[0] == '!' }
	adding := slices.DeleteFunc(slices.Clone(terms), narrows)
	if len(adding) == 0 {
		adding = []string{groupAll}
	}
	var selected []*host
	seen := map[*host]bool{}
	for _, term := range adding {
		hosts := []*host{inv.hosts[term]}
		if hosts[0] == nil {
			if hosts, err = inv.matchTerm(term); err != nil {
				return nil, err
			}
		}
		for _, h := range hosts {
			if !seen[h] {
				seen[h], selected = true, append(selected, h)
			}
		}
	}
	for _, term := range pick.Where(terms, narrows) {
		hosts, err := inv.matchTerm(term[1:])
		if err != nil {
			return nil, err
		}
		clear(seen)
		for _, h := range hosts {
			seen[h] = true
		}
		selected = slices.DeleteFunc(selected, func(h *host) bool { return seen[h] == (term[0] == '!') })
	}
	if len(selected) == 0 {
		return nil, fmt.Errorf("%s matches no host", quote(pattern))
	}
	return hostNames(selected), nil
}

func patternTerms(pattern string) (terms []string, err error) {
	parts := strings.Split(pattern, ",")
	if _, _, isAddress := splitAddress(pattern); len(parts) == 1 && !isAddress && !strings.HasPrefix(pattern, "@") {
		parts = colonTerm.FindAllString(pattern, -1)
	}
	for _, part := range parts {
		lines := []string{part}
		if path, ok := strings.CutPrefix(strings.TrimSpace(part), "@"); ok {
			data, err := readLimited(path)
			if err == nil {
				_, err = textfile.Decode(data)
			}
			if err != nil {
				return nil, fileError(path, err)
			}
			lines = strings.Split(Text(data), "\n")
		}
		for _, line := range lines {
			if line = strings.TrimSpace(line); !isBlankOrComment(line) {
				terms = append(terms, line)
			}
		}
	}
	if len(terms) == 0 {
		return nil, errors.New("the pattern is empty, and matches no host")
	}
	return terms, nil
}

func (inv *Inventory) matchTerm(term string) ([]*host, error) {
	m := subscript.FindStringSubmatch(term)
	if m == nil || term[0] == '~' {
		return inv.matchNames(term)
	}
	hosts, err := inv.matchNames(m[1])
	if err != nil {
		return nil, err
	}
	// Numbers too large for an int come back as the largest, which is as far out of range.
	first, _ := strconv.Atoi(m[2] + m[3])
	if first < 0 {
		first += len(hosts)
	}
	last := first
	if m[4] != "" {
		last, _ = strconv.Atoi(m[4])
	} else if m[3] != "" {
		last = len(hosts)
	}
	if last = min(last, len(hosts)-1); first < 0 || first > last {
		return nil, fmt.Errorf("%s matches no host: %s has %d, counted from 0", quote(term), quote(m[1]), len(hosts))
	}
	return hosts[first : last+1], nil
}

// matchNames tries groups first. A plain name that is a group does not also select the host of that name.
func (inv *Inventory) matchNames(term string) (hosts []*host, err error) {
	expression, isRegexp := strings.CutPrefix(term, "~")
	if !isRegexp {
		expression = globExpression(term)
	}
	matcher, err := regexp.Compile(expression)
	if err != nil {
		return nil, fmt.Errorf("%s is not a valid pattern: %w", quote(term), err)
	}
	matches := func(name string) bool { found := matcher.FindStringIndex(name); return found != nil && found[0] == 0 }
	isGroup := false
	for _, g := range inv.groupOrder {
		if matches(g.name) {
			isGroup, hosts = true, append(hosts, g.allHosts()...)
		}
	}
	if !isGroup || isRegexp || strings.ContainsAny(term, ".?*[") {
		hosts = append(hosts, pick.Where(inv.hostOrder, func(h *host) bool { return matches(h.name) })...)
	}
	if !isGroup && len(hosts) == 0 {
		names := append(hostNames(inv.hostOrder), slices.Sorted(maps.Keys(inv.groups))...)
		return nil, fmt.Errorf("%s matches no host or group%s", quote(term), suggestion(term, names))
	}
	return hosts, nil
}

var globPiece = regexp.MustCompile(`(?s)\[!?.[^\]]*\]|.`)

// globExpression translates the wildcards of Python's fnmatch.
func globExpression(glob string) string {
	return "^" + globPiece.ReplaceAllStringFunc(glob, func(piece string) string {
		switch {
		case piece == "*":
			return ".*"
		case piece == "?":
			return "."
		case piece[0] != '[' || len(piece) == 1 || piece == "[!]":
			return regexp.QuoteMeta(piece)
		}
		set, negated := strings.CutPrefix(piece[1:len(piece)-1], "!")
		if negated {
			return "[^" + regexp.QuoteMeta(set) + "]"
		}
		return "[" + regexp.QuoteMeta(set) + "]"
	}) + "$"
}
