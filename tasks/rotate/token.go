package rotate

import (
	"cmp"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/provision"
	"github.com/drover-rke2/drover/tasks/roll"
)

type tokenRotator struct {
	*provision.Set
	// begun is the rotation that was found on the servers, or nil; rotation is the one that this run makes.
	begun, rotation *record.TokenRotation
	leader          *cluster.Node
}

// Token plans the change to the inventory's token or, where it names none, to fresh.
func Token(in plan.Input, fresh string) (*plan.Plan, error) {
	r := &tokenRotator{Set: newRotation(in)}
	r.begun = r.TokenRotation()
	restart := r.RollNodes(roll.CheckOtherServers, r.Hooks(spec.BeforeRestart, "rotate"), r.Configure, r.Start, r.AfterReady)
	if r.begun == nil && r.serversHaveInventoryToken() {
		return r.Plan.Build(r.Running(cluster.OpRotateToken), r.CheckAgents, r.checkServers, r.chooseLateAgents, restart, r.AddHealthy)
	}
	return r.Plan.Build(
		r.Running(cluster.OpRotateToken),
		r.CheckAgents,
		r.checkServers,
		func() { r.chooseTokens(fresh) },
		r.chooseNodes,
		r.saveSnapshotAndTokens,
		r.changeInDatastore,
		r.configureServers,
		restart,
		r.AddHealthy,
		r.noteEnd,
	)
}

func (r *tokenRotator) serversHaveInventoryToken() bool {
	_, wanted := rke2.SplitToken(r.Spec.Token)
	return wanted != "" && r.Witness() != nil && wanted == r.Witness().Live.Membership.Tokens.Server
}

func (r *tokenRotator) checkServers() { r.Plan.Refuse(r.CheckAllServersCanTakePart(r.begun != nil)) }

// chooseLateAgents gives the live token to the agents that were away when the servers got it.
func (r *tokenRotator) chooseLateAgents() {
	live := r.Witness().Live.Membership.Tokens.Server
	r.rotation = &record.TokenRotation{Old: live, New: live}
	if r.enrolWithToken(r.Agents); !r.Agents.Any(r.Moves) {
		r.Plan.Refusef("rke2_token is the live token, so there is nothing to rotate to.\n" +
			"Put the new token into the inventory, and run this again.")
	}
}

func (r *tokenRotator) chooseTokens(fresh string) {
	_, wanted := rke2.SplitToken(r.Spec.Token)
	if r.rotation, r.leader = r.begun, r.Witness(); r.begun != nil {
		// Any server can ask the datastore, and give it the token if the one that began has not.
		if r.leader = cmp.Or(r.Named(r.begun.Leader), r.leader); wanted != "" && wanted != r.begun.New {
			r.Plan.Refusef("rke2_token is not the token that the interrupted rotation was changing to; " +
				"set it back, or unset it, and finish that one first")
		}
		return
	}
	live := r.leader.Live.Membership.Tokens.Server
	r.rotation = &record.TokenRotation{Leader: r.leader.Host, Old: live, New: cmp.Or(wanted, fresh)}
	r.Plan.Refuse(r.CheckTokenNotRetired(r.In.Local))
	switch others := r.Servers.Where(func(n *cluster.Node) bool { return n.Live.Membership.Tokens.Server != live }); {
	case live == "":
		r.Plan.Refusef("%s has no token file; restart it to have one written", r.leader.Host)
	case len(others) > 0:
		r.Plan.Refusef("%s and %s hold different tokens, as in a rotation that was begun by hand; finish that first",
			r.leader.Host, others.List())
	case wanted != "" && !rke2.PlainPassword(wanted):
		r.Plan.Refusef("RKE2 would take the new rke2_token for another kind of token; choose one such as 'openssl rand -hex 32' prints")
	case !r.leader.Live.Install.HasCurl:
		r.Plan.Refusef("%s has no curl to give RKE2 the new token with; install it", r.leader.Host)
	}
}

func (r *tokenRotator) chooseNodes() {
	if r.enrolWithToken(r.Nodes); r.Work[r.leader] != nil {
		r.Work[r.leader].Urgent = true
	}
	if len(r.Plan.Held) > 0 {
		r.Plan.Note("an agent that is left out cannot start with the old token; once it is back, 'drover converge' gives it the new one")
	}
}

// enrolWithToken changes only the token in the file that each member has. An agent that has a token of its own is left alone.
func (r *tokenRotator) enrolWithToken(nodes cluster.Nodes) {
	r.Plan.Secrets = []string{r.rotation.Old, r.rotation.New}
	r.Plan.HoldUnreachable(nodes...)
	for _, n := range nodes.Members() {
		_, have := rke2.SplitToken(n.Live.Config.Text("token"))
		// Without an agent token, drover gives an agent the server's. Any other is from before a rotation that it has missed.
		missed := r.Witness().Live.Membership.Tokens.Agent == "" && !n.Live.ConfiguredByOthers()
		if !n.Role.Server() && have != r.rotation.Old && have != r.rotation.New && !missed {
			continue
		}
		config, err := rke2.ParseConfig(n.Live.Files[rke2.ConfigPath].Content)
		if _, own := rke2.SplitToken(config.Text("token")); err != nil || own != have || n.Live.Record == nil ||
			n.Live.Config.Text("token-file") != "" {
			r.Plan.Refusef("%s does not take its token from a %s of drover's; run 'drover converge' first, with the live token",
				n.Host, rke2.ConfigPath)
			continue
		}
		config["token"] = r.rotation.New
		file, err := config.File()
		r.Plan.Refuse(err)
		r.Enrol(n, "", provision.ChangesTo(n.Live, file)...)
	}
}

// saveSnapshotAndTokens makes sure that neither token can be lost before the datastore gets the new one.
func (r *tokenRotator) saveSnapshotAndTokens() {
	if r.begun == nil {
		saveBefore(r.Set, "before-token-rotation", "the rotation encrypts the cluster's keys anew")
	}
	keep := action.KeepTokens{OldPath: r.Spec.Local.OldTokensPath(), Old: r.rotation.Old}
	title := "add the old token to " + keep.OldPath
	if r.Spec.Token == "" {
		keep.SaveToken = action.SaveToken{Path: r.Spec.Local.TokenPath(), Token: r.rotation.New}
		title += ", and save the new one as " + keep.Path
	}
	r.Plan.AddBarrier(provision.TokensTask(title, keep))
}

func (r *tokenRotator) changeInDatastore() {
	// A server gets its new file only after the datastore has changed.
	if r.Servers.Any(func(n *cluster.Node) bool { return len(r.Work[n].ConfigFiles.Changes) == 0 }) {
		return
	}
	change := action.ChangeToken{Host: r.leader.Host, Data: r.leader.DataDirInUse(), Old: r.rotation.Old, New: r.rotation.New}
	for _, n := range r.Servers {
		if w := r.Work[n]; w.Next.TokenRotation == nil {
			w.Next.TokenRotation = r.rotation
			r.Plan.Add(w.BeginTask("rotation"))
		}
		if n.Role.Etcd {
			change.Members = append(change.Members, action.Peer{Host: n.Host, Data: n.DataDirInUse()})
		}
	}
	r.Plan.Barrier()
	const loss = "The old token will no longer join nodes, and every node that has it restarts. Snapshots from before now will still need it."
	r.Plan.AddBarrier(plan.NewTask(plan.KindRotate, "give the datastore the new token", change).On(r.leader.Host).
		Because("the token encrypts the cluster's keys there").Behind(gate(r.Plan, loss)))
}

// configureServers gives each the new token at once, since none can start with the old one any more.
func (r *tokenRotator) configureServers() {
	for _, n := range r.Servers {
		r.AddConfig(r.Work[n])
		r.Work[n].ConfigFiles = provision.FileSet{}
	}
	r.Plan.Barrier()
}

func (r *tokenRotator) noteEnd() {
	r.Plan.Barrier()
	for _, n := range r.Servers {
		w := r.Work[n]
		w.Next.TokenRotation, w.Next.RetiredTokens = nil, append(r.RetiredTokens(), record.TokenDigest(r.rotation.Old))
		r.Plan.Add(w.NoteTask(plan.KindFinish, "note that the rotation is over", "converge may run again"))
	}
}
