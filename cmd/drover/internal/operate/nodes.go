package operate

import (
	"context"
	"slices"

	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/host"
	"github.com/drover-rke2/drover/tasks/node"
	"github.com/drover-rke2/drover/tasks/plan"
)

// Choose limits the session to hosts that the operator has named.
func (s *Session) Choose(hosts []string) error {
	s.Limit = map[string]bool{}
	var unknown []string
	for _, host := range hosts {
		if s.Limit[host] = true; s.Cluster.Node(host) == nil {
			unknown = append(unknown, host)
		}
	}
	if len(unknown) > 0 {
		return exit.Refusef("the inventory has no host %s in kube_node, kube_control_plane or etcd; put it there first", words.List(unknown))
	}
	return nil
}

// reachLive reaches the servers and the agents within the limit, and refuses unless they have a cluster.
func (s *Session) reachLive(ctx context.Context) error {
	if err := s.reachUsable(ctx, s.covered()); err != nil {
		return err
	}
	return exit.Refuse(s.View().RequireCluster())
}

// surveyForJoin contacts only the servers and the hosts within the limit.
func (s *Session) surveyForJoin(ctx context.Context) (plan.Input, error) {
	if err := s.reachLive(ctx); err != nil {
		return plan.Input{}, err
	}
	return s.surveyAt(ctx, s.View().LiveVersion())
}

func (s *Session) planJoin(ctx context.Context, planner planFunc) (*plan.Plan, error) {
	in, err := s.surveyForJoin(ctx)
	if err != nil {
		return nil, err
	}
	return s.plan(planner, in)
}

// PlanAddition plans to join the hosts within the limit.
func (s *Session) PlanAddition(ctx context.Context) (*plan.Plan, error) {
	return s.planJoin(ctx, node.Add)
}

// PlanReplacement plans to bring the hosts within the limit back under their names.
func (s *Session) PlanReplacement(ctx context.Context) (*plan.Plan, error) {
	in, err := s.surveyForJoin(ctx)
	if err != nil {
		return nil, err
	}
	for _, n := range s.Chosen() {
		if host, unit := s.shown(n), n.Role.Unit(); host.Reached() && host.Membership.NodePassword && !host.Units[unit].Active() {
			if host.PasswordRejected, err = observe.ReadRejection(ctx, s.Hosts[n.Host], unit); err != nil {
				return nil, exit.Refusef("%s: read the journal: %w", n.Host, err)
			}
		}
	}
	s.readStakes(ctx, "", "")
	return s.plan(node.Replace, in)
}

// PlanScale plans the addition of the agents within the limit.
func (s *Session) PlanScale(ctx context.Context) (*plan.Plan, error) {
	agents := map[string]bool{}
	for _, n := range s.Chosen() {
		agents[n.Host] = !n.Role.Server()
	}
	s.Limit = agents
	return s.planJoin(ctx, node.Scale)
}

// PlanRemoval plans to take nodes out of the cluster. With reset_nodes false their hosts are not contacted.
func (s *Session) PlanRemoval(ctx context.Context, removal node.Removal) (*plan.Plan, error) {
	if slices.Contains(removal.Names, "") {
		return nil, exit.Refusef("a node's name is empty")
	}
	named := func(n *spec.Node) bool {
		return slices.Contains(removal.Names, n.Host) || slices.Contains(removal.Names, n.Name)
	}
	// Every node may name a server as the one to join, whereas an agent's going concerns no other agent.
	onlyAgents := len(pick.Where(s.Cluster.Agents(), named)) == len(removal.Names)
	contact := s.Cluster.Operations.Removal.ResetHosts
	nodes := slices.DeleteFunc(slices.Clone(s.Cluster.Nodes), func(n *spec.Node) bool {
		if named(n) {
			return !contact
		}
		return onlyAgents && !n.Role.Server() && !n.Site.Firewall
	})
	// The planner weighs every host that fails: a dead one may well answer with another host key.
	in, err := s.surveyLive(ctx, s.Reach(ctx, nodes))
	if err != nil {
		return nil, err
	}
	if err := s.readBlocks(ctx, ""); err != nil {
		return nil, err
	}
	only := ""
	if _, isNode := s.State().Nodes[removal.Names[0]]; isNode && len(removal.Names) == 1 {
		only = removal.Names[0]
	}
	s.readStakes(ctx, only, "")
	return s.plan(removal.Plan, in)
}

// readStakes adds to the state what goes with the nodes. If it cannot, the plan says so.
func (s *Session) readStakes(ctx context.Context, only, podSelector string) {
	if s.State().Nodes == nil {
		return
	}
	ctx, done := s.busyFor(ctx, addonReadTimeout, "reading the pods and volumes")
	defer done()
	var err error
	if s.State().Stakes, err = s.API.Stakes(ctx, s.State().Nodes, only, podSelector); err != nil {
		s.Console.Warn(err.Error())
	}
}

// readBlocks adds to the state the disruption budgets that would hold up a drain.
func (s *Session) readBlocks(ctx context.Context, podSelector string) (err error) {
	if s.State().Nodes == nil {
		return nil
	}
	ctx, done := s.busyFor(ctx, inspectTimeout, "reading the disruption budgets")
	defer done()
	s.State().Blocks, err = s.API.Blocks(ctx, podSelector)
	return exit.Refuse(err)
}

// PlanReset plans to wipe the hosts within the limit. offer is asked, if there is a snapshot to lose, whether to save one
// in that folder; it may be nil.
func (s *Session) PlanReset(ctx context.Context, reset host.Reset, offer func(folder string) (bool, error)) (*plan.Plan, error) {
	in, err := s.surveyLive(ctx, s.reachUsable(ctx, s.covered()))
	if err != nil {
		return nil, err
	}
	for _, name := range s.View().ForeignHosts() {
		h := s.State().Hosts[name]
		if h.ClusterAnswers, err = observe.ClusterAnswers(ctx, s.Hosts[name], h); err != nil {
			return nil, exit.Refusef("%s: ask whether its cluster runs: %w", name, err)
		}
	}
	// A reset that is refused asks nothing.
	p, err := s.plan(reset.Plan, in)
	folder := host.SaveOffer(in)
	if err != nil || offer == nil || folder == "" || !p.Changes() {
		return p, err
	}
	if reset.Save, err = offer(folder); err != nil {
		return nil, err
	}
	return s.plan(reset.Plan, in)
}
