package tasks

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
)

// addOpening plans all that comes between the downloads and the leader's reset, and returns the ID of the last task.
func (b *rebuilder) addOpening(plan *Plan, needs []string) string {
	upload := func(needs ...string) string {
		return plan.add(Task{
			Kind: KindUpload, Host: b.leader.Host, Title: "upload the snapshot", Reasons: []string{"SHA-256 " + b.source.SHA256},
			action: uploadSnapshot{b.leader.Host, rke2.DataDir(b.leader.DataDir), b.source},
		}, needs...)
	}
	note := func(n *node, needs ...string) string {
		own := n.noted()
		own.Restore = b.mark
		return (&work{node: n, record: own}).addNote(plan, KindBegin, "note that a restore is under way", "so that it can be finished after an interruption", needs...)
	}
	// A copy is never continued. Its note comes first, so that whatever of it has reached the host is wiped.
	if b.mark.Copy {
		return upload(note(b.leader, needs...))
	}
	if b.source != nil {
		needs = append(needs, upload())
	}
	undo := b.addUndo(plan, needs)
	if undo != "" {
		needs = []string{undo}
	}
	needs = append(needs, b.addTokenKeeping(plan, undo))

	owing := pick.Where(b.nodes, func(n *node) bool { return b.owes(n) && b.in.covers(n.Host) })
	if len(owing) == 0 {
		return cmp.Or(needs...)
	}
	noted := []string{note(b.leader, needs...)}
	for _, n := range pick.Where(owing, func(n *node) bool { return n.Role.Server() && n != b.leader }) {
		noted = append(noted, note(n, noted[0]))
	}
	var halted []string
	check := checkHalted{}
	for _, n := range owing {
		reason := b.whyHalt(n)
		if reason == "" {
			continue
		}
		last := plan.add(Task{
			Kind: KindHalt, Host: n.Host, Title: "disable RKE2 and end all that it runs", Reasons: []string{reason},
			action: script{n.Host, slowScriptTimeout, haltScript(n.host.Install.Prefix, n.dataOnHost())},
		}, noted...)
		if n.Role.Etcd && b.destroys {
			last = plan.add(Task{
				Kind: KindDestroy, Host: n.Host, Title: "delete etcd's data", Reasons: []string{"this is a drill"},
				action: script{n.Host, scriptTimeout, destroyScript(n.dataOnHost())},
			}, last)
		}
		if halted = append(halted, last); n.Role.Server() {
			check.hosts = append(check.hosts, n.Host)
		}
	}
	return plan.add(Task{Kind: KindCheck, Title: "check that the old etcd has ended", Reasons: []string{"it outlives RKE2's unit"}, action: check}, append(halted, noted[0])...)
}

// whyHalt is empty for an agent whose containers can go on.
func (b *rebuilder) whyHalt(n *node) string {
	switch hash := n.host.Membership.CAHash; {
	case n.Role.Server():
		return "no member of the old etcd may run beside the new one"
	case b.changesRelease(n):
		return fmt.Sprintf("it goes from %s to %s", n.host.Install.Version, b.in.Version)
	case hash != "" && b.mark.Snapshot.CAHash != "" && hash != b.mark.Snapshot.CAHash:
		return "its pods are another cluster's"
	}
	return ""
}

// changesRelease is false for an agent that an upgrade has not reached, when only the quorum is being mended.
func (b *rebuilder) changesRelease(n *node) bool {
	installed := n.host.Install.Version
	if b.mark.Snapshot.Source == "" && !n.Role.Server() {
		return installed.Compare(b.in.Version) > 0
	}
	return !installed.IsZero() && installed != b.in.Version
}

// addTokenKeeping makes the credentials folder follow the cluster's token, and loses none that it had.
func (b *rebuilder) addTokenKeeping(plan *Plan, needs ...string) string {
	local := b.in.Local
	if b.mark.Snapshot.Source == "" {
		return ""
	}
	var steps sequence
	olds := []string{}
	if local.TokenStored {
		olds = append(olds, local.Token)
	}
	if witness := b.witness(); witness != nil && b.begun == nil {
		olds = append(olds, witness.host.Membership.Tokens.Server)
	}
	for _, old := range slices.Compact(olds) {
		// The inventory's token is kept there, and is not retired: a rotation is to lead back to it.
		if _, password := rke2.SplitToken(old); password != "" && password != b.mark.Token && password != passwords(b.cluster.Token, "").Server {
			steps = append(steps, keepTokens{oldPath: oldTokensPath(b.cluster.Local), old: old})
		}
	}
	title := "add the present token to " + oldTokensPath(b.cluster.Local)
	if _, given := rke2.SplitToken(b.cluster.Token); given != b.mark.Token && (!local.TokenStored || local.Token != b.mark.Token) {
		title = "save the snapshot's token as " + tokenPath(b.cluster.Local)
		steps = append(steps, saveToken{tokenPath(b.cluster.Local), b.mark.Token})
	}
	if len(steps) == 0 {
		return ""
	}
	plan.Secrets = append(plan.Secrets, olds...)
	reasons := []string{"a snapshot opens only with the token of its time"}
	return plan.add(Task{Kind: KindSaveToken, Title: title, Reasons: reasons, action: steps}, needs...)
}
