package importer

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/contract"
	"github.com/drover-rke2/drover/inventory"
	"github.com/drover-rke2/drover/inventory/vault"
)

// check reads the new inventory back, as every command will. Its findings name the files by their final place.
func (im *importer) check(staged, dir string) ([]contract.Finding, error) {
	inv, err := inventory.Load(inventory.Options{
		Sources: []string{filepath.Join(staged, inventoryDir)}, Ignore: []string{"^credentials$"},
		VaultPasswords: im.Passwords, Derived: contract.DerivedGroups(),
	})
	if err != nil {
		return nil, fmt.Errorf("the new inventory cannot be read back, so nothing was written: %w", err)
	}
	translation := contract.Translate(inv, contract.Observed{})
	for _, node := range translation.Cluster.Nodes {
		i := slices.IndexFunc(im.nodes, func(h *host) bool { return h.name == node.Host })
		if i < 0 || im.nodes[i].server != node.Role.Server() {
			return nil, fmt.Errorf("%s is in a group of Kubespray's, which would give it another role than it has; nothing was written\n"+
				"Rename that group in the old inventory.", node.Host)
		}
		if node.Access.Bastion != nil {
			im.note("drover reaches the nodes through the host named bastion, as Kubespray does. Rename it if it is no jump host.")
		}
	}
	im.checkTemplates(inv.Resolver(contract.Observed{}.Context()))
	findings := []contract.Finding{}
	for _, f := range translation.Findings {
		if strings.Contains(f.Reason, vault.ErrNoPassword.Error()) {
			im.note("Vault values were copied without being read. Check them with 'drover validate' and the vault password.")
			continue
		}
		f.Origin, f.Reason = strings.Replace(f.Origin, staged, dir, 1), strings.ReplaceAll(f.Reason, staged, dir)
		findings = append(findings, f)
	}
	return findings, nil
}

// checkTemplates tells of each template that could be computed, and now comes to something else.
func (im *importer) checkTemplates(now *inventory.Resolver) {
	for _, r := range im.rewrites {
		before, err := im.old.Render(r.host, string(r.before))
		if err != nil || strings.Contains(string(r.before), "playbook_dir") {
			continue
		}
		if after, err := now.Render(r.host, string(r.after)); err != nil && !errors.Is(err, inventory.ErrNeedsFacts) ||
			err == nil && !reflect.DeepEqual(before.Data, after.Data) {
			im.note("%s: a template in %s no longer comes to the same. Correct it in the new inventory.", r.origin, r.name)
		}
	}
}
