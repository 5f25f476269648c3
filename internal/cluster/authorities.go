package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/drover-rke2/drover/internal/ca"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/words"
)

// ErrNoCAKey refuses to issue CAs under a certificate alone.
var ErrNoCAKey = errors.New("issuing the cluster's CAs under rke2_ca_certificate needs its key; set rke2_ca_key for this run")

// CA is the text of the server CA that a host last started with, or nil.
func (n *Node) CA() []byte {
	switch {
	case n == nil || !n.Reached():
		return nil
	case n.Live.Membership.Server:
		return n.Live.Files[n.DataDirInUse().ServerCA()].Content
	}
	return n.Live.Files[n.DataDirInUse().AgentCA()].Content
}

func (n *Node) hasPlacedCAs() bool { return n.Reached() && len(n.Live.PlacedCAs) > 0 }

// NeedsCAs reports whether the server that bootstraps has yet to get its CAs from the inventory's.
func (s *View) NeedsCAs(first *Node) bool {
	return s.Spec.CA != nil && first.CA() == nil && first.Live.PlacedCAs[ca.ServerCA] == nil
}

// CheckFirstCAs refuses what would keep a new cluster from having the CAs that its operator means it to have.
func (s *View) CheckFirstCAs(first *Node, now time.Time) (errs []error) {
	placed, folder := first.Live.PlacedCAs, first.DataDirInUse().TLS()
	switch needs := s.NeedsCAs(first); {
	case needs && !s.Spec.CA.CanSign():
		errs = append(errs, ErrNoCAKey)
	case len(placed) == 0, needs && first.Bootstrapping(): // an interrupted run has written some
	case s.Spec.CA != nil && !s.Spec.CA.SharesRoot(placed[ca.ServerCA]):
		errs = append(errs, fmt.Errorf("%s has CA files in %s that are not under rke2_ca_certificate; remove the files, or the variable",
			first.Host, folder))
	default:
		if err := placed.Check(now); err != nil {
			errs = append(errs, fmt.Errorf("%s: the CA files in %s are not fit for a cluster; correct them, or remove them:\n%w",
				first.Host, folder, err))
		}
	}
	for _, n := range s.Servers.Where(func(n *Node) bool { return n != first && n.hasPlacedCAs() }) {
		if first.CA() != nil {
			errs = append(errs, n.checkPlacedIs(first))
			continue
		}
		differing := pick.Where(slices.Sorted(maps.Keys(n.Live.PlacedCAs)), func(name string) bool {
			return !bytes.Equal(n.Live.PlacedCAs[name], placed[name])
		})
		if len(differing) > 0 {
			errs = append(errs, fmt.Errorf("%s has CA files in %s that %s, which bootstraps the cluster, does not have: %s.\n"+
				"Place them on %[3]s alone; the other servers get them when they join.",
				n.Host, n.DataDirInUse().TLS(), first.Host, words.List(differing)))
		}
	}
	return errs
}

// CheckPlacedCAs refuses a server that would join a live cluster with CAs of its own, on which RKE2 does not start.
func (s *View) CheckPlacedCAs(among Nodes) []error {
	return pick.Map(among.Where((*Node).hasPlacedCAs), func(n *Node) error { return n.checkPlacedIs(s.Witness()) })
}

func (n *Node) checkPlacedIs(holder *Node) error {
	if holder.CA() == nil || bytes.Equal(n.Live.PlacedCAs[ca.ServerCA], holder.CA()) {
		return nil
	}
	return fmt.Errorf("%s has CA files in %s that are not those of cluster %s.\nCheck its address, and remove them; "+
		"a server gets the cluster's when it joins.", n.Host, n.DataDirInUse().TLS(), holder.Identity().ID())
}

// CARotation is the node's part in the rotation that is under way, or nil.
func (n *Node) CARotation() *record.CARotation { return n.Record().CARotation }

// CARotationUnderWay may be nil. An agent's note alone does not count while the servers have the CAs that it calls old:
// that rotation never began, or a restore has undone it while the agent was away.
func (s *View) CARotationUnderWay() *record.CARotation {
	if n := s.Servers.First(func(n *Node) bool { return n.CARotation() != nil }); n != nil {
		return n.CARotation()
	}
	if n := s.Agents.First(func(n *Node) bool {
		return n.CARotation() != nil && n.CARotation().OldCA != ca.Fingerprint(s.Witness().CA())
	}); n != nil {
		return n.CARotation()
	}
	return nil
}

func (s *View) unfinishedCARotation() *Unfinished {
	if s.CARotationUnderWay() == nil {
		return nil
	}
	noting := s.Nodes.Where(func(n *Node) bool { return n.CARotation() != nil })
	evidence := "every node has restarted, and the last checks remain"
	if left := noting.Where(func(n *Node) bool { return n.CARotation().Starts > 0 }); len(left) > 0 {
		evidence = "it is not through with " + left.List()
	}
	u := &Unfinished{Operation: OpRotateCAs, Evidence: evidence, Command: []string{"certs", "rotate-ca"}}
	if !s.Spec.ExternalDatastore {
		u.WayOut = " To go back, restore the snapshot before-ca-rotation."
	}
	return u
}
