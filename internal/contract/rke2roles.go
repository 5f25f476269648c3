package contract

import (
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/inventory"
)

// RoleSigns finds the Ansible role for RKE2 that an inventory was most likely written for, and the groups and variables that say so.
// Without any it returns no signs.
func RoleSigns(inv *inventory.Inventory) (role table.RKE2Role, signs []string) {
	names := inv.Names()
	for _, candidate := range table.RKE2Roles {
		var found []string
		if servers, agents := candidate.Groups(); len(inv.Hosts(servers)) > 0 {
			found = pick.Where([]string{servers, agents}, inv.HasGroup)
		}
		found = append(found, pick.Where(names, func(name string) bool {
			return candidate.Lookup(name) != nil && table.OfRKE2Role(name) != nil
		})...)
		if len(found) > len(signs) {
			role, signs = candidate, found
		}
	}
	return role, signs
}

// refuseRoleInventory names the way in for a role's inventory, which has no control plane in drover's terms.
func (t *translator) refuseRoleInventory() bool {
	role, signs := RoleSigns(t.source.Inventory)
	if len(signs) == 0 {
		return false
	}
	finding := Finding{
		Severity: Refusal, access: true, Origin: t.source.GroupOrigin(signs[0]).String(),
		Reason: "the group kube_control_plane has no hosts: this inventory seems written for " + role.Title() +
			", as it has " + words.List(signs),
		Instead: "Translate it: drover import -i INVENTORY --out DIR. By hand, list the servers in kube_control_plane and etcd, " +
			"and the workers in kube_node.",
	}
	t.findings.add(finding)
	return true
}

// warnOfHostsWithoutRole finds the hosts that look like members of the cluster, and that drover never contacts.
func (t *translator) warnOfHostsWithoutRole() {
	hasRole := map[string]bool{}
	for _, group := range []string{groupControlPlane, groupEtcd, groupWorkers, groupReflectors, groupBastion} {
		for _, host := range t.source.Hosts(group) {
			hasRole[host] = true
		}
	}
	for _, group := range []string{groupCluster, "rke2_servers", "rke2_agents"} {
		strays := slices.DeleteFunc(t.source.Hosts(group), func(host string) bool { return hasRole[host] })
		if len(strays) == 0 {
			continue
		}
		t.findings.add(Finding{
			Severity: Warning, Origin: t.source.HostOrigin(strays[0]).String(), Hosts: strays,
			Reason:  "in " + group + " but in none of kube_control_plane, etcd and kube_node, and so left out of the cluster",
			Instead: "Put a worker into kube_node. 'drover import' translates the groups of the Ansible roles for RKE2.",
		})
		for _, host := range strays {
			hasRole[host] = true
		}
	}
}

// handedOn reports whether a role's variable with a common name, such as node_ip, stands beside the one that replaces it.
// It is then the user's way to set that one.
func (r *reader) handedOn(name string) bool {
	variable := table.OfRKE2Role(name)
	return variable != nil && !strings.Contains(name, "rke2") && name != "k8s_node_label" &&
		slices.ContainsFunc(variable.Becomes, func(target string) bool { return r.get(target).set })
}
