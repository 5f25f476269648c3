package tasks

import (
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/converge"
	"github.com/drover-rke2/drover/tasks/node"
	"github.com/drover-rke2/drover/tasks/plan"
)

func siteFile(dest string) spec.SiteFile {
	return spec.SiteFile{Dest: dest, Mode: 0o644, Owner: "root", Group: "root", SHA256: "new"}
}

func (w *world) hook(moments ...spec.Moment) {
	for _, n := range w.Cluster.Nodes {
		for _, at := range moments {
			n.Site.Hooks = append(n.Site.Hooks, spec.Hook{Name: string(at), At: at})
		}
	}
}

func TestTheSitesWorkComesBeforeAllElseOnANewHost(t *testing.T) {
	w := liveWorld(t, "s1")
	w.add("a1")
	ca := siteFile("/usr/local/share/ca-certificates/ca.crt")
	ca.Trusted, ca.Restart = true, true
	w.node("a1").Site = spec.Site{
		Files: []spec.SiteFile{ca, siteFile("/etc/motd")}, Packages: []string{"nfs-common"}, Hooks: []spec.Hook{{Name: "disk", At: spec.Prepare}},
	}
	w.host("a1").Unmet["install nfs-common"] = true
	w.expect(converge.Plan, `
		files:a1
		prepare:a1 <- files:a1
		files:a1#2 <- prepare:a1
		hook:a1 <- files:a1#2
		download:a1 <- hook:a1
		install:a1 <- download:a1
		configure:a1 <- hook:a1
		join:a1 <- configure:a1 install:a1
		healthy <- join:a1`)
}

func TestASiteFileRestartsOnlyIfItAsksAndDiffers(t *testing.T) {
	w := liveWorld(t, "s1", "a1", "a2")
	file := siteFile("/etc/site.conf")
	file.Restart = true
	same := observe.SiteFile{SHA256: "new", Mode: 0o644, Owner: []string{"root", "0"}, Group: []string{"root", "0"}, OriginalSize: -1}
	noted := same
	noted.Managed, noted.Written, noted.Flags = true, true, observe.FlagsOf(file)
	w.node("s1").Site.Files, w.host("s1").Site = []spec.SiteFile{file}, map[string]observe.SiteFile{file.Dest: noted}
	w.expect(converge.Plan, "")

	w.node("a1").Site.Files, w.host("a1").Site = []spec.SiteFile{file}, map[string]observe.SiteFile{file.Dest: same}
	w.host("a2").Site = map[string]observe.SiteFile{file.Dest: noted}
	p := w.expect(converge.Plan, `
		files:a1
		configure:a2
		files:a2 <- configure:a2
		restart:a2 <- files:a2
		healthy <- restart:a2`)
	if back := actionOf(t, p, "restart:a2").(action.Trial).Rollback.(action.Sequence); back[1] != action.RollBackSite("a2") {
		t.Errorf("the way back is %v", back)
	}
}

func TestHooksGoAroundARestartAndOutliveAnInterruption(t *testing.T) {
	w := liveWorld(t, "s1", "s2", "s3", "a1")
	w.hook(spec.BeforeDrain, spec.BeforeRestart, spec.AfterReady, spec.BeforeRemove)
	w.expect(converge.Plan, "")
	w.configure("kubelet-arg", "v=2", "s2")
	w.host("s1").Files[record.AfterReadyPath] = observe.File{Content: []byte("reboot\n")}
	w.expect(converge.Plan, `
		check:s1
		await:s1 <- check:s1
		hook:s1 <- await:s1
		finish:s1 <- hook:s1
		check:s2 <- finish:s1
		begin:s2 <- check:s2
		hook:s2 <- begin:s2
		configure:s2 <- hook:s2
		restart:s2 <- configure:s2
		hook:s2#2 <- restart:s2
		finish:s2 <- hook:s2#2
		healthy <- finish:s1 finish:s2`)
	w.expect(node.Removal{Names: []string{"a1"}}.Plan, `
		hook:a1 !remove:a1
		drain:a1 <- hook:a1 !remove:a1
		volumes:a1 <- drain:a1
		hook:a1#2 <- volumes:a1 !remove:a1
		uninstall:a1 <- hook:a1#2 !remove:a1
		delete-node:a1 <- uninstall:a1 !remove:a1
		note: take a1 out of the inventory's role groups afterwards, or converge will join it again`)
}

func TestFirewallsFollowTheNodes(t *testing.T) {
	w := liveWorld(t, "s1", "a1", "a2")
	for _, n := range w.Cluster.Nodes {
		n.Site.Firewall = true
		w.host(n.Host).Files[record.FirewallPath] = observe.File{Content: []byte(w.View().Firewall(n.Role).String())}
		w.host(n.Host).Files[rke2.FirewalldPolicyPath] = observe.File{}
	}
	w.expect(converge.Plan, "")
	if rules := string(w.host("a1").Files[record.FirewallPath].Content); strings.Contains(rules, "6443") || strings.Contains(rules, "2379") ||
		!strings.Contains(rules, "UDP 4789") {
		t.Errorf("an agent has:\n%s", rules)
	}

	p := w.expect(node.Removal{Names: []string{"a2"}}.Plan, `
		drain:a2 !remove:a2
		volumes:a2 <- drain:a2
		uninstall:a2 <- volumes:a2 !remove:a2
		delete-node:a2 <- uninstall:a2 !remove:a2
		firewall:s1 <- delete-node:a2
		firewall:a1 <- delete-node:a2
		note: take a2 out of the inventory's role groups afterwards, or converge will join it again`)
	if rules := written(t, p, "firewall:s1", record.FirewallPath); strings.Contains(rules, "192.0.2.3") ||
		!strings.Contains(rules, "192.0.2.2") {
		t.Errorf("after the removal:\n%s", rules)
	}

	// A Node that the inventory has merely dropped stays in.
	w.Cluster.Nodes = w.Cluster.Nodes[:2]
	w.add("a3")
	w.node("a3").Site.Firewall, w.Limit = true, map[string]bool{"a3": true}
	p = w.expect(node.Add, `
		firewall:s1
		firewall:a1
		firewall:a3 <- firewall:a1 firewall:s1
		download:a3 <- firewall:a3
		install:a3 <- download:a3
		configure:a3 <- firewall:a3
		join:a3 <- configure:a3 install:a3
		healthy <- join:a3`)
	if rules := written(t, p, "firewall:a1", record.FirewallPath); !strings.Contains(rules, "192.0.2.3") ||
		!strings.Contains(rules, "192.0.2.4") {
		t.Errorf("before the join:\n%s", rules)
	}
}

func TestFirewallsAdmitAServersNewAddress(t *testing.T) {
	const address = "198.51.100.3"
	moved := func() *world {
		w := outageWorld(t, "s1", "s2", "s3", "a1")
		w.State.Nodes["stray"] = kube.Node{Name: "stray", Ready: true, Addresses: []string{"203.0.113.9"}}
		for _, n := range w.Cluster.Nodes {
			n.Site.Firewall = true
			w.host(n.Host).Files[record.FirewallPath] = observe.File{Content: []byte(w.View().Firewall(n.Role).String())}
			w.host(n.Host).Files[rke2.FirewalldPolicyPath] = observe.File{}
		}
		w.renumber("s3", address)
		return w
	}
	check := func(p *plan.Plan) {
		t.Helper()
		if rules := written(t, p, "firewall:s1", record.FirewallPath); strings.Count(rules, address) != 2 ||
			strings.Count(rules, "203.0.113.9") != 1 {
			t.Errorf("s1 gets:\n%s\nin:\n%s", rules, outline(p))
		}
	}
	w := moved()
	check(w.planned(recovering(without())))
	check(w.planned(restoring(someSnapshot())))
	w.cut("a1")
	check(w.planned(restoring(someSnapshot())))
}
