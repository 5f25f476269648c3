package sshconfig

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/pick"
)

type Checking int

const (
	CheckAsk Checking = iota
	CheckStrict
	CheckAcceptNew
	CheckOff
)

// Settings are the options for one host, with defaults filled in and paths expanded.
type Settings struct {
	// Alias is the name that was asked for.
	Alias          string
	HostName, User string
	Port           int
	// Network is tcp, tcp4 or tcp6.
	Network                             string
	ConnectTimeout, ServerAliveInterval time.Duration

	// At most one of Jumps and ProxyCommand is set. ProxyCommand still holds its tokens.
	Jumps              []Jump
	ProxyCommand       string
	ProxyFromArguments bool
	// ConfigFile is the value of -F.
	ConfigFile string

	// Authentications are the enabled methods, in the order in which to try them.
	Authentications                 []string
	IdentityFiles, CertificateFiles []string
	// DefaultIdentities is set where nothing names a key.
	DefaultIdentities, IdentitiesOnly, BatchMode bool
	// IdentityAgent is the agent's socket, or empty.
	IdentityAgent string

	HostKeyAlias                               string
	UserKnownHostsFiles, GlobalKnownHostsFiles []string
	RevokedHostKeys                            []string
	StrictHostKeyChecking                      Checking
	HashKnownHosts                             bool
}

// Jump is one hop of ProxyJump.
type Jump struct {
	User, Host string
	Port       int
}

// Principal is the name that the host's certificate must hold.
func (s *Settings) Principal() string { return strings.ToLower(cmp.Or(s.HostKeyAlias, s.HostName)) }

// KnownAs is the host's name in known_hosts.
func (s *Settings) KnownAs() string {
	if s.HostKeyAlias != "" || s.Port == 22 {
		return s.Principal()
	}
	return fmt.Sprintf("[%s]:%d", s.Principal(), s.Port)
}

// ProxyCommandTo is the shell command that reaches a port of the host.
func (s *Settings) ProxyCommandTo(port int) string {
	return strings.NewReplacer("%%", "%", "%h", s.HostName, "%k", cmp.Or(s.HostKeyAlias, s.Alias), "%n", s.Alias,
		"%p", strconv.Itoa(port), "%r", s.User).Replace(s.ProxyCommand)
}

var (
	switches = map[string]bool{"yes": true, "true": true, "no": false, "false": false}
	networks = map[string]string{"any": "tcp", "inet": "tcp4", "inet6": "tcp6"}
	checks   = map[string]Checking{
		"ask": CheckAsk, "yes": CheckStrict, "true": CheckStrict, "accept-new": CheckAcceptNew,
		"no": CheckOff, "false": CheckOff, "off": CheckOff,
	}
	pubkeyModes = map[string]bool{"yes": true, "true": true, "unbound": true, "host-bound": true, "no": false, "false": false}
)

// converter turns a selection's words into values, and keeps the first mistake.
type converter struct {
	*selection
	err error
}

func (s *selection) settings() (*Settings, error) {
	c := &converter{selection: s, err: s.checkNames()}
	port, _ := parsePort(s.port())
	settings := &Settings{
		Alias:               s.alias,
		HostName:            s.hostName(),
		User:                s.user(),
		Port:                port,
		Network:             choice(c, "addressfamily", networks, "tcp"),
		ConnectTimeout:      c.duration("connecttimeout"),
		ServerAliveInterval: c.duration("serveraliveinterval"),
		Authentications:     c.authentications(),
		IdentityFiles:       c.everyPath("identityfile"),
		CertificateFiles:    c.everyPath("certificatefile"),
		DefaultIdentities:   len(s.values["identityfile"]) == 0,
		IdentitiesOnly:      choice(c, "identitiesonly", switches, false),
		BatchMode:           choice(c, "batchmode", switches, false),
		IdentityAgent:       c.agent(),
		HostKeyAlias:        s.word("hostkeyalias"),
		UserKnownHostsFiles: c.firstPaths("userknownhostsfile", "~/.ssh/known_hosts", "~/.ssh/known_hosts2"),
		GlobalKnownHostsFiles: c.firstPaths("globalknownhostsfile", s.reader.systemFolder+"/ssh_known_hosts",
			s.reader.systemFolder+"/ssh_known_hosts2"),
		RevokedHostKeys:       c.firstPaths("revokedhostkeys"),
		StrictHostKeyChecking: choice(c, "stricthostkeychecking", checks, CheckAsk),
		HashKnownHosts:        choice(c, "hashknownhosts", switches, false),
	}
	if settings.DefaultIdentities {
		settings.IdentityFiles = c.paths([]string{
			"~/.ssh/id_rsa", "~/.ssh/id_ecdsa", "~/.ssh/id_ecdsa_sk", "~/.ssh/id_ed25519", "~/.ssh/id_ed25519_sk",
		})
	}
	switch proxy, ok := s.first("proxy"); {
	case !ok || strings.EqualFold(proxy.words[0], "none"):
	case proxy.keyword == "proxycommand":
		settings.ProxyCommand = proxy.text
	default:
		settings.Jumps = c.jumps(proxy)
	}
	return settings, c.err
}

func (c *converter) reject(d directive, value string) {
	c.err = cmp.Or(c.err, d.errorf("%s cannot be %q", d.keyword, value))
}

func choice[T any](c *converter, keyword string, choices map[string]T, unset T) T {
	d, ok := c.first(keyword)
	if !ok {
		return unset
	}
	value, ok := choices[strings.ToLower(d.words[0])]
	if !ok {
		c.reject(d, d.words[0])
	}
	return value
}

func (c *converter) duration(keyword string) time.Duration {
	d, ok := c.first(keyword)
	if !ok || d.words[0] == "none" {
		return 0
	}
	for _, unit := range []string{"", "s"} {
		if value, err := time.ParseDuration(strings.ToLower(d.words[0]) + unit); err == nil && value >= 0 {
			return value
		}
	}
	c.reject(d, d.words[0])
	return 0
}

func (c *converter) authentications() []string {
	enabled := map[string]bool{
		"publickey":            choice(c, "pubkeyauthentication", pubkeyModes, true),
		"keyboard-interactive": choice(c, "kbdinteractiveauthentication", switches, true),
		"password":             choice(c, "passwordauthentication", switches, true),
	}
	preferred := strings.Split(cmp.Or(c.word("preferredauthentications"), "publickey,keyboard-interactive,password"), ",")
	return slices.DeleteFunc(preferred, func(method string) bool { return !enabled[method] })
}

func (c *converter) agent() string {
	switch socket := c.word("identityagent"); {
	case socket == "none":
		return ""
	case socket == "" || socket == "SSH_AUTH_SOCK":
		return os.Getenv("SSH_AUTH_SOCK")
	case strings.HasPrefix(socket, "$") && !strings.HasPrefix(socket, "${"):
		return os.ExpandEnv(socket)
	default:
		return c.expandPath(socket)
	}
}

// everyPath is for the keywords that add up.
func (c *converter) everyPath(keyword string) []string {
	return c.paths(pick.Map(c.values[keyword], func(d directive) string { return d.words[0] }))
}

func (c *converter) firstPaths(keyword string, unset ...string) []string {
	if d, ok := c.first(keyword); ok {
		return c.paths(d.words)
	}
	return c.paths(unset)
}

func (c *converter) paths(words []string) []string {
	var paths []string
	for _, word := range words {
		if path := c.expandPath(word); word != "none" && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (c *converter) jumps(d directive) []Jump {
	var jumps []Jump
	for hop := range strings.SplitSeq(c.tokens().Replace(d.words[0]), ",") {
		jump, ok := parseJump(hop)
		if !ok {
			c.reject(d, hop)
		}
		jumps = append(jumps, jump)
	}
	return jumps
}

// parseJump reads [ssh://][user@]host[:port].
func parseJump(hop string) (jump Jump, ok bool) {
	address := strings.TrimPrefix(hop, "ssh://")
	if at := strings.LastIndex(address, "@"); at >= 0 {
		jump.User, address = address[:at], address[at+1:]
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	} else if jump.Port, err = parsePort(port); err != nil {
		return jump, false
	}
	jump.Host = host
	return jump, host != ""
}

func parsePort(text string) (int, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%q is not a port", text)
	}
	return int(port), nil
}
