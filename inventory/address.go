package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

	nameRange = `\[([a-z]:[a-z]|\d+:\d+)(:\d+)?\]`
	nameEnd   = `([\pL\pN]|` + nameRange + `)`
	nameLabel = `((` + nameEnd + `|_)(` + nameEnd + `|[_-])*)?` + nameEnd
	hexGroup  = `([0-9a-f]{1,4}|\[[0-9a-f]+:[0-9a-f]+(:\d+)?\])`
)

var (
	bracketedWithPort = regexp.MustCompile(`^\[(.+)\]:(\d+)$`)
	plainWithPort     = regexp.MustCompile(`^((?:[^:\[\]]|\[[^\]]*\])*):(\d+)$`)
	// An IPv4 address has the form of a host name.
	hostName = regexp.MustCompile(`(?i)^` + nameLabel + `(\.` + nameLabel + `)*$`)
	// Ansible takes for IPv6 whatever starts like it.
	ipv6Start = regexp.MustCompile(strings.ReplaceAll(`(?i)^((H:){7}H|(H:){1,6}:|::|(0:){5}(0|ffff):(H\.){3}H)`, "H", hexGroup))
)

// splitAddress takes the port, an int64 or nil, off a host name or address. Anything else comes back whole, and not ok.
func splitAddress(text string) (name string, port any, ok bool) {
	name = text
	for _, withPort := range []*regexp.Regexp{bracketedWithPort, plainWithPort} {
		if m := withPort.FindStringSubmatch(name); m != nil {
			name = m[1]
			port, _ = parseInteger(m[2], 10)
		}
	}
	if hostName.MatchString(name) || ipv6Start.MatchString(name) {
		return name, port, true
	}
	return text, nil, false
}

// expandHosts returns the names and the port in a pattern such as node[01:20:2]:2222.
func expandHosts(pattern string) (names []string, port any, err error) {
	switch {
	case pattern == "":
		return nil, nil, errors.New("the name is empty")
	case len(pattern) > maxNameLength:
		return nil, nil, errors.New("the name is longer than 1,024 bytes, which is the limit")
	case !strings.ContainsAny(pattern, ":["):
		return []string{pattern}, nil, nil
	}
	rest, port, _ := splitAddress(pattern)
	// All ranges are sized before any name is built.
	var parts [][]string
	total := 1
	for strings.Contains(rest, "[") {
		head, tail, _ := strings.Cut(rest, "[")
		bounds, tail, closed := strings.Cut(tail, "]")
		if !closed {
			return nil, nil, errors.New("the range has no closing ']'")
		}
		steps, err := expandRange(bounds)
		if err != nil {
			return nil, nil, err
		}
		if total *= len(steps); total > maxHosts {
			return nil, nil, errTooManyHosts
		} else if total == 0 {
			return nil, port, nil
		}
		parts, rest = append(parts, []string{head}, steps), tail
	}
	parts = append(parts, []string{rest})
	names = make([]string, total)
	var name []byte
	for i := range names {
		name = name[:0]
		period := total
		for _, choices := range parts {
			period /= len(choices)
			name = append(name, choices[i/period%len(choices)]...)
		}
		names[i] = string(name)
	}
	return names, port, nil
}

func expandRange(text string) ([]string, error) {
	bounds := strings.Split(text, ":")
	if len(bounds) == 2 {
		bounds = append(bounds, "1")
	}
	if len(bounds) != 3 || bounds[1] == "" {
		return nil, errors.New("a range must be [first:last] or [first:last:step]")
	}
	from, to := cmp.Or(bounds[0], "0"), bounds[1]
	step, err := strconv.ParseInt(bounds[2], 10, 32)
	if err != nil || step < 1 {
		return nil, errors.New("a range's step must be a positive number")
	}
	width := 0
	if len(from) > 1 && from[0] == '0' {
		if width = len(from); width != len(to) {
			return nil, errors.New("a range with leading zeros needs as many digits at both ends")
		}
	}
	spell := func(n int64) string { return fmt.Sprintf("%0*d", width, n) }
	first, last := int64(strings.Index(letters, from)), int64(strings.Index(letters, to))
	if first >= 0 && last >= 0 {
		if first > last {
			return nil, errors.New("a range of letters must not run backwards")
		}
		spell = func(n int64) string { return letters[n : n+1] }
	} else {
		var fromErr, toErr error
		first, fromErr = strconv.ParseInt(from, 10, 60)
		last, toErr = strconv.ParseInt(to, 10, 60)
		if errors.Is(fromErr, strconv.ErrSyntax) || errors.Is(toErr, strconv.ErrSyntax) {
			return nil, errors.New("a range needs two numbers or two letters")
		}
		if fromErr != nil || toErr != nil || (last-first)/step >= maxHosts {
			return nil, errTooManyHosts
		}
	}
	var steps []string
	for n := first; n <= last; n += step {
		steps = append(steps, spell(n))
	}
	return steps, nil
}
