package contract

import (
	"cmp"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// longestHostName is the limit of the kernel, and of the label that holds a node's name.
const longestHostName = 63

// readNodes gives each node its identity, and refuses two nodes that share a part of it.
func (t *translator) readNodes(readers []*reader) {
	bastionHost, bastion := t.readBastion()
	owners := map[[2]string]string{}
	claim := func(r *reader, variable, what, value string) *Finding {
		key := [2]string{what, value}
		if owner := owners[key]; owner != "" && owner != r.host {
			if !r.given(variable) {
				variable = ""
			}
			shown, _, _ := strings.Cut(value, "\n")
			return r.refuse(variable, "has the same %s as %s: %s", what, owner, shown).instead("Give each host its own.")
		}
		owners[key] = r.host
		return &Finding{}
	}
	for i, node := range t.cluster.Nodes {
		r := readers[i]
		node.Access = r.readAccess()
		if node.Host != bastionHost && !node.Access.Local {
			node.Access.Bastion = bastion
		}
		node.DataDir = r.readDataDir()
		node.Name = t.readNodeName(r)
		node.Labels, node.NullLabels = r.readLabels()
		node.Taints = r.readTaints(node.Taints)

		// Two names for one machine would let the removal of one wipe the other.
		claim(r, r.firstGiven("ansible_ssh_host", "ansible_host"), "SSH address", sshIdentity(node.Access)).blocksAccess()
		claim(r, "kube_override_hostname", "node name", node.Name)
		for _, f := range t.families() {
			address := t.readNodeAddress(r, f)
			access := cmp.Or(r.address(f.accessIP), address)
			if address.IsValid() {
				node.IPs = append(node.IPs, address)
				claim(r, f.ip, "address", address.String())
			}
			if access != address && r.checkFamily(f.accessIP, f, access) {
				claim(r, f.accessIP, "access address", access.String())
			}
			node.AccessAddress = cmp.Or(node.AccessAddress, access)
		}
		if len(node.IPs) < len(t.families()) {
			node.IPs = nil // half a dual stack is no node-ip
		}
	}
}

// sshIdentity has the arguments, which may name another jump host, on a second line that is never shown.
func sshIdentity(access spec.Access) string {
	if access.Local {
		return "this machine"
	}
	return net.JoinHostPort(access.Address, strconv.Itoa(cmp.Or(access.Port, 22))) + "\n" + strings.Join(access.SSHArgs, " ")
}

func (r *reader) readDataDir() string {
	dir := cmp.Or(r.Text("rke2_data_dir"), rke2.DefaultDataDir)
	systemFolders := []string{
		"/", "/bin", "/boot", "/dev", "/etc", "/home", "/lib", "/mnt", "/opt", "/proc", "/root", "/run", "/sbin", "/srv", "/sys", "/tmp",
		"/usr", "/usr/local", "/var", "/var/lib", "/var/log", "/var/lib/rancher", "/var/lib/kubelet", "/etc/rancher", rke2.ConfigDir,
	}
	// RKE2's uninstall script removes the folder, and does not always quote it.
	if slices.Contains(systemFolders, dir) || strings.ContainsAny(dir, " *?[") {
		r.refuse("rke2_data_dir", "%s cannot be RKE2's data folder, which a reset deletes whole", dir).
			instead("Name a folder of its own without spaces, such as /data/rke2.").blocksAccess()
	} else if strings.ContainsAny(dir, `\:,`) {
		r.refuse("rke2_data_dir", "containerd cannot mount images from %s", dir).
			instead("Name a folder without a backslash, colon or comma.")
	}
	return dir
}

func (t *translator) readNodeName(r *reader) string {
	name := r.Text("kube_override_hostname")
	if name == "" && r.hostNameToSet() == "" {
		name = t.observed.Facts[r.host].Hostname
	}
	name = strings.ToLower(cmp.Or(name, r.host))
	if len(name) > longestHostName || len(validation.IsDNS1123Subdomain(name)) > 0 {
		variable := ""
		if r.given("kube_override_hostname") {
			variable = "kube_override_hostname"
		}
		r.refuse(variable, "%q cannot name a node: it takes up to 63 letters, digits, dashes and dots", name).
			instead("Rename the host, or set kube_override_hostname.")
	}
	return name
}

// hostNameToSet is empty where the host keeps its own name.
func (r *reader) hostNameToSet() string {
	if !r.On("override_system_hostname") || r.host == "localhost" || len(r.host) > longestHostName || !isHost(r.host) ||
		strings.ContainsAny(r.host, "_:*") {
		return ""
	}
	return r.host
}

// readNodeAddress returns the zero address where only the host can tell and has not.
func (t *translator) readNodeAddress(r *reader, f family) netip.Addr {
	variable, address := f.ip, r.address(f.ip)
	if facts, reached := t.observed.Facts[r.host]; !address.IsValid() && reached && !r.get(f.ip).bad {
		variable, address = "", facts.DefaultIPv6.Prefix.Addr()
		if f.v4 {
			address = facts.DefaultIPv4.Prefix.Addr()
		}
		if !address.IsValid() {
			r.refuse("", "has no %s default route to take its address from", f.name).instead("Set " + f.ip + " for it.")
		}
	}
	if !address.IsValid() || !r.checkFamily(variable, f, address) {
		return netip.Addr{}
	}
	if !address.IsGlobalUnicast() {
		r.refuse(variable, "other nodes cannot reach %s", address).instead("Set " + f.ip + " to the host's address on the cluster's network.")
	}
	for _, name := range []string{f.pods, f.services} {
		if prefix := r.prefix(name); prefix.Contains(address) {
			r.refuse(variable, "its address lies in %s, %s", name, prefix).instead("Choose a range that the hosts' networks do not use.")
		}
	}
	return address
}

func (r *reader) readLabels() (labels map[string]string, null []string) {
	const name = "node_labels"
	data := spelled(r.get(name).data)
	if text, isText := data.(string); isText {
		pairs := tree{}
		for pair := range strings.SplitSeq(text, ",") {
			key, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
			pairs[key] = value
		}
		data = pairs
	}
	given := entry{r: r, variable: name}.child("", data, nil)
	labels = given.texts()
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if problems := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(labels[key])...); len(problems) > 0 {
			r.refuse(name, "%q is not a label", key+"="+labels[key]).instead(labelRule)
		}
		if given.fields[key] == nil {
			null = append(null, key)
			delete(labels, key)
		}
	}
	return labels, null
}

const labelRule = "A key's name and a value hold up to 63 letters, digits, dashes, underscores and dots, " +
	"with a letter or digit at each end."

// readTaints adds the inventory's taints to those of the role. A later one replaces an earlier with its key and effect.
func (r *reader) readTaints(taints []spec.Taint) []spec.Taint {
	const name = "node_taints"
	for _, text := range r.Words(name) {
		pair, effect, _ := strings.Cut(text, ":")
		key, value, _ := strings.Cut(pair, "=")
		taint := spec.Taint{Key: key, Value: value, Effect: effect}
		if !slices.Contains([]string{"NoSchedule", "PreferNoSchedule", "NoExecute"}, effect) ||
			len(validation.IsQualifiedName(taint.Key))+len(validation.IsValidLabelValue(taint.Value)) > 0 {
			r.refuse(name, "%q is not a taint", text).
				instead("Write key=value:Effect or key:Effect, with NoSchedule, PreferNoSchedule or NoExecute.")
			continue
		}
		taints = append(slices.DeleteFunc(taints, func(t spec.Taint) bool { return t.Key == taint.Key && t.Effect == effect }), taint)
	}
	return taints
}
