package provision

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/plan"
)

// Identify is the step that settles which cluster this is, or that one may be bootstrapped, and refuses what cannot change in it.
// more are the operation's own checks of a cluster that exists, so that one refusal lists every cause.
func (c *Set) Identify(op cluster.Operation, more ...func(rke2.Version) []error) func() {
	return func() {
		switch err := cmp.Or(c.Allow(c.In.Local, op), c.CheckDatastoreMove(), rke2.CheckSupported(c.In.Version)); {
		case err != nil:
			c.Plan.Refuse(err)
		case c.Exists():
			c.identifyLive(op, more)
		default:
			c.identifyNew()
		}
	}
}

func (c *Set) identifyLive(op cluster.Operation, more []func(rke2.Version) []error) {
	var errs []error
	c.Tokens, errs = c.LiveTokens(c.In.Local)
	refusals := c.checkAdoption()
	if c.Plan.Refuse(append(errs, refusals...)...); len(refusals) > 0 {
		return // they cover the fixed values too
	}
	c.Plan.Refuse(slices.Concat(c.CheckAgentsAgree(), c.CheckClusterFixed(), c.checkDataplane(), []error{c.CheckQuorumCanReturn()})...)
	c.checkLiveCAs()
	for _, check := range more {
		c.Plan.Refuse(check(c.In.Version)...)
	}
	for _, n := range c.Nodes {
		c.Plan.Refuse(n.CheckNodeFixed()...)
		// A recovery moves the member, and may have to replace another first.
		if !n.Renumbered() || op != cluster.OpRecover && (op != cluster.OpReplace || c.In.Covers(n.Host)) {
			c.Plan.Refuse(n.CheckEtcdAddress())
		}
	}
}

func (c *Set) identifyNew() {
	var errs []error
	if c.bootstrap, errs = c.ChooseBootstrapServer(); len(errs) > 0 {
		c.Plan.Refuse(errs...)
		return
	}
	if c.Plan.Refuse(c.CheckTokenNotRetired(c.In.Local)); !c.In.Covers(c.bootstrap.Host) {
		c.Plan.Refusef("there is no cluster yet, and the limit leaves out %s, which would bootstrap it", c.bootstrap.Host)
	}
	if c.checkFirstCAs(); c.Spec.ID != "" {
		c.Plan.Note("the hosts are blank, so this builds a new cluster in the place of %s; set rke2_cluster_id to its ID afterwards", c.Spec.ID)
	}
	var save bool
	if c.Tokens, save = c.BootstrapTokens(c.bootstrap, c.In.Local); !c.In.Selects(spec.StepServerConfig) {
		return
	}
	if path := c.Spec.Local.KubeconfigPath(); kube.KubeconfigIdentity(c.In.Local.Kubeconfig).Known() {
		aside := plan.NewTask(plan.KindSetAside, "set "+path+" aside", action.SetKubeconfigAside{Path: path}).
			Because("it is an earlier cluster's")
		c.beforeBootstrap = append(c.beforeBootstrap, c.Plan.Add(aside))
	}
	if path := c.Spec.Local.TokenPath(); save {
		task := plan.NewTask(plan.KindSaveToken, "save the new cluster's token as "+path, action.SaveToken{Path: path, Token: c.Tokens.Server}).
			Because("rke2_token is unset, and a snapshot cannot be restored without the token")
		c.beforeBootstrap = append(c.beforeBootstrap, c.Plan.Add(task))
	}
}

func (c *Set) CheckAgents() { c.Plan.Refuse(c.CheckAgentsAgree()...) }

// checkDataplane compares the chart values that drover last wrote with the inventory's. RKE2 would apply any change at once.
func (c *Set) checkDataplane() []error {
	witness := c.Servers.First(func(n *cluster.Node) bool { return n.ControlPlaneMember() && n.Live.Record != nil })
	if witness == nil {
		return nil
	}
	onHost := func(file string) []byte {
		// The site's own values of an unmanaged chart stay as they are.
		if _, own := witness.Live.Record.Files[witness.ManifestPath(file)]; !own &&
			slices.Contains(c.Spec.UnmanagedCharts, strings.TrimSuffix(file, rke2.ChartConfigSuffix)) {
			return nil
		}
		return witness.Live.Files[witness.ManifestPath(file)].Content
	}
	live := rke2.ReadDataplane(onHost)
	wanted := rke2.ReadDataplane(func(file string) []byte {
		if i := slices.IndexFunc(c.Spec.Manifests, func(manifest rke2.File) bool { return manifest.Path == file }); i >= 0 {
			return c.Spec.Manifests[i].Content
		}
		return nil
	})
	if live.NodeLocalDNS && !wanted.NodeLocalDNS {
		c.Plan.Note("node-local DNS is turned off: " +
			"its rules and its address in running pods stay, so DNS fails on a node until it is rebooted")
	}
	const advice = "pods on different nodes would lose each other.\nSet it back, or build a new cluster and move the workloads."
	switch cni := witness.RunningConfig().FixedValue("cni"); {
	case cni != c.Spec.Network.CNI: // refused by itself
	case cni == "calico" && live.Calico != "" && live.Calico != wanted.Calico:
		return []error{fmt.Errorf("Calico's pool (calico_vxlan_mode, calico_ipip_mode, calico_pool_*) cannot change from %s to %s: %s",
			live.Calico, wanted.Calico, advice)}
	case cni == "cilium" && live.Cilium != wanted.Cilium && onHost("rke2-cilium"+rke2.ChartConfigSuffix) != nil:
		return []error{fmt.Errorf("Cilium's backend (cilium_tunnel_mode) cannot change from %s to %s: %s", live.Cilium, wanted.Cilium, advice)}
	}
	return nil
}
