package spec

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/drover-rke2/drover/internal/pick"
)

// Site is a site's own work on a host.
type Site struct {
	Packages []string
	// Files holds the trusted CAs too.
	Files []SiteFile
	Hooks []Hook
	// Firewall has drover open the cluster's ports.
	Firewall bool
}

// SiteFile is a file that the inventory puts on a host.
type SiteFile struct {
	Dest string
	// Mode is as chmod takes it. Owner and Group are names or numbers.
	Mode         uint32
	Owner, Group string
	// Restart says that RKE2 must restart to see a change. Trusted is a certificate in the system's trust store.
	Restart, Secret, Trusted bool
	// A large file has a Source on the operator's machine in place of Content, and its SHA256 only once a plan needs it.
	Content []byte
	Source  string
	Size    int64
	SHA256  string
}

// Moment is when a hook runs.
type Moment string

const (
	Prepare       Moment = "prepare"
	BeforeDrain   Moment = "before_drain"
	BeforeRestart Moment = "before_restart"
	AfterReady    Moment = "after_ready"
	BeforeRemove  Moment = "before_remove"
)

// Hook is a script of the site's.
type Hook struct {
	Name string
	At   Moment
	// Interpreter is the command that is given a file with Text.
	Interpreter []string
	Text        string
	// LocalDir is where the hook runs on the operator's machine. It is empty for one that runs on the host.
	LocalDir string
	Timeout  time.Duration
}

// Digest changes with the hook's text.
func (h Hook) Digest() string { return fmt.Sprintf("%x\n", sha256.Sum256([]byte(h.Text))) }

func (s Site) HooksAt(at Moment) []Hook {
	return pick.Where(s.Hooks, func(h Hook) bool { return h.At == at })
}

// TrustedCAs is PEM.
func (s Site) TrustedCAs() (bundle string) {
	for _, file := range s.Files {
		if file.Trusted {
			bundle += string(file.Content)
		}
	}
	return bundle
}

// ManagesFirewalls reports whether any host's firewall must follow the nodes.
func (c *Cluster) ManagesFirewalls() bool {
	return slices.ContainsFunc(c.Nodes, func(n *Node) bool { return n.Site.Firewall })
}
