package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/words"
)

// Operation is what a changing command does, as far as the rules on running beside another go.
type Operation string

// The operations. The first nine can be left unfinished.
const (
	OpRestore      Operation = "restore"
	OpRotateKey    Operation = "key rotation"
	OpRotateToken  Operation = "token rotation"
	OpRotateCAs    Operation = "CA rotation"
	OpRotateCerts  Operation = "certificate rotation"
	OpRemove       Operation = "removal"
	OpUpgrade      Operation = "upgrade"
	OpRestart      Operation = "restart"
	OpReboot       Operation = "reboot"
	OpConverge     Operation = "converge"
	OpReplace      Operation = "replacement"
	OpRecover      Operation = "recovery"
	OpSaveSnapshot Operation = "snapshot"
	OpPrune        Operation = "pruning"
	OpReset        Operation = "reset"
	OpUnlock       Operation = "unlock"
	OpVerify       Operation = "verification"
	OpMaintain     Operation = "maintenance"
	// OpOther is any command that no unfinished operation lets pass.
	OpOther Operation = "other"
	// These three put right what may keep an operation from finishing.
	OpRemoveBroken   Operation = "removal of a broken node"
	OpRenewExpired   Operation = "renewal of expired certificates"
	OpConvergeBroken Operation = "converge of a broken node"
)

// Unfinished is an operation that was begun and has not ended. It is also the JSON form.
type Unfinished struct {
	Operation Operation `json:"operation"`
	// Evidence says how that shows.
	Evidence string `json:"evidence"`
	// Command holds the arguments of drover that finish it.
	Command []string `json:"command"`
	// WayOut says what to do if that cannot finish it.
	WayOut string `json:"way_out"`
	// Endangers says that the cluster is not fit for use meanwhile.
	Endangers bool `json:"-"`

	allows []Operation
}

func (u *Unfinished) Error() string {
	return fmt.Sprintf("the %s is unfinished: %s.\nUnless it is running now, finish it with 'drover %s'. %s",
		u.Operation, u.Evidence, strings.Join(u.Command, " "), u.WayOut)
}

// Unfinished returns the operation that must end before any other begins, or nil.
func (s *View) Unfinished() *Unfinished {
	const removeDead = "If a server is gone for good, first take it out with 'drover node remove --dead'."
	waysOut := []Operation{OpRemoveBroken, OpSaveSnapshot}
	repairs := append([]Operation{OpReplace, OpPrune, OpRenewExpired}, waysOut...)
	noting := func(has func(record.Record) bool) []string {
		return s.Nodes.Where(func(n *Node) bool { return has(n.Record()) }).Hosts()
	}
	if mark := s.RestoreUnderWay(); mark != nil {
		return &Unfinished{
			Operation: OpRestore, Evidence: DescribeRestore(mark) + " was interrupted", Command: []string{"recover"}, Endangers: true,
			WayOut: "If " + mark.Leader + " is gone for good, add --dead " + mark.Leader + ".",
		}
	}
	if hosts := noting(func(r record.Record) bool { return r.KeyRotation != nil }); hosts != nil {
		return &Unfinished{
			Operation: OpRotateKey, Evidence: words.List(hosts) + " may not be able to read Secrets", Command: []string{"secrets", "rotate"},
			WayOut: removeDead + " " + RestoreKeyAdvice, Endangers: true, allows: waysOut,
		}
	}
	if s.TokenRotation() != nil {
		u := &Unfinished{
			Operation: OpRotateToken, Evidence: "not every node has the new token", Command: []string{"token", "rotate"},
			WayOut: removeDead, Endangers: true, allows: waysOut,
		}
		if !s.serversLackToken() {
			u.allows = append(u.allows, OpConverge, OpConvergeBroken) // it gives the agents the token too
		}
		return u
	}
	if u := s.unfinishedCARotation(); u != nil {
		u.WayOut, u.allows = removeDead+u.WayOut, slices.Concat(repairs, []Operation{OpConvergeBroken})
		return u
	}
	if hosts := noting(func(r record.Record) bool { return r.CertificateRotation != nil }); hosts != nil {
		return &Unfinished{
			Operation: OpRotateCerts, Evidence: "it has yet to reach " + words.List(hosts), Command: []string{"certs", "rotate"},
			WayOut: removeDead, allows: append(repairs, OpConvergeBroken),
		}
	}
	evidence := s.versionSkew()
	if names := s.cordonedFor(ForUpgrade); evidence == "" && names != nil {
		evidence = "drover has cordoned " + words.List(names) + " for it"
	}
	if names := s.cordonedFor(ForRemoval); names != nil {
		if evidence != "" {
			repairs = append(repairs, OpUpgrade) // a broken node may leave in the middle of one
		}
		return &Unfinished{
			Operation: OpRemove, Evidence: "drover has cordoned " + words.List(names) + " for it",
			Command: append([]string{"node", "remove"}, names...), allows: append(repairs, OpConvergeBroken),
			WayOut: "If the host is gone, add --dead. To keep a node that is still whole, 'kubectl uncordon' it.",
		}
	}
	if evidence != "" {
		return &Unfinished{
			Operation: OpUpgrade, Evidence: evidence, Command: []string{"upgrade"}, allows: repairs,
			WayOut: removeDead + " To go back, restore the snapshot before-upgrade.",
		}
	}
	for _, op := range []Operation{OpReboot, OpRestart} {
		if hosts := s.Rolling(op).Hosts(); hosts != nil {
			return &Unfinished{
				Operation: op, Evidence: "it is not through with " + words.List(hosts), Command: []string{string(op)},
				WayOut: "If a host is away for repair, go on without it after 'drover node drain NAME'. " + removeDead,
				allows: append(repairs, OpConverge, OpConvergeBroken, OpMaintain),
			}
		}
	}
	return nil
}

// Rolling lists the nodes that an interrupted restart or reboot is not through with.
func (s *View) Rolling(op Operation) Nodes {
	return s.Nodes.Where(func(n *Node) bool {
		mark := n.Roll()
		return mark != nil && mark.Operation == string(op) && !n.InMaintenance() || n.Object != nil && n.Object.CordonedFor == string(op)
	})
}

const RestoreKeyAdvice = "If Secrets stay unreadable, restore the snapshot before-secrets-rotation."

func (s *View) cordonedFor(operation string) (names []string) {
	for name, object := range s.State.Nodes {
		if object.CordonedFor == operation && !object.Deleted {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Allow is asked by the planner of every changing command. It refuses hosts that are not this inventory's one cluster,
// a cluster that has lost its data, and an operation beside an unfinished one.
func (s *View) Allow(local observe.Local, op Operation) error {
	mark := s.RestoreUnderWay()
	if mark != nil && mark.Copy && op != OpReset && op != OpUnlock {
		return copyError(mark)
	}
	if mark == nil && op != OpRestore && op != OpReset {
		if err := s.CheckServersAgree(); err != nil {
			return err
		}
	}
	if err := errors.Join(s.checkInventoryIsOfCluster(local), s.checkMajorityListed()); err != nil || op == OpReset ||
		op == OpUnlock || op == OpVerify {
		return err
	}
	if err := s.checkAddresses(); err != nil || op == OpRestore {
		return err
	}
	if u := s.Unfinished(); u != nil && op != u.Operation && op != OpRecover && !slices.Contains(u.allows, op) {
		return u
	}
	return s.CheckDatastoreAge()
}

// The operations that cordon a Node, as its annotation names them.
const (
	ForUpgrade = "upgrade"
	ForRemoval = "removal"
)
