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
	var parts []hostRange
	total := 1
	for strings.Contains(rest, "[") {
		head, tail, _ := strings.Cut(rest, "[")
		bounds, tail, closed := strings.Cut(tail, "]")
		if !closed {
			return nil, nil, errors.New("the range has no closing ']'")
		}
		part, err := parseRange(head, bounds)
		if err != nil {
			return nil, nil, err
		}
		if total *= part.count; total > maxHosts {
			return nil, nil, errTooManyHosts
		} else if total == 0 {
			return nil, port, nil
		}
		parts, rest = append(parts, part), tail
	}
	names = make([]string, total)
	var name []byte
	for i := range names {
		name = name[:0]
		period := total
		for _, part := range parts {
			period /= part.count
			name = part.append(name, i/period%part.count)
		}
		names[i] = string(append(name, rest...))
	}
	return names, port, nil
}

// hostRange is a range in a host's name, with the text before it.
type hostRange struct {
	head         string
	first, step  int64
	count, width int
	alphabetic   bool
}

func (r hostRange) append(name []byte, i int) []byte {
	name, n := append(name, r.head...), r.first+int64(i)*r.step
	if r.alphabetic {
		return append(name, letters[n])
	}
	return fmt.Appendf(name, "%0*d", r.width, n)
}

func parseRange(head, text string) (r hostRange, err error) {
	bounds := strings.Split(text, ":")
	if len(bounds) == 2 {
		bounds = append(bounds, "1")
	}
	if len(bounds) != 3 || bounds[1] == "" {
		return r, errors.New("a range must be [first:last] or [first:last:step]")
	}
	if r.step, err = strconv.ParseInt(bounds[2], 10, 32); err != nil || r.step < 1 {
		return r, errors.New("a range's step must be a positive number")
	}
	from, to := cmp.Or(bounds[0], "0"), bounds[1]
	if len(from) > 1 && from[0] == '0' {
		if r.width = len(from); r.width != len(to) {
			return r, errors.New("a range with leading zeros needs as many digits at both ends")
		}
	}
	first, last := int64(strings.Index(letters, from)), int64(strings.Index(letters, to))
	if r.alphabetic = first >= 0 && last >= 0; !r.alphabetic {
		var fromErr, toErr error
		first, fromErr = strconv.ParseInt(from, 10, 60)
		last, toErr = strconv.ParseInt(to, 10, 60)
		if err := errors.Join(fromErr, toErr); errors.Is(err, strconv.ErrSyntax) {
			return r, errors.New("a range needs two numbers or two letters")
		} else if err != nil || (last-first)/r.step >= maxHosts {
			return r, errTooManyHosts
		}
	}
	if r.head, r.first = head, first; first <= last {
		r.count = int((last-first)/r.step) + 1
	} else if r.alphabetic {
		return r, errors.New("a range of letters must not run backwards")
	}
	return r, nil
}
