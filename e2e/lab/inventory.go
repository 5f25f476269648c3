package lab

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/e2e/release"
)

// groups says which hosts are in each of Kubespray's role groups.
func groups(nodes []Node) map[string][]string {
	names := map[Kind][]string{}
	for _, node := range nodes {
		names[node.Kind] = append(names[node.Kind], node.Name)
	}
	orServers := func(kind Kind) []string {
		if len(names[kind]) == 0 {
			return names[Server]
		}
		return names[kind]
	}
	return map[string][]string{"kube_control_plane": names[Server], "etcd": orServers(Etcd), "kube_node": orServers(Agent)}
}

// hostsFile lists hosts in the lab's order, which a Go map would lose.
func hostsFile(nodes []Node) (any, error) {
	hosts := func(keep func(Node) (vars any, ok bool)) (*yaml.Node, error) {
		mapping := &yaml.Node{Kind: yaml.MappingNode}
		for _, node := range nodes {
			if vars, ok := keep(node); ok {
				var value yaml.Node
				if err := value.Encode(vars); err != nil {
					return nil, err
				}
				mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: node.Name}, &value)
			}
		}
		return mapping, nil
	}
	all, err := hosts(func(node Node) (any, bool) {
		return map[string]string{"ansible_host": node.Address, "ip": node.Address}, true
	})
	if err != nil {
		return nil, err
	}
	children := map[string]any{}
	for group, names := range groups(nodes) {
		members, err := hosts(func(node Node) (any, bool) { return struct{}{}, slices.Contains(names, node.Name) })
		if err != nil {
			return nil, err
		}
		children[group] = map[string]any{"hosts": members}
	}
	return map[string]any{"all": struct{ Hosts, Children any }{all, children}}, nil
}

func (l *Lab) writeInventory() error {
	hosts, err := hostsFile(l.Nodes)
	if err != nil {
		return err
	}
	files := map[string]any{
		"hosts.yml": hosts,
		"group_vars/all/lab.yml": map[string]string{
			"ansible_user":                 User,
			"ansible_ssh_private_key_file": l.PrivateKey(),
			"ansible_ssh_common_args":      "-o " + Quote(l.knownHostsOption()),
			"rke2_artifact_url":            "http://" + ReleaseAddress + release.DownloadPath,
			"rke2_channel_url":             "http://" + ReleaseAddress + release.ChannelsPath,
		},
	}
	if l.Assets.Real != nil {
		// The nodes see the machine's disk, of which a share may be far more than they need.
		files["group_vars/all/lab-disk.yml"] = map[string]any{
			"eviction_hard": map[string]string{"nodefs.available": "1Gi", "imagefs.available": "1Gi", "memory.available": "100Mi"},
		}
		// The last file of the group wins, also over an inventory that is copied in.
		files["group_vars/k8s_cluster/zz-lab.yml"] = l.Assets.Real.limits()
	}
	for name, content := range files {
		var text bytes.Buffer
		encoder := yaml.NewEncoder(&text)
		encoder.SetIndent(2)
		if err := encoder.Encode(content); err != nil {
			return err
		}
		if err := writeFile(filepath.Join(l.Inventory(), name), text.Bytes(), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (l *Lab) knownHostsOption() string {
	path := l.KnownHosts()
	if strings.Contains(path, " ") {
		path = `"` + path + `"`
	}
	return "UserKnownHostsFile=" + path
}
