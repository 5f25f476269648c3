package tasks

import (
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/prepare"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/converge"
)

func TestMembersGetTheRoleGuardWithoutARestart(t *testing.T) {
	w := blankWorld(t, "s1", "a1")
	w.settle()
	for _, n := range w.Cluster.Nodes {
		delete(w.host(n.Host).Files, n.Role.RoleGuard().Path)
		w.host(n.Host).Unmet["keep "+n.Role.OtherUnit()+" from being started"] = true
	}
	p := w.expect(converge.Plan, "safeguard:s1\nsafeguard:a1")
	for id, unit := range map[string]string{"safeguard:s1": rke2.AgentUnit, "safeguard:a1": rke2.ServerUnit} {
		if content := written(t, p, id, rke2.RoleGuardPath(unit)); !strings.Contains(content, "RefuseManualStart=yes") {
			t.Errorf("%s writes:\n%s", id, content)
		}
	}
}

func TestAMissingPackageHoldsUpNoMember(t *testing.T) {
	w := blankWorld(t, "s1")
	w.settle()
	w.node("s1").Preparation.IPTables, w.host("s1").Unmet[prepare.InstallIPTables] = true, true
	w.expect(converge.Plan, ``)
}
