package provision

import (
	"time"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/ca"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/roll"
)

func (c *Set) checkFirstCAs() {
	first := c.bootstrap
	c.Plan.Refuse(c.CheckFirstCAs(first, time.Now())...)
	if c.Spec.CA == nil && len(first.Live.PlacedCAs) > 0 {
		c.Plan.Note("the cluster takes the CA files that %s has in %s", first.Host, first.DataDirInUse().TLS())
	}
	if chain := first.Live.PlacedCAs[ca.ServerCA]; c.Spec.CA == nil && ca.Length(chain) > 1 {
		c.Plan.Note("clusters whose files have this root share their ID, and may admit each other's clients; rke2_ca_certificate avoids both")
	}
	c.noteOtherRoot(first.CA())
}

func (c *Set) checkLiveCAs() {
	c.Plan.Refuse(c.CheckPlacedCAs(c.In.Covered(c.Servers))...)
	c.noteOtherRoot(c.Witness().CA())
}

func (c *Set) noteOtherRoot(serverCA []byte) {
	if c.Spec.CA != nil && serverCA != nil && !c.Spec.CA.SharesRoot(serverCA) {
		c.Plan.Note("the cluster's CAs are not under rke2_ca_certificate; 'drover certs rotate-ca' puts them there")
	}
}

// placeCAs follows the record that marks the bootstrap as begun, by which a rerun knows the files for its own.
func (c *Set) placeCAs(v *roll.Visit) {
	if n := v.Node; n == c.bootstrap && c.NeedsCAs(n) {
		v.Then(plan.NewTask(plan.KindAuthorities, "issue the cluster's CAs",
			action.PlaceCAs{Host: n.Host, Data: rke2.DataDir(n.DataDir), Issuer: c.Spec.CA}).
			Because("under " + c.Spec.CA.String() + ", whose key stays on this machine"))
	}
}
