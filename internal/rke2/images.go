package rke2

import "slices"

// VitalImages are the repositories without which a node does not come back from its restart.
// The runtime image holds the kubelet and containerd.
var VitalImages = []string{"rancher/rke2-runtime", "rancher/hardened-kubernetes", "rancher/hardened-etcd"}

// ImageSet names one of a release's image archives, such as core or calico.
type ImageSet string

// Ingress lists the controllers that a server with this config deploys. From v1.36 a cluster that has
// ingress-nginx keeps it while the key is unset, which the config cannot tell.
func (c Config) Ingress(version Version) []string {
	controllers := c.Words("ingress-controller")
	if len(controllers) == 0 {
		controllers = []string{ingressInCore(version)}
	}
	return slices.DeleteFunc(controllers, func(name string) bool {
		return name == "none" || slices.Contains(c.Words("disable"), "rke2-"+name)
	})
}

func ingressInCore(version Version) string {
	if version.AtLeast(1, 36, 0) {
		return "traefik"
	}
	return "ingress-nginx"
}

// ImageSets lists the archives that every node needs in a cluster whose servers have this config.
func ImageSets(servers Config, version Version) []ImageSet {
	names := slices.Concat([]string{servers.FixedValue("cni")}, servers.Words("cni"), servers.Ingress(version))
	providers := map[string]string{"rancher-vsphere": "vsphere", "harvester": "harvester"}
	if provider := providers[servers.Text("cloud-provider-name")]; provider != "" {
		names = append(names, provider)
	}
	sets := []ImageSet{"core"}
	for _, name := range names {
		if name != "none" && name != ingressInCore(version) && !slices.Contains(sets, ImageSet(name)) {
			sets = append(sets, ImageSet(name))
		}
	}
	return sets
}

// Archives names the release files that hold the set, the one to prefer first.
func (s ImageSet) Archives(arch Arch) []string {
	stems := []string{"rke2-images-" + string(s)}
	if s == "core" || s == "canal" {
		stems = append(stems, "rke2-images")
	}
	var names []string
	for _, stem := range stems {
		names = append(names, stem+".linux-"+string(arch)+".tar.zst", stem+".linux-"+string(arch)+".tar.gz")
	}
	return names
}

// PickArchives chooses, among the files that are to be had, those that hold the sets. It also returns the sets that none holds.
func PickArchives(sets []ImageSet, arch Arch, have []string) (names []string, missing []ImageSet) {
	for _, set := range sets {
		candidates := set.Archives(arch)
		i := slices.IndexFunc(candidates, func(name string) bool { return slices.Contains(have, name) })
		if i < 0 {
			missing = append(missing, set)
		} else if !slices.Contains(names, candidates[i]) {
			names = append(names, candidates[i])
		}
	}
	return names, missing
}
