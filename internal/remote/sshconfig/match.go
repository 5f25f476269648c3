package sshconfig

import (
	"cmp"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// selection gathers the directives that apply to one host. The first value of a keyword wins.
type selection struct {
	reader *Reader
	// alias is the name asked for, and host is what Host lines are compared with.
	alias, host string
	values      map[string][]directive
	// wantsFinal is set by "Match final", which asks for a second pass with the host's real name.
	wantsFinal, final bool
}

func (s *selection) apply(from source) (err error) {
	active := true
	for _, d := range from.directives {
		switch {
		case d.keyword == "host":
			active = MatchList(d.words, s.host)
		case d.keyword == "match":
			if active, err = s.matches(d); err != nil {
				return err
			}
		case !active:
		case d.keyword == "include":
			if err := s.include(d, from); err != nil {
				return err
			}
		case d.keyword == "proxyjump" || d.keyword == "proxycommand":
			s.values["proxy"] = append(s.values["proxy"], d)
		case d.keyword == "challengeresponseauthentication":
			s.values["kbdinteractiveauthentication"] = append(s.values["kbdinteractiveauthentication"], d)
		default:
			s.values[d.keyword] = append(s.values[d.keyword], d)
		}
	}
	return nil
}

// deepestInclude is OpenSSH's limit.
const deepestInclude = 16

// include finds its files anew for each host, since their names may hold tokens.
func (s *selection) include(d directive, from source) error {
	if from.depth == deepestInclude {
		return d.errorf("Include leads in a circle")
	}
	for _, pattern := range d.words {
		if pattern = s.expandPath(pattern); !filepath.IsAbs(pattern) {
			pattern = filepath.Join(from.folder, pattern)
		}
		files, err := s.reader.parseOnce(pattern, globFiles)
		if err != nil {
			return d.errorf("%w", err)
		}
		for _, file := range files {
			if err := s.apply(source{file, from.folder, from.depth + 1}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *selection) first(keyword string) (directive, bool) {
	if all := s.values[keyword]; len(all) > 0 {
		return all[0], true
	}
	return directive{}, false
}

// word is a keyword's value, or empty.
func (s *selection) word(keyword string) string {
	if d, ok := s.first(keyword); ok {
		return d.words[0]
	}
	return ""
}

func (s *selection) hostName() string {
	if s.final {
		return s.host
	}
	name := strings.NewReplacer("%h", s.alias, "%%", "%").Replace(cmp.Or(s.word("hostname"), "%h"))
	if address, err := netip.ParseAddr(name); err == nil {
		return address.String() // known_hosts holds the short form of an IPv6 address.
	}
	return strings.ToLower(name)
}

// user expands the tokens of a User option, which cannot be those that depend on the user. The argument -l has none.
func (s *selection) user() string {
	d, ok := s.first("user")
	switch {
	case !ok:
		return s.reader.localUser
	case d.literal || !strings.ContainsAny(d.words[0], "%$"):
		return d.words[0]
	}
	return expandEnvironment(strings.NewReplacer(s.hostTokens()...).Replace(d.words[0]))
}

func (s *selection) matches(d directive) (bool, error) {
	result := true
	for words := d.words; len(words) > 0; {
		criterion, value, joined := strings.Cut(words[0], "=")
		criterion, negated := strings.CutPrefix(strings.ToLower(criterion), "!")
		words = words[1:]
		if !joined && !slices.Contains([]string{"all", "canonical", "final"}, criterion) {
			if len(words) == 0 {
				return false, d.errorf("Match %s needs a value", criterion)
			}
			value, words = words[0], words[1:]
		}
		if criterion == "exec" && !result {
			continue
		}
		s.wantsFinal = s.wantsFinal || criterion == "final" && !negated
		holds, err := s.holds(d, criterion, value)
		if err != nil {
			return false, err
		}
		result = result && holds != negated
	}
	return result, nil
}

func (s *selection) holds(d directive, criterion, value string) (bool, error) {
	patterns, folded := strings.Split(value, ","), strings.Split(strings.ToLower(value), ",")
	switch criterion {
	case "all":
		return true, nil
	case "final", "canonical":
		return s.final, nil
	case "host":
		return MatchList(folded, s.hostName()), nil
	case "originalhost":
		return MatchList(folded, strings.ToLower(s.alias)), nil
	case "user":
		return MatchList(patterns, s.user()), nil
	case "localuser":
		return MatchList(patterns, s.reader.localUser), nil
	case "tagged":
		if s.word("tag") == "" {
			return value == "", nil
		}
		return MatchList(patterns, s.word("tag")), nil
	case "sessiontype":
		return MatchList(patterns, "exec"), nil
	case "command", "version":
		return false, nil
	case "localnetwork":
		return onLocalNetwork(patterns), nil
	case "exec":
		if err := s.checkNames(); err != nil {
			return false, err
		}
		return exec.Command(cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", s.tokens().Replace(value)).Run() == nil, nil
	}
	return false, d.errorf("Match has no criterion %q", criterion)
}

func onLocalNetwork(networks []string) bool {
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		own, _ := netip.ParsePrefix(address.String())
		for _, network := range networks {
			if prefix, err := netip.ParsePrefix(network); err == nil && prefix.Contains(own.Addr()) {
				return true
			}
		}
	}
	return false
}

// MatchList tells whether name fits one of OpenSSH's patterns, and none of those that begin with "!".
func MatchList(patterns []string, name string) bool {
	matched := false
	for _, pattern := range patterns {
		if pattern, negated := strings.CutPrefix(pattern, "!"); MatchPattern(pattern, name) {
			if negated {
				return false
			}
			matched = true
		}
	}
	return matched
}

// MatchPattern knows only * and ?. path.Match would misread the brackets of "[host]:port".
func MatchPattern(pattern, name string) bool {
	for ; pattern != ""; pattern, name = pattern[1:], name[1:] {
		if pattern[0] == '*' {
			rest := strings.TrimLeft(pattern, "*")
			for skip := range len(name) + 1 {
				if MatchPattern(rest, name[skip:]) {
					return true
				}
			}
			return false
		}
		if name == "" || pattern[0] != '?' && pattern[0] != name[0] {
			return false
		}
	}
	return name == ""
}
