package restore

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/provision"
	"github.com/drover-rke2/drover/tasks/roll"
)

type renumbering struct{ *provision.Set }

// planRenumber moves servers to their new addresses while etcd has its quorum. Each keeps its member, its data and its Node.
func (v fixer) planRenumber(in plan.Input) (*plan.Plan, error) {
	moved := v.NextToRenumber()
	if v.options.InventoryErr != nil {
		return nil, cluster.Refusal(fmt.Errorf("%w, or take it out with 'drover node remove'", needInventory(moved)), v.options.InventoryErr)
	}
	if left := moved.Where(func(n *cluster.Node) bool { return !in.Covers(n.Host) }); len(left) > 0 {
		return nil, fmt.Errorf("--limit leaves out %s, whose address has changed", left.List())
	}
	covered := in.Covers
	in.Cluster, in.Limit = v.ClusterWithout(v.absent), map[string]bool{}
	for _, n := range moved {
		in.Limit[n.Host] = true
	}
	r := renumbering{provision.NewSet(in)}
	return r.Plan.Build(
		r.Identify(cluster.OpRecover),
		r.Measure,
		r.restartAll,
		r.HoldBack,
		r.OpenFirewalls,
		r.pointOthers(covered),
		r.RollNodes(r.Stage, roll.CheckOtherServers, r.updateMember, r.halt, r.Configure, r.Start),
		r.Finish,
		r.addGate,
	)
}

// restartAll also takes a server whose files are right already.
func (r renumbering) restartAll() {
	for n, w := range r.Work {
		if w.Kind != plan.KindStart {
			w.Kind = plan.KindRestart
		}
		w.Why, w.Together = []string{"its address is " + n.IPs[0].String() + " now"}, n.Adrift() && !n.Live.Etcd.OK
	}
}

// pointOthers restarts nothing: a node that runs learns the servers' addresses from the API.
func (r renumbering) pointOthers(covered func(host string) bool) func() {
	return func() {
		for _, n := range r.Nodes.Members().Where(func(n *cluster.Node) bool { return r.Work[n] == nil && covered(n.Host) }) {
			if target := r.JoinHost(n); target != "" && target != n.Live.Config.JoinHost() {
				r.Plan.Add(provision.PointTask(n, target, "the server that it names has another address"))
			}
		}
	}
}

// updateMember comes before any change to the host. Until the host's files follow, a rerun finds it adrift.
func (r renumbering) updateMember(v *roll.Visit) {
	n := v.Node
	if n.Voter == nil || n.Voter.Address() == n.IPs[0].String() {
		return
	}
	update := action.MoveMember{ID: n.Voter.ID, Address: n.IPs[0]}
	for _, peer := range r.Servers.Where(func(other *cluster.Node) bool { return other != n && other.Voter != nil && other.Live.Etcd.OK }) {
		update.Through = append(update.Through, action.Peer{Host: peer.Host, Data: peer.DataDirInUse()})
	}
	advice := "If etcd cannot be asked, stop RKE2 there with rke2-killall.sh and add --dead " + n.Host + ": it then joins anew."
	v.Then(plan.NewTask(plan.KindRenumber, "give its etcd member the address "+n.IPs[0].String(),
		action.WithAdvice{Action: update, Advice: advice}).Because("etcd knows it at " + n.Voter.Address()))
}

func (r renumbering) halt(v *roll.Visit) {
	n := v.Node
	v.Then(plan.NewTask(plan.KindHalt, "end all that RKE2 runs",
		action.HaltNode{Host: n.Host, Prefix: n.Live.Install.Prefix, Data: n.DataDirInUse()}).Because("its pods hold on to the old address"))
}

func (r renumbering) addGate() {
	if moved := r.Working(); len(moved) > 0 {
		loss := append(describeMoves(r.View, moved), "The pods there are ended without a drain, and start again. No data is lost.")
		// gateAsOne fills in the phrase.
		r.Plan.Tasks[0].Gates = append(r.Plan.Tasks[0].Gates, engine.Gate{Loss: strings.Join(loss, "\n")})
	}
}

func describeMoves(s *cluster.View, moved cluster.Nodes) []string {
	sentences := pick.Map(moved, func(n *cluster.Node) string {
		if n.KnownAddress() == n.IPs[0].String() {
			return fmt.Sprintf("%s restarts at %s.", n.Host, n.IPs[0])
		}
		return fmt.Sprintf("%s moves from %s to %s.", n.Host, n.KnownAddress(), n.IPs[0])
	})
	if endpoint := s.Spec.Endpoint; endpoint.ExternalBalancer && len(moved) > 0 {
		sentences = append(sentences, "The balancer at "+cmp.Or(endpoint.API, endpoint.Registration)+" must have the new addresses.")
	}
	return sentences
}

// checkAddressDropIns refuses someone else's drop-in that would keep the old address.
func checkAddressDropIns(n *cluster.Node) (errs []error) {
	for _, path := range n.Live.ForeignDropIns {
		if config, _ := rke2.ParseConfig(n.Live.Files[path].Content); config["node-ip"] != nil {
			errs = append(errs, fmt.Errorf("%s: %s would override its new address.\nTake node-ip out of it.", n.Host, path))
		}
	}
	return errs
}
