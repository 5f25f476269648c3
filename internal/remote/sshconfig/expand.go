package sshconfig

import (
	"cmp"
	"crypto/sha1"
	"fmt"
	"os"
	"os/user"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

var environmentVariable = regexp.MustCompile(`\$\{(\w+)\}`)

// tokens replaces what ssh_config(5) lists under TOKENS.
func (s *selection) tokens() *strings.Replacer {
	connection := s.reader.localHost + s.hostName() + s.port() + s.user() + s.lastJump()
	return strings.NewReplacer(append(s.hostTokens(), "%C", fmt.Sprintf("%x", sha1.Sum([]byte(connection))), "%r", s.user())...)
}

// hostTokens pairs the tokens that do not depend on the remote user with their values.
func (s *selection) hostTokens() []string {
	r := s.reader
	short, _, _ := strings.Cut(r.localHost, ".")
	return []string{
		"%%", "%",
		"%d", r.home,
		"%h", s.hostName(),
		"%i", strconv.Itoa(os.Getuid()),
		"%j", s.lastJump(),
		"%k", cmp.Or(s.word("hostkeyalias"), s.alias),
		"%L", short,
		"%l", r.localHost,
		"%n", s.alias,
		"%p", s.port(),
		"%u", r.localUser,
	}
}

func (s *selection) port() string { return cmp.Or(s.word("port"), "22") }

// lastJump is the name of the jump host next to the host, or empty.
func (s *selection) lastJump() string {
	d, ok := s.first("proxy")
	if !ok || d.keyword != "proxyjump" || strings.EqualFold(d.words[0], "none") {
		return ""
	}
	jump, _ := parseJump(d.words[0][strings.LastIndex(d.words[0], ",")+1:])
	return jump.Host
}

// checkNames refuses names that a shell would read as code once they fill a token, as ssh does.
func (s *selection) checkNames() error {
	unsafe := func(name, characters string) bool {
		return strings.HasPrefix(name, "-") || strings.ContainsAny(name, "'`\"$;&<>|(){}"+characters) ||
			strings.ContainsFunc(name, unicode.IsControl)
	}
	for _, host := range []string{s.alias, s.hostName(), s.word("hostkeyalias")} {
		if unsafe(host, ` \,`) {
			return fmt.Errorf("%q is not a host name or address\nCorrect ansible_host.", host)
		}
	}
	// Directory services have user names such as DOMAIN\user.
	if name := s.user(); unsafe(name, "") || strings.Contains(name, " -") || strings.HasSuffix(name, `\`) {
		return fmt.Errorf("%q is not a user name\nCorrect ansible_user.", name)
	}
	if _, err := parsePort(s.port()); err != nil {
		d, _ := s.first("port")
		return d.errorf("%w", err)
	}
	return nil
}

func (s *selection) expandPath(path string) string {
	path = s.reader.expandHome(path)
	if strings.Contains(path, "%") {
		path = s.tokens().Replace(path)
	}
	return expandEnvironment(path)
}

func expandEnvironment(text string) string {
	return environmentVariable.ReplaceAllStringFunc(text, os.ExpandEnv)
}

func (r *Reader) expandHome(path string) string {
	if !strings.HasPrefix(path, "~") {
		return path
	}
	owner, rest, _ := strings.Cut(path[1:], "/")
	if owner == "" {
		return r.home + "/" + rest
	}
	if account, err := user.Lookup(owner); err == nil {
		return account.HomeDir + "/" + rest
	}
	return path
}
