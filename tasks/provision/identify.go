package provision

import (
	"cmp"
	"slices"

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
			c.identifyLive(more)
		default:
			c.identifyNew()
		}
	}
}

func (c *Set) identifyLive(more []func(rke2.Version) []error) {
	var errs []error
	c.Tokens, errs = c.LiveTokens(c.In.Local)
	refusals := c.checkAdoption()
	if c.Plan.Refuse(append(errs, refusals...)...); len(refusals) > 0 {
		return // they cover the fixed values too
	}
	c.Plan.Refuse(slices.Concat(c.CheckAgentsAgree(), c.CheckClusterFixed(), c.checkDataplane(), []error{c.CheckQuorumCanReturn()})...)
	for _, check := range more {
		c.Plan.Refuse(check(c.In.Version)...)
	}
	for _, n := range c.Nodes {
		c.Plan.Refuse(n.CheckNodeFixed()...)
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
	if c.Spec.ID != "" {
		c.Plan.Note("the hosts are blank, so this builds a new cluster in the place of %s; set rke2_cluster_id to its ID afterwards", c.Spec.ID)
	}
	var save bool
	if c.Tokens, save = c.BootstrapTokens(c.bootstrap, c.In.Local); !c.In.Selects(spec.StepServerConfig) {
		return
	}
	if path := c.Spec.Local.KubeconfigPath(); kube.KubeconfigIdentity(c.In.Local.Kubeconfig).Known() {
		c.beforeBootstrap = append(c.beforeBootstrap, c.Plan.Add(plan.Task{
			Kind: plan.KindSetAside, Title: "set " + path + " aside", Reasons: []string{"it is an earlier cluster's"},
			Action: action.SetKubeconfigAside{Path: path},
		}))
	}
	if path := c.Spec.Local.TokenPath(); save {
		c.beforeBootstrap = append(c.beforeBootstrap, c.Plan.Add(plan.Task{
			Kind: plan.KindSaveToken, Title: "save the new cluster's token as " + path,
			Reasons: []string{"rke2_token is unset, and a snapshot cannot be restored without the token"},
			Action:  action.SaveToken{Path: path, Token: c.Tokens.Server},
		}))
	}
}

func (c *Set) CheckAgents() { c.Plan.Refuse(c.CheckAgentsAgree()...) }
