package tasks

import (
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/go-multierror"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// converger is the state of one call of Converge.
type converger struct {
	*survey
	in   Input
	plan *Plan
	// founder is nil when the cluster exists.
	founder *node
	// anyVersions lets the nodes' releases differ from each other and from the inventory's.
	anyVersions bool
	// pointsAll gives a server outside the limit a server to join too, if it has none.
	pointsAll bool
	tokens    rke2.Tokens
	// endsTokenRotation takes away the note of a rotation that the servers are through with.
	endsTokenRotation bool
	// inRestore keeps the hosts' notes of a restore. Any other operation finds only a leftover of one that has ended.
	inRestore bool
	// work holds the nodes that may be changed.
	work map[*node]*work

	staged map[*work]staged
	// up holds, for each node that is moved, the ID of the task after which it is up.
	up map[*node]string
	// tokenSaved is a task ID, or empty. serversRestarted holds those that end the servers' turns.
	tokenSaved       string
	serversRestarted []string
}

// Converge plans whatever brings the hosts to what the inventory says, short of removing a node or changing the version.
// Its error is a refusal, and holds every cause.
func Converge(in Input) (*Plan, error) {
	c := newConverger(in)
	if err := c.assess(); err != nil {
		return nil, err
	}
	c.holdBack()
	c.addWork()
	if err := c.addAddons(); err != nil {
		return nil, err
	}
	if strays := c.strayNodes(); len(strays) > 0 {
		c.note("the cluster has Nodes that the inventory lacks, which converge leaves alone: %s; 'drover node remove --dead' takes them out", words.List(strays))
	}
	return c.plan, nil
}

// newConverger begins a plan. Other operations change c.work between assess and holdBack, and so share the order of turns.
func newConverger(in Input) *converger {
	return &converger{
		survey: newSurvey(in.Cluster, in.State), in: in, work: map[*node]*work{}, up: map[*node]string{},
		staged: map[*work]staged{},
		plan:   &Plan{Version: in.Version, Groups: map[string]engine.Group{}},
	}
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
	c.addHealthy()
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
	if err := c.checkOneCluster(); err != nil {
		return []error{err}
	}
	c.plan.ClusterID = observe.ID(c.caHash())
	if !c.in.Version.AtLeast(rke2.OldestSupported.Major, rke2.OldestSupported.Minor, 0) {
		return []error{fmt.Errorf("RKE2 %s is not supported: drover needs %s or later", c.in.Version, rke2.OldestSupported)}
	}
	if !c.exists() {
		return c.identifyNew()
	}
	if c.endsTokenRotation = true; c.serversOweToken() {
		return []error{errTokenRotation}
	}
	c.tokens, errs = c.liveTokens()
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
	var save bool
	c.tokens, save = c.foundingTokens(c.founder, c.in.Local)
	if path := tokenPath(c.cluster.Local); save && c.in.selects(spec.StepServerConfig) {
		c.tokenSaved = c.plan.add(Task{
			Kind: KindSaveToken, Title: "save the new cluster's token as " + path,
			Reasons: []string{"rke2_token is unset, and a snapshot cannot be restored without the token"}, action: saveToken{path, c.tokens.Server},
		})
	}
	return nil
}

// checkQuorumCanReturn refuses a cluster whose remaining members run without a leader: no start or join can mend that.
func (c *converger) checkQuorumCanReturn() []error {
	etcdHosts := filter(c.servers, func(n *node) bool { return n.Role.Etcd })
	lost := filter(etcdHosts, func(n *node) bool { return n.host.Reached() && !n.holdsCluster() })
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
	for _, n := range c.nodes {
		if !c.in.covers(n.Host) || (n.standing != member && n.standing != newcomer) {
			continue
		}
		w, workErrs := newWork(c.in, n, c.tokens, c.joinHost(n), &masker)
		if n == c.founder && w.move == KindJoin {
			w.move, w.why = KindFound, []string{"no host has been in a cluster"}
			if n.founding() {
				w.why = []string{"an interrupted run began to found it here"}
			}
		}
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

func (c *converger) moves(n *node) bool { return c.work[n] != nil && c.work[n].move != "" }

// staged holds the IDs of a node's tasks that need no turn; each is empty if not planned.
type staged struct {
	prepared, downloaded, installed, manifests string
}

// stage plans, once, what a node can do while others take their turns. It installs only a release
// that the cluster already runs, so an early start of the new binary does no harm.
func (c *converger) stage(w *work) staged {
	if ids, done := c.staged[w]; done {
		return ids
	}
	ids := staged{prepared: w.addPrepare(c.plan)}
	if w.supply != nil {
		ids.downloaded = w.addDownload(c.plan, c.cluster.Release)
		if c.in.selects(w.configStep()) && !w.turn.installs {
			ids.installed = w.addInstall(c.plan, ids.downloaded)
		}
	}
	ids.manifests = w.addManifests(c.plan)
	c.staged[w] = ids
	return ids
}

// addNode plans one node's tasks, and returns the ID of the one after which it is up, if it moves.
// A member gets its files only in its own turn: a crash before then must not start it with what is untried.
func (c *converger) addNode(n *node, group string, turn ...string) string {
	w := c.work[n]
	staged := c.stage(w)
	if !c.in.selects(w.configStep()) {
		return ""
	}
	next := w.record
	next.Founding = n == c.founder
	if c.endsTokenRotation {
		next.TokenRotation = nil
	}
	if !c.inRestore {
		next.Restore = nil
	}
	next.Disposable = n.Role.Server() && c.disposable()
	ready := append([]string{staged.prepared, staged.installed, staged.manifests}, turn...)
	var configured string
	if w.move == "" || n.standing == newcomer {
		configured = w.addConfigure(c.plan, "", next, staged.manifests, c.tokenSaved)
	} else if configured = w.addConfigure(c.plan, group, next, ready...); configured != "" {
		ready = nil
	}
	if (w.move == "" || w.move == KindAwait) && !n.unit().Enabled {
		w.addEnable(c.plan, configured, staged.installed)
	}
	if w.move != "" {
		ready = append(ready, configured)
		if w.turn.installs {
			ready = []string{c.plan.inGroup(group, w.addInstall(c.plan, append(ready, staged.downloaded)...))}
		}
		moved := w.addMove(c.plan, group, w.turn.beforeMove.after(group, ready...)...)
		c.up[n] = w.turn.closing.after(group, moved)[0]
	}
	return c.up[n]
}

// disposable is decided at the founding, and copied to the servers that join later.
func (c *converger) disposable() bool {
	if c.founder != nil {
		return c.cluster.Disposable
	}
	return slices.ContainsFunc(c.servers, func(n *node) bool {
		return n.holdsCluster() && n.host.Record != nil && n.host.Record.Disposable
	})
}

func (c *converger) note(format string, args ...any) {
	c.plan.Notes = append(c.plan.Notes, fmt.Sprintf(format, args...))
}

// apiServer returns a control plane node that serves the API, and the ID of the task after which it does, if any.
// The node is nil if the run will have no API.
func (c *converger) apiServer() (*node, string) {
	serving := func(n *node) bool { return n.standing == member && n.host.API.OK }
	if n := first(c.servers, serving); n != nil {
		return n, ""
	}
	n := first(c.serverOrder(), func(n *node) bool { return n.Role.ControlPlane && c.moves(n) })
	return n, c.up[n]
}
