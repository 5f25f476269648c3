package tasks

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/go-multierror"
	"github.com/sourcegraph/conc/iter"

	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// Converge plans whatever brings the hosts to what the inventory says, short of removing a node or changing the version.
// Its error is a refusal, and holds every cause.
func Converge(in Input) (*Plan, error) {
	c := newConverger(in, OpConverge)
	if slices.ContainsFunc(c.nodes, func(n *node) bool { return n.standing == member && !n.sound() }) {
		c.operation = OpConvergeBroken
	}
	if err := c.assess(); err != nil {
		return nil, err
	}
	c.holdBack()
	c.addWork()
	if err := c.addAddons(); err != nil {
		return nil, err
	}
	if strays := c.strayNodes(); len(strays) > 0 {
		c.plan.note("the cluster has Nodes that the inventory lacks, which converge leaves alone: %s; 'drover node remove --dead' takes them out", words.List(strays))
	}
	return c.plan, nil
}

// assess fills c.work, or refuses.
func (c *converger) assess() error {
	for _, stage := range []func() []error{c.identify, c.measure} {
		if errs := stage(); len(errs) > 0 {
			return multierror.Append(nil, errs...)
		}
	}
	return nil
}

func (c *converger) addWork() {
	c.addServers()
	c.addAgents()
	c.addAddonFiles()
	c.addLabels()
	c.addExports()
	c.addDatastoreNote()
	c.addHealthy()
	c.guardProtections(c.plan)
}

// Admit applies those of Converge's refusals that need no release, so that they come before one is looked up.
func Admit(cluster *spec.Cluster, state *observe.State) error {
	s := newSurvey(cluster, state)
	if err := s.checkOneCluster(); err != nil || s.exists() {
		return err
	}
	_, errs := s.chooseFounder()
	return multierror.Append(nil, errs...).ErrorOrNil()
}

// identify settles which cluster this is, or that one may be founded, and refuses what cannot change in it.
func (c *converger) identify() (errs []error) {
	if err := cmp.Or(c.allow(c.in.Local, c.operation), c.checkDatastoreMove()); err != nil {
		return []error{err}
	}
	c.plan.ClusterID = c.id()
	if err := rke2.CheckSupported(c.in.Version); err != nil {
		return []error{err}
	}
	if !c.exists() {
		return c.identifyNew()
	}
	c.endsTokenRotation = true
	c.tokens, errs = c.liveTokens(c.in.Local)
	if refusals := c.checkAdoption(); len(refusals) > 0 {
		return append(errs, refusals...) // they cover the fixed values too
	}
	errs = slices.Concat(errs, c.checkAgentsAgree(), c.checkClusterFixed(), c.checkDataplane(), c.checkQuorumCanReturn())
	if !c.anyVersions {
		errs = append(errs, c.checkVersions(c.in.Version)...)
	}
	for _, n := range c.nodes {
		errs = append(errs, n.checkNodeFixed()...)
	}
	return errs
}

func (c *converger) identifyNew() (errs []error) {
	if c.founder, errs = c.chooseFounder(); len(errs) > 0 {
		return errs
	}
	if !c.in.covers(c.founder.Host) {
		return []error{fmt.Errorf("there is no cluster yet, and the limit leaves out %s, which would found it", c.founder.Host)}
	}
	if err := c.checkTokenNotRetired(c.in.Local); err != nil {
		return []error{err}
	}
	if c.cluster.ID != "" {
		c.plan.note("the hosts are blank, so this builds a new cluster in the place of %s; set rke2_cluster_id to its ID afterwards", c.cluster.ID)
	}
	if kube.KubeconfigCA(c.in.Local.Kubeconfig) != "" && c.in.selects(spec.StepServerConfig) {
		path := kubeconfigPath(c.cluster.Local)
		c.beforeFounding = append(c.beforeFounding, c.plan.add(Task{
			Kind: KindSetAside, Title: "set " + path + " aside", Reasons: []string{"it is an earlier cluster's"}, action: setKubeconfigAside{path},
		}))
	}
	var save bool
	c.tokens, save = c.foundingTokens(c.founder, c.in.Local)
	if path := tokenPath(c.cluster.Local); save && c.in.selects(spec.StepServerConfig) {
		c.beforeFounding = append(c.beforeFounding, c.plan.add(Task{
			Kind: KindSaveToken, Title: "save the new cluster's token as " + path,
			Reasons: []string{"rke2_token is unset, and a snapshot cannot be restored without the token"}, action: saveToken{path, c.tokens.Server},
		}))
	}
	return nil
}

// checkQuorumCanReturn refuses a cluster whose remaining members run without a leader: no start or join can mend that.
func (c *converger) checkQuorumCanReturn() []error {
	etcdHosts := pick.Where(c.servers, func(n *node) bool { return n.Role.Etcd })
	lost := pick.Where(etcdHosts, func(n *node) bool { return n.host.Reached() && !n.holdsCluster() })
	if len(lost) == 0 || slices.ContainsFunc(etcdHosts, func(n *node) bool {
		return !n.host.Reached() || (n.holdsCluster() && (n.host.Etcd.OK || !n.host.Etcd.Running))
	}) {
		return nil
	}
	return []error{fmt.Errorf(`etcd has no quorum, and %s cannot help: a server without etcd data joins only a working cluster.
Run 'drover recover', which resets etcd from a surviving server.`, words.List(hostsOf(lost)))}
}

func (c *converger) measure() (errs []error) {
	c.plan.Secrets = []string{c.tokens.Server, c.tokens.Agent}
	var masker secret.Masker
	masker.Add(slices.Concat(c.cluster.Secrets, c.plan.Secrets)...)
	nodes := pick.Where(c.nodes, func(n *node) bool { return c.in.covers(n.Host) && (n.standing == member || n.standing == newcomer) })
	// Rendering each node's files is most of a large plan's cost, and no node's depends on another's.
	works, faults := make([]*work, len(nodes)), make([][]error, len(nodes))
	iter.ForEachIdx(nodes, func(i int, n **node) { works[i], faults[i] = newWork(c.in, *n, c.tokens, c.joinHost(*n), &masker) })
	for i, n := range nodes {
		w, workErrs := works[i], faults[i]
		if n == c.founder && w.move == KindJoin {
			w.move, w.why = KindFound, []string{"no host has been in a cluster"}
			if n.founding() {
				w.why = []string{"an interrupted run began to found it here"}
			}
		}
		c.renewPin(w)
		c.measureSafeguards(w)
		if err := w.keepSelected(c.in); err != nil {
			workErrs = append(workErrs, err)
		}
		c.work[n], errs = w, append(errs, workErrs...)
	}
	if w := c.work[c.founder]; c.founder != nil && w.move == "" && slices.ContainsFunc(c.agents, c.moves) {
		errs = append(errs, errors.New("there is no cluster for the agents to join, and the tags leave out the servers"))
	}
	return errs
}
