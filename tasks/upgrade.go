package tasks

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/go-multierror"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// Upgrade brings the members within the limit to Input.Version, in converge's turns.
type Upgrade struct {
	// InPlace neither cordons nor drains, and joins the hosts that are new, as cluster.yml does.
	InPlace bool
	// Images lists the release's images, for the nodes that pull them. Without it they do so at their restart.
	Images map[rke2.Arch][]string
}

// upgrader is the state of one call of Upgrade.Plan.
type upgrader struct {
	*converger
	Upgrade
}

// Plan plans the upgrade, or what an interrupted one has left.
func (u Upgrade) Plan(in Input) (*Plan, error) {
	up := upgrader{newConverger(in, OpUpgrade), u}
	up.anyVersions = true
	if err := cmp.Or(up.allow(in.Local, OpUpgrade), up.requireCluster()); err != nil {
		return nil, err
	}
	if err := up.checkVersionSteps(); err != nil {
		return nil, err
	}
	if err := up.checkSteps(); err != nil {
		return nil, err
	}
	if err := up.assess(); err != nil {
		return nil, err
	}
	var outsiders []*node
	for _, n := range pick.Where(up.nodes, func(n *node) bool { return up.work[n] != nil }) {
		if n.standing == member {
			up.shapeTurn(up.work[n])
		} else if !u.InPlace {
			outsiders = append(outsiders, n)
			delete(up.work, n)
		}
	}
	up.holdBack()
	if err := up.checkCanRoll(); err != nil {
		return nil, err
	}
	up.addWork()
	up.addPulls()
	up.addOutset()
	if len(outsiders) > 0 {
		up.plan.note("not in the cluster, and so left as they are: %s", words.List(hostsOf(outsiders)))
	}
	if left := pick.Where(up.nodes, func(n *node) bool { return !in.covers(n.Host) && up.behind(n) }); len(left) > 0 {
		up.plan.note("the limit leaves %s on the old version, and converge refuses to run until all are upgraded", words.List(hostsOf(left)))
	}
	return up.plan, nil
}

// checkSteps refuses tags that cut a node's turn into parts that cannot stand alone.
func (u upgrader) checkSteps() error {
	switch turns := u.in.selects(spec.StepServerConfig) || u.in.selects(spec.StepNodeConfig); {
	case turns && !u.in.selects(spec.StepDownload):
		return errors.New("a node cannot be upgraded without the step download, which the tags leave out; select it too")
	case !turns && (u.in.selects(spec.StepDrain) || u.in.selects(spec.StepUncordon)):
		return errors.New("a node is drained and uncordoned only in its own turn, which the tags leave out; select download and node too")
	}
	return nil
}

// CheckUpgrade applies the rules on versions alone, so that they come before anything is asked of the release server.
func CheckUpgrade(in Input) error {
	return upgrader{converger: newConverger(in, OpUpgrade)}.checkVersionSteps()
}

// versions returns the release on a node's disk and that of its kubelet, as far as they are known. A kubelet's
// revision is not relied on.
func (n *node) versions() (installed, running rke2.Version) {
	if n.standing == member {
		installed = n.host.Install.Version
	}
	if n.object != nil && n.standing != outcast {
		running = n.object.Version
	}
	if running.IsZero() || running.Kubernetes() == installed.Kubernetes() {
		running = installed
	}
	return installed, running
}

// behind reports whether a node has yet to install the release, or to start it.
func (u upgrader) behind(n *node) bool {
	installed, running := n.versions()
	return (n.standing == member && installed != u.in.Version) || (!running.IsZero() && running.Kubernetes() != u.in.Version.Kubernetes())
}

func (u upgrader) checkVersionSteps() error {
	target := u.in.Version
	var causes []string
	hosts := map[string][]string{}
	for _, n := range u.nodes {
		installed, running := n.versions()
		for _, from := range []rke2.Version{installed, running} {
			var err error
			switch {
			case from.IsZero():
			case n.Role.Server() || from.Compare(target) > 0:
				err = rke2.CheckUpgrade(from, target, n.Role.Etcd)
			case target.Minor-from.Minor > rke2.MostKubeletLag:
				err = fmt.Errorf("%s would be more than %d minor versions behind %s.\nUpgrade the agents to the servers' version first.", from, rke2.MostKubeletLag, target)
			}
			if err == nil {
				continue
			}
			if hosts[err.Error()] == nil {
				causes = append(causes, err.Error())
			}
			hosts[err.Error()] = append(hosts[err.Error()], n.Host)
			break
		}
	}
	var errs *multierror.Error
	for _, cause := range causes {
		errs = multierror.Append(errs, fmt.Errorf("%s: %s", words.List(hosts[cause]), cause))
	}
	return errs.ErrorOrNil()
}

// checkCanRoll refuses to begin what cannot be finished safely. Only an agent may be left out, with the rest going on.
func (u upgrader) checkCanRoll() error {
	var errs *multierror.Error
	u.plan.Held = slices.DeleteFunc(u.plan.Held, func(hold Hold) bool {
		server := u.cluster.Node(hold.Host).Role.Server()
		if server {
			errs = multierror.Append(errs, fmt.Errorf("%s: %s", hold.Host, hold.Reason))
		}
		return server
	})
	if errs != nil {
		return multierror.Append(errs, errors.New("an upgrade needs every server; bring it back, or take it out with 'drover node remove --dead'"))
	}
	rolling := pick.Where(u.nodes, func(n *node) bool { return u.moves(n) && (u.behind(n) || n.standing == newcomer) })
	if len(rolling) == 0 {
		return nil
	}
	for _, n := range u.servers {
		if n.standing == member && !n.sound() && (u.work[n] == nil || !u.work[n].turn.begun) {
			errs = multierror.Append(errs, fmt.Errorf("%s is not healthy, and an upgrade begins only on healthy servers; see 'drover health', and mend it first", n.Host))
		}
	}
	late := pick.Where(u.servers, func(n *node) bool { return u.behind(n) && !u.moves(n) })
	if ahead := pick.Where(rolling, func(n *node) bool { return !n.Role.Server() }); len(late) > 0 && len(ahead) > 0 {
		errs = multierror.Append(errs, fmt.Errorf("%s would go ahead of %s, and no agent may be newer than a server.\nInclude the servers, or upgrade them first.",
			words.List(hostsOf(ahead)), words.List(hostsOf(late))))
	}
	if errs == nil && u.state.Nodes == nil {
		u.holdUntilAPI(rolling)
	}
	return errs.ErrorOrNil()
}

// holdUntilAPI keeps back the nodes that cannot be drained, in a rerun that must first bring the API back.
func (u upgrader) holdUntilAPI(rolling []*node) {
	for _, n := range rolling {
		if !u.work[n].turn.begun {
			u.hold(n, "no API server is ready to drain it; run again once one is")
		}
	}
}

// addOutset puts the check of the servers and the snapshot between the last download and the first change.
func (u upgrader) addOutset() {
	if !slices.ContainsFunc(u.nodes, func(n *node) bool { return u.moves(n) && u.behind(n) }) {
		return
	}
	var sound serverHealth
	for _, n := range pick.Where(u.servers, func(n *node) bool { return n.standing == member && n.sound() }) {
		sound.include(n.Host, n.Role.Etcd, n.Role.ControlPlane)
	}
	// Only a snapshot from before the first server's turn is a way back to the old version.
	name := "before-upgrade"
	if u.serversBegun() {
		name = "during-upgrade"
	}
	u.plan.afterStaging(func(downloads ...string) string {
		last := u.plan.add(Task{
			Kind: KindCheck, Title: "check the servers", Reasons: []string{"nothing changes until every node has the release, and the servers are healthy"},
			action: awaitServers{sound},
		}, downloads...)
		source := pick.First(u.servers, (*node).canSnapshot)
		if source == nil || !slices.ContainsFunc(u.servers, func(n *node) bool { return u.moves(n) && u.work[n].turn.installs }) {
			return last
		}
		return u.plan.add(u.snapshotTask(source, name, "there is no other way back from an upgrade"), last)
	})
	if u.cluster.ExternalDatastore && u.in.selects(spec.StepServerConfig) {
		u.plan.note("drover cannot snapshot an external datastore; back it up first")
	}
}
