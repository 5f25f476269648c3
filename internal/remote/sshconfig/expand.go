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
	r, host, port := s.reader, s.hostName(), cmp.Or(s.word("port"), "22")
	short, _, _ := strings.Cut(r.localHost, ".")
	return strings.NewReplacer(
		"%%", "%",
		"%C", fmt.Sprintf("%x", sha1.Sum([]byte(r.localHost+host+port+s.user()))),
		"%d", r.home,
		"%h", host,
		"%i", strconv.Itoa(os.Getuid()),
		"%k", cmp.Or(s.word("hostkeyalias"), s.alias),
		"%L", short,
		"%l", r.localHost,
		"%n", s.alias,
		"%p", port,
		"%r", s.user(),
		"%u", r.localUser,
	)
}

// checkNames refuses names that a shell would read as code once they fill a token, as ssh does.
func (s *selection) checkNames() error {
	unsafe := func(name, characters string) bool {
		return strings.HasPrefix(name, "-") || strings.ContainsAny(name, "'`\"$;&<>|(){}"+characters) || strings.ContainsFunc(name, unicode.IsControl)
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
	if _, err := parsePort(cmp.Or(s.word("port"), "22")); err != nil {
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
	return environmentVariable.ReplaceAllStringFunc(path, os.ExpandEnv)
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
