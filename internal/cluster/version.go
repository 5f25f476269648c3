package cluster

import (
	"cmp"
	"fmt"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/words"
)

// CheckVersions refuses whatever would make a restart an upgrade.
func (s *View) CheckVersions(live rke2.Version) []error {
	const advice = "converge never changes the version: use 'drover upgrade'."
	wanted := s.Spec.Release
	if wanted.Differs(live) {
		asked := cmp.Or(wanted.Version, wanted.Kubernetes)
		return []error{fmt.Errorf("the cluster runs %s and the inventory asks for %s.\n%s", live, asked, advice)}
	}
	if skew := s.versionSkew(); skew != "" {
		return []error{fmt.Errorf("%s.\n%s", skew, advice)}
	}
	return nil
}

func (s *View) LiveVersion() rke2.Version {
	var oldest rke2.Version
	for _, n := range s.Servers {
		if !s.Exists() || !n.Reached() || (!n.IsMember() && !n.HoldsCluster()) {
			continue
		}
		if version := n.Live.Install.Version; !version.IsZero() && (oldest.IsZero() || version.Compare(oldest) < 0) {
			oldest = version
		}
	}
	return oldest
}

// versionSkew says how the members' releases differ, or nothing.
func (s *View) versionSkew() string {
	live := s.LiveVersion()
	var others []string
	for _, n := range s.Nodes {
		switch installed, running := n.Versions(); {
		case live.IsZero(), n.InMaintenance():
		case !installed.IsZero() && installed != live:
			others = append(others, fmt.Sprintf("%s has %s", n.Host, installed))
		case n.Object == nil || !n.Object.Ready || running.IsZero() || running.Kubernetes() == live.Kubernetes():
		case n.Status == Unasked || n.IsMember() && n.Unit().Active():
			others = append(others, fmt.Sprintf("%s still runs %s", n.Host, running))
		}
	}
	if others == nil {
		return ""
	}
	return fmt.Sprintf("the nodes are not all at %s: %s", live, words.List(others))
}

// Versions returns the release on a node's disk and that of its kubelet, as far as they are known. A kubelet's
// revision is not relied on.
func (n *Node) Versions() (installed, running rke2.Version) {
	if n.IsMember() {
		installed = n.Live.Install.Version
	}
	if n.Object != nil && n.Status != NeedsReplace {
		running = n.Object.Version
	}
	if running.IsZero() || running.Kubernetes() == installed.Kubernetes() {
		running = installed
	}
	return installed, running
}

// CheckVersionSteps applies the rules on versions alone, so it can be asked before the release server is.
func (s *View) CheckVersionSteps(target rke2.Version) error {
	var causes []string
	hosts := map[string][]string{}
	for _, n := range s.Nodes {
		installed, running := n.Versions()
		for _, from := range []rke2.Version{installed, running} {
			var err error
			switch {
			case from.IsZero():
			case n.Role.Server() || from.Compare(target) > 0:
				err = rke2.CheckUpgrade(from, target, n.Role.Etcd)
			case target.Minor-from.Minor > rke2.MostKubeletLag:
				err = fmt.Errorf("%s would be more than %d minor versions behind %s.\nUpgrade the agents to the servers' version first.",
					from, rke2.MostKubeletLag, target)
			}
			if err == nil {
				continue
			}
			causes = pick.Add(causes, err.Error())
			hosts[err.Error()] = append(hosts[err.Error()], n.Host)
			break
		}
	}
	return Refusal(pick.Map(causes, func(cause string) error { return fmt.Errorf("%s: %s", words.List(hosts[cause]), cause) })...)
}
