package spec

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
)

// Files renders RKE2's files for one node, given the cluster's tokens. The join drop-in is not among them:
// its target depends on which servers are alive.
func (c *Cluster) Files(n *Node, tokens rke2.Tokens) ([]rke2.File, error) {
	data := rke2.DataDir(n.DataDir)
	config, err := n.FullConfig(tokens).File()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", n.Host, err)
	}
	files := []rke2.File{config}
	if len(n.Kubelet) > 0 {
		dropIn, err := rke2.KubeletDropIn(data, n.Kubelet)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", n.Host, err)
		}
		files = append(files, dropIn)
	}
	if !n.Registries.Empty() {
		registries, err := n.Registries.File()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", n.Host, err)
		}
		files = append(files, registries)
	}
	if p := n.Proxy; p.HTTP != "" || p.HTTPS != "" {
		files = append(files, rke2.ProxyFile(n.Role, p.HTTP, p.HTTPS, p.NoProxy, p.NoProxyNodes))
	}
	files = append(files, n.ExtraFiles...)
	if n.Role.ControlPlane {
		for _, manifest := range c.Manifests {
			manifest.Path = path.Join(data.Manifests(), manifest.Path)
			manifest.Live = true
			files = append(files, manifest)
		}
	}
	return files, nil
}

// FullConfig is the node's whole config.yaml.
func (n *Node) FullConfig(tokens rke2.Tokens) rke2.Config {
	config := rke2.Config{}
	maps.Copy(config, n.Config)
	maps.Copy(config, n.Role.Switches())
	config["node-name"] = n.Name
	if len(n.IPs) > 0 {
		config["node-ip"] = rke2.JoinCommas(n.IPs)
	}
	if n.DataDir != rke2.DefaultDataDir {
		config["data-dir"] = n.DataDir
	}
	if len(n.Taints) > 0 {
		config["node-taint"] = slices.Sorted(slices.Values(pick.Map(n.Taints, Taint.String)))
	}
	config["token"] = tokens.For(n.Role)
	if n.Role.Server() && tokens.Agent != "" {
		config["agent-token"] = tokens.Agent
	}
	return config
}

// OverlayPorts lists what carries the pods' packets between the hosts.
func (c *Cluster) OverlayPorts() []rke2.Port {
	var config []byte
	for _, manifest := range c.Manifests {
		if manifest.Path == "rke2-"+c.Network.CNI+rke2.ChartConfigSuffix {
			config = manifest.Content
		}
	}
	return rke2.OverlayPorts(c.Network.CNI, config)
}
