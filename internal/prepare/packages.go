package prepare

import (
	"regexp"
	"strings"

	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
)

// The names of the settings that install what the pods' network needs.
const (
	InstallIPTables     = "install iptables"
	InstallCalicoPolicy = "install calico-selinux"
)

// installing is the setting that installs the distribution's packages unless check holds.
func installing(proxy spec.Proxy, check string, names ...string) Setting {
	return Setting{
		Name: "install " + strings.Join(names, ", "), Check: check, Apply: ExportProxy(proxy) + shell.Args(names...) + script("install", nil),
	}
}

// kernelModules goes ahead of the loading of modules. Enterprise Linux 10 keeps those of bridges and iptables in a package of their own.
func (n *Needs) kernelModules(proxy spec.Proxy) {
	n.add(Setting{
		Name: "install kernel-modules-extra for the running kernel",
		Check: `read -r kernel </proc/sys/kernel/osrelease; ` +
			`case $kernel in *.el10[._]*) modinfo -n br_netfilter nft_compat xt_conntrack ;; esac`,
		Apply: ExportProxy(proxy) + script("kernel-modules", nil),
	})
}

func (n *Needs) networkPackages(node *spec.Node) {
	p := node.Preparation
	if p.IPTables {
		iptables := installing(node.Proxy, "command -v iptables", "iptables")
		iptables.BeforeJoin = true
		n.add(iptables)
	}
	if p.CalicoPolicy == "" || (p.SELinux != "" && p.SELinux != "enforcing") {
		return
	}
	unneeded := "[ ! -f /sys/fs/selinux/enforce ]"
	if p.SELinux == "" {
		unneeded += " || ! grep -qx SELINUX=enforcing /etc/selinux/config"
	}
	n.add(Setting{
		Name: InstallCalicoPolicy, BeforeJoin: true,
		// The policy is made for Enterprise Linux alone.
		Check: unneeded + " || case $(rpm -E %rhel) in [0-9]*) rpm -q calico-selinux ;; esac",
		Apply: ExportProxy(node.Proxy) + script("calico-policy", shell.Vars{"from_tigera": p.CalicoPolicy == spec.FromMakers}),
	})
}

// sitePackages also takes a package that provides the name, as the package managers do.
func (n *Needs) sitePackages(node *spec.Node) {
	for _, name := range node.Site.Packages {
		listed := `^installed( .*,)? ` + regexp.QuoteMeta(name) + `( \(.*\))?,`
		n.add(installing(node.Proxy, `dpkg-query -W -f '${db:Status-Status} ${Package}, ${Provides},\n' | grep -qE `+shell.Quote(listed)+
			" || rpm -q --whatprovides "+shell.Quote(name), name))
	}
}

// PatchScript installs the system's updates.
func PatchScript(proxy spec.Proxy) string { return ExportProxy(proxy) + script("patch", nil) }
