package contract

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/inventory"
)

// nftablesSince lists the releases whose network plugins can work beside kube-proxy's nftables mode.
const nftablesSince rke2.Since = "v1.34.10 v1.35.7 v1.36.3"

func (t *translator) readCNI() {
	r, network := t.shared, &t.cluster.Network
	r.needed("kube_network_plugin")
	network.CNI, network.Multus = r.Text("kube_network_plugin"), r.On("kube_network_plugin_multus")
	switch network.CNI {
	case "calico":
		t.readCalico()
	case "cilium":
		t.readCilium()
	case "flannel":
		t.readFlannel()
	case "custom_cni":
		t.readCustomManifests()
		t.readCustomChart()
		network.CNI = "none"
	case "cni":
		network.CNI = "none"
	}
	if network.Multus {
		t.all.add("cni", "multus")
	}
	t.all.add("cni", network.CNI)
}

func (t *translator) readFlannel() {
	r := t.shared
	if name := r.firstGiven("flannel_cpu_limit", "flannel_memory_limit", "flannel_cpu_requests", "flannel_memory_requests"); r.given(name) {
		t.needRelease(r, name, "setting Flannel's resources", "v1.32.7 v1.33.3")
	}
	args := []string{"--ip-masq", "--kube-subnet-mgr"} // the chart's own, which a list of ours replaces
	own := len(args)
	if name := r.Text("flannel_interface"); name != "" {
		args = append(args, "--iface="+name)
	}
	if pattern := r.Text("flannel_interface_regexp"); pattern != "" {
		// Kubespray pastes it between double quotes, so inventories double its backslashes.
		args = append(args, "--iface-regex="+strings.ReplaceAll(pattern, `\\`, `\`))
	}
	if len(args) > own {
		t.all.set(table.FlannelChart, "flannel.args", args)
	}
}

func (t *translator) readCustomManifests() {
	const name = "custom_cni_manifests"
	r := t.shared
	var objects []any
	for _, file := range r.Words(name) {
		if !filepath.IsAbs(file) {
			file = filepath.Join(t.source.Dir(), file)
		}
		content, err := os.ReadFile(file)
		if err != nil {
			r.refuse(name, "%v", err)
			continue
		}
		text, err := t.source.Render(r.host, string(content))
		if err != nil {
			if !errors.Is(err, inventory.ErrNeedsFacts) || t.hasFacts(r.host) {
				r.refuse(name, "%s: %v", file, err)
			}
			continue
		}
		t.keepSecret(text.Secrets...)
		for decoder := yaml.NewDecoder(strings.NewReader(text.Text)); ; {
			var document tree
			if err := decoder.Decode(&document); err != nil {
				if !errors.Is(err, io.EOF) {
					r.refuse(name, "%s: %v", file, err)
				}
				break
			}
			if document != nil {
				objects = append(objects, document)
			}
		}
	}
	if objects != nil {
		t.addManifest("custom-cni", objects...)
	}
}

func (t *translator) readCustomChart() {
	r := t.shared
	release := r.Text("custom_cni_chart_release_name")
	if release == "" {
		if r.given("custom_cni_chart_ref") || !r.given("custom_cni_manifests") {
			r.refuse("kube_network_plugin", "custom_cni needs custom_cni_manifests, or custom_cni_chart_release_name with its chart").
				instead("To install a plugin by other means, choose none.")
		}
		return
	}
	r.require("custom_cni_chart_release_name", "custom_cni_chart_ref")
	chart := tree{
		"chart": r.Text("custom_cni_chart_ref"), "targetNamespace": r.Text("custom_cni_chart_namespace"), "createNamespace": true, "bootstrap": true,
		"failurePolicy": "abort", // the default would uninstall the network after a failed upgrade
	}
	if repository := r.Text("custom_cni_chart_repository_url"); repository != "" {
		// Helm's command line names a chart as repository/chart.
		chart["repo"], chart["chart"] = t.keepURLSecret(repository), filepath.Base(r.Text("custom_cni_chart_ref"))
	}
	if version := r.Text("custom_cni_chart_version"); version != "" {
		chart["version"] = version
	}
	if values := r.mapping("custom_cni_chart_values"); values != nil {
		chart["valuesContent"] = strings.TrimPrefix(string(t.yamlFile("custom_cni_chart_values", values).Content), rke2.Header)
	}
	var objects []any
	if user := r.Text("custom_cni_chart_repository_username"); user != "" {
		chart["authSecret"] = tree{"name": release + "-repository"}
		objects = append(objects, object("v1", "Secret", systemNamespace, release+"-repository", tree{
			"type": "kubernetes.io/basic-auth", "stringData": tree{"username": user, "password": r.Text("custom_cni_chart_repository_password")},
		}))
	}
	t.addManifest("custom-cni-chart", append(objects, object(rke2.HelmAPI, "HelmChart", systemNamespace, release, tree{
		// Otherwise RKE2 rewrites the file, which would look like drift.
		"metadata": tree{"annotations": tree{rke2.InjectionAnnotation: "false"}},
		"spec":     chart,
	}))...)
}

func (t *translator) readKubeProxy() {
	r := t.shared
	if !table.KubeProxy.Holds(r) {
		t.all.set(table.Config, "disable-kube-proxy", true)
		if cni := t.cluster.Network.CNI; cni != "none" && !r.On("calico_bpf_enabled") && !table.CiliumReplacesKubeProxy(r) {
			r.warn("kube_proxy_remove", "%s is not set to take kube-proxy's place, so Services will not work", cmp.Or(cni, "the network plugin"))
		}
		return
	}
	r.addFeatureGates(t.all, table.KubeProxyArgs, "kube_proxy_feature_gates")
	for _, name := range r.Words("kube_proxy_ipvs_modules") {
		if !moduleName.MatchString(name) {
			r.refuse("kube_proxy_ipvs_modules", "%q is not a kernel module's name", name)
		}
	}
	switch r.Text("kube_proxy_mode") {
	case "ipvs":
		if t.version.AtLeast(1, 35, 0) {
			r.warn("kube_proxy_mode", "ipvs, Kubespray's default, is deprecated since Kubernetes 1.35").instead("For a new cluster, choose iptables or nftables.")
		}
	case "nftables":
		t.needRelease(r, "kube_proxy_mode", "nftables", nftablesSince)
		switch t.cluster.Network.CNI {
		case "calico":
			t.all.set(table.CalicoChart, "installation.calicoNetwork.linuxDataplane", "Nftables")
		case "flannel":
			t.all.set(table.FlannelChart, "flannel.enableNFTables", true)
		case "canal":
			t.all.set(table.CanalChart, "flannel.enableNFTables", true)
		}
	}
}

// localAPI is where a pod on the host's network finds the API without kube-proxy: a server's own, or an agent's balancer.
func localAPI() (host, port string) { return "localhost", strconv.Itoa(rke2.APIPort) }

// checkPool checks that a plugin's address pool is of its family and can be cut into blocks of that size.
func (r *reader) checkPool(f family, poolName, sizeName string, sizes ...int) {
	pool, size := r.prefix(poolName), r.number(sizeName)
	if !r.needed(poolName, sizeName) || !r.checkFamily(poolName, f, pool.Addr()) {
		return
	}
	if low, high := max(pool.Bits(), slices.Min(sizes)), slices.Max(sizes); size < low || size > high {
		r.refuse(r.firstGiven(sizeName, poolName, f.pods), "the blocks of the pool %s must be /%d to /%d, and %s is %d", pool, low, high, sizeName, size)
	}
	if r.given(poolName) && pool.Overlaps(r.prefix(f.services)) {
		r.refuse(poolName, "overlaps the service range %s", r.prefix(f.services))
	}
}
