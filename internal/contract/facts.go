package contract

import (
	"cmp"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/inventory"
)

// Context returns what templates see beside the inventory: Kubespray's defaults, and the facts in Ansible's terms.
func (o Observed) Context() inventory.Context {
	context := inventory.Context{Defaults: table.Defaults(), Facts: map[string]map[string]any{}}
	// Where nothing names a version, it is as unknown as a fact.
	context.Defaults["kube_version"] = "{{ rke2_version.lstrip('v').split('+')[0] if rke2_version is defined else " +
		"ansible_facts.kube_version }}"
	if !o.Version.IsZero() {
		context.Defaults["kube_version"] = strings.TrimPrefix(o.Version.Kubernetes().String(), "v")
	}
	for host, facts := range o.Facts {
		context.Facts[host] = ansibleFacts(facts)
	}
	return context
}

// distributions gives Ansible's names for the IDs of /etc/os-release that it does not just capitalise.
var distributions = map[string]string{
	"rhel": "RedHat", "centos": "CentOS", "almalinux": "AlmaLinux", "ol": "OracleLinux", "amzn": "Amazon",
	"sles": "SLES", "opensuse-leap": "openSUSE Leap", "openeuler": "openEuler",
}

var interfaceAsVariable = strings.NewReplacer("-", "_", ":", "_")

// osFamily is empty for one that Ansible names after the distribution.
func osFamily(f spec.Facts) (family string) {
	for _, id := range strings.Fields(f.OSID + " " + f.OSLike) {
		family = cmp.Or(map[string]string{"debian": "Debian", "rhel": "RedHat", "fedora": "RedHat", "suse": "Suse"}[id], family)
	}
	return family
}

func ansibleFacts(f spec.Facts) map[string]any {
	distribution := cmp.Or(distributions[f.OSID], capitalised(f.OSID))
	family := cmp.Or(osFamily(f), distribution)
	short, _, _ := strings.Cut(f.Hostname, ".")
	major, _, _ := strings.Cut(f.OSVersion, ".")
	facts := tree{
		"ansible_hostname": short, "ansible_nodename": f.Hostname, "ansible_fqdn": cmp.Or(f.FQDN, f.Hostname),
		"ansible_system": "Linux", "ansible_architecture": f.Machine, "ansible_machine": f.Machine, "ansible_kernel": f.Kernel,
		"ansible_distribution": distribution, "ansible_os_family": family, "ansible_distribution_release": f.OSCodename,
		"ansible_distribution_version": f.OSVersion, "ansible_distribution_major_version": major,
		"ansible_processor_vcpus": f.CPUs, "ansible_processor_nproc": f.CPUs, "ansible_memtotal_mb": f.MemoryMB,
		"ansible_env": tree{"HOME": f.Home}, "ansible_user_dir": f.Home,
		"ansible_default_ipv4": addressFact(f.DefaultIPv4), "ansible_default_ipv6": addressFact(f.DefaultIPv6),
	}
	interfaces, all4, all6 := []string{}, []string{}, []string{}
	for _, a := range f.Addresses {
		key := "ansible_" + interfaceAsVariable.Replace(a.Interface)
		if !slices.Contains(interfaces, a.Interface) && facts[key] == nil {
			interfaces, facts[key] = append(interfaces, a.Interface), tree{"device": a.Interface}
		}
		device, isDevice := facts[key].(tree)
		if !isDevice {
			continue
		}
		switch address := a.Prefix.Addr(); {
		case address.Is6():
			before, _ := device["ipv6"].([]any)
			if device["ipv6"] = append(before, addressFact(a)); !address.IsLoopback() {
				all6 = append(all6, address.String())
			}
		case device["ipv4"] == nil:
			device["ipv4"] = addressFact(a)
			fallthrough
		default:
			if !address.IsLoopback() {
				all4 = append(all4, address.String())
			}
		}
	}
	facts["ansible_interfaces"], facts["ansible_all_ipv4_addresses"], facts["ansible_all_ipv6_addresses"] = interfaces, all4, all6
	return facts
}

func addressFact(a spec.Address) tree {
	if !a.Prefix.IsValid() {
		return tree{}
	}
	fact := tree{
		"address": a.Prefix.Addr().String(), "prefix": flagText(a.Prefix.Bits()), "network": a.Prefix.Masked().Addr().String(),
		"interface": a.Interface, "alias": a.Interface,
	}
	if a.Gateway.IsValid() {
		fact["gateway"] = a.Gateway.String()
	}
	return fact
}

func capitalised(word string) string {
	if word == "" {
		return ""
	}
	return strings.ToUpper(word[:1]) + word[1:]
}
