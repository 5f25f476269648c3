package adopt

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/contract"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/inventory"
)

const hosts = `[kube_control_plane]
s1 ip=192.0.2.1
s2 ip=192.0.2.2
s3 ip=192.0.2.3
[etcd:children]
kube_control_plane
[kube_node]
a1 ip=192.0.2.4
a2 ip=192.0.2.5
`

// site is a hand-built cluster and the inventory that is to adopt it.
type site struct {
	// servers and agents hold the config of each role, and own what one host has besides.
	servers, agents string
	own             map[string]string
	files           map[string]string
	hostname        func(host string) string
	minor           int
	charts          observe.Charts
	// vars is the inventory's own group_vars/all.
	vars string
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// compare translates the inventory in dir as converge does, and compares it with the site.
func (s site) compare(t *testing.T, dir string) (Comparison, *spec.Cluster) {
	t.Helper()
	inv, err := inventory.Load(inventory.Options{Sources: []string{filepath.Join(dir, "hosts.ini")}, Derived: contract.DerivedGroups()})
	if err != nil {
		t.Fatal(err)
	}
	observed := contract.Observed{
		Facts: map[string]spec.Facts{}, Version: rke2.Version{Major: 1, Minor: max(s.minor, 34), Patch: 4, Revision: 1},
	}
	for _, host := range strings.Fields("s1 s2 s3 a1 a2") {
		if observed.Facts[host] = (spec.Facts{Hostname: host}); s.hostname != nil {
			observed.Facts[host] = spec.Facts{Hostname: s.hostname(host)}
		}
	}
	translation := contract.Translate(inv, observed)
	if err := translation.Refusal(); err != nil {
		t.Fatal(err)
	}
	in := Input{Cluster: translation.Cluster, Version: observed.Version, Charts: s.charts, Origin: func(host, variable string) string {
		definitions := inv.Definitions(host)
		if i := slices.IndexFunc(definitions, func(d inventory.Definition) bool { return d.Name == variable }); i >= 0 {
			return filepath.Base(definitions[i].Origin.String())
		}
		return ""
	}}
	for _, node := range in.Cluster.Nodes {
		runs, err := rke2.ParseConfig([]byte(map[bool]string{true: s.servers, false: s.agents}[node.Role.Server()]), []byte(s.own[node.Host]))
		if err != nil {
			t.Fatal(err)
		}
		live := &observe.Host{Facts: observed.Facts[node.Host], Files: map[string]observe.File{}}
		for path, content := range s.files {
			live.Files[path] = observe.File{Content: []byte(content)}
		}
		in.Nodes = append(in.Nodes, Node{Node: node, Live: live, Runs: runs})
	}
	return Compare(in), in.Cluster
}

func (s site) inventory(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	write(t, filepath.Join(dir, "hosts.ini"), hosts)
	write(t, filepath.Join(dir, "group_vars/all/a.yml"), s.vars)
	return dir
}

var heading = regexp.MustCompile(`(?m)^# ---- (\S+)\n`)

// adopt pastes the lines of the first comparison, and requires the second to ask for nothing.
func (s site) adopt(t *testing.T) (lines string, cluster *spec.Cluster) {
	t.Helper()
	dir := s.inventory(t)
	first, _ := s.compare(t, dir)
	lines = first.Lines.String()
	for i, name := range heading.FindAllStringSubmatch(lines, -1) {
		write(t, filepath.Join(dir, name[1]), heading.Split(lines, -1)[i+1])
	}
	t.Log("\n" + lines)
	second, cluster := s.compare(t, dir)
	if !second.Lines.Empty() || len(second.Obstacles) > 0 {
		t.Fatalf("with the lines pasted it still asks for:\n%s%q", &second.Lines, second.Obstacles)
	}
	return lines, cluster
}

// rendered spells all of a node's files.
func rendered(t *testing.T, cluster *spec.Cluster, host string) string {
	t.Helper()
	files, err := cluster.Files(cluster.Node(host), rke2.Tokens{})
	if err != nil {
		t.Fatal(err)
	}
	var text string
	for _, file := range files {
		text += file.Path + "\n" + string(file.Content)
	}
	return text
}

func TestAnImportsDefaultIsNoWish(t *testing.T) {
	s := site{servers: "kube-proxy-arg: [proxy-mode=ipvs]\ntls-san: [192.0.2.1, 192.0.2.100]", agents: "kube-proxy-arg: [proxy-mode=ipvs]"}
	dir := s.inventory(t)
	write(t, filepath.Join(dir, "group_vars/all", DefaultsFile), "kube_proxy_mode: iptables\n")
	comparison, _ := s.compare(t, dir)
	lines := comparison.Lines.String()
	if !strings.Contains(lines, "kube_proxy_mode: ipvs") || !strings.Contains(lines, "tls-san:\n    - 192.0.2.100\n") {
		t.Errorf("got:\n%s", lines)
	}
}

func TestPastedLinesKeepWhatRuns(t *testing.T) {
	for name, c := range map[string]struct {
		site
		host string
		// want is in the host's files afterwards, and not is in neither those nor the lines.
		want, not []string
	}{
		"RKE2's defaults": {
			want: []string{`"10.42.0.0/16"`, `"10.43.0.0/16"`, `"10.43.0.10"`, `"canal"`, `"ingress-nginx"`, "proxy-mode=iptables",
				"nodefs.available: 5%", `cpu: "0"`},
			not: []string{"rke2-metrics-server\"", "rke2-snapshot", "nodelocal:", "169.254", "memory.available"},
		},
		"Cilium in kube-proxy's place": {
			site: site{servers: "cni: [multus, cilium]\ndisable-kube-proxy: true\ndisable: rke2-ingress-nginx,rke2-metrics-server"},
			want: []string{`"multus"`, `"cilium"`, "disable-kube-proxy: true", `"none"`, `"rke2-metrics-server"`},
			not:  []string{"rke2-cilium-config", "proxy-mode"},
		},
		"Calico keeps its pools even without values of its own": {
			site: site{servers: "cni: calico\ncluster-cidr: 10.233.64.0/18\nkube-proxy-arg: [proxy-mode=ipvs, ipvs-strict-arp=true]",
				agents: "kube-proxy-arg: [--proxy-mode=ipvs]"},
			want: []string{"proxy-mode=ipvs", "ipvs-strict-arp=true"}, not: []string{"ipPools"},
		},
		"dual stack": {
			site: site{
				servers: "cluster-cidr: 10.42.0.0/16,fd00:42::/56\nservice-cidr: 10.43.0.0/16,fd00:43::/112\n" +
					"kube-controller-manager-arg: [node-cidr-mask-size-ipv4=23]",
				own: map[string]string{
					"s1": "node-ip: 192.0.2.1,2001:db8::1", "s2": "node-ip: 192.0.2.2,2001:db8::2", "s3": "node-ip: 192.0.2.3,2001:db8::3",
					"a1": "node-ip: 192.0.2.4,2001:db8::4", "a2": "node-ip: 192.0.2.5,2001:db8::5",
				},
			},
			want: []string{`"10.42.0.0/16,fd00:42::/56"`, `"10.43.0.10,fd00:43::a"`, `"192.0.2.1,2001:db8::1"`, "ipv4=23", "ipv6=64"},
		},
		"v1.36 runs the ingress that it had": {
			site: site{minor: 36, charts: observe.Charts{Deployed: []string{"rke2-ingress-nginx"}}},
			want: []string{`"ingress-nginx"`}, not: []string{"traefik", "security-responder"},
		},
		"host names are not the inventory's": {
			site: site{hostname: func(host string) string { return "VM-" + host }, own: map[string]string{"a2": "node-name: a2"}},
			want: []string{`node-name: "vm-s1"`},
		},
		"every node has its host's name": {
			site: site{hostname: func(host string) string { return "vm-" + host }},
			want: []string{`node-name: "vm-s1"`}, not: []string{"host_vars"},
		},
		"one agent is unlike the other": {
			site: site{
				agents: "server: https://vip.example:9345\nnode-label: [tier=web]",
				own: map[string]string{"a1": "node-label+: [gpu=yes]\nnode-taint: [gpu=:NoSchedule]\ndata-dir: /data/rke2\n" +
					"node-external-ip: 203.0.113.4\nkubelet-arg: ['node-status-max-images={{5}}']"},
			},
			host: "a1", want: []string{"tier=web", "gpu=yes", "gpu:NoSchedule", "/data/rke2", "203.0.113.4", "{{5}}"},
		},
		"a shared key is on one server only": {
			site: site{own: map[string]string{"s2": "enable-servicelb: true\ntls-san: [s2.example]"}},
			want: []string{"enable-servicelb: true"}, not: []string{"- \"s2.example\""},
		},
		"hardening, swap and a kubelet drop-in": {
			site: site{servers: "profile: cis", agents: "profile: cis", files: map[string]string{
				"/proc/swaps": "Filename\n/swapfile file 1 0 -2\n",
				"/var/lib/rancher/rke2/agent/etc/kubelet.conf.d/10-own.conf": "systemReserved: {memory: 2Gi}\nshutdownGracePeriod: 30s",
			}},
			want: []string{
				`profile: "cis"`, "protect-kernel-defaults: true", "memory: 2Gi", "shutdownGracePeriod: 30s", "failSwapOn: false", "NoSwap",
			},
		},
		"own DNS cache and values": {
			site: site{
				servers: "kubelet-arg: [cluster-dns=169.254.20.10]", agents: "kubelet-arg: [cluster-dns=169.254.20.10]",
				charts: observe.Charts{Configured: []string{"rke2-coredns", "rke2-metrics-server"}},
			},
			want: []string{"cluster-dns=169.254.20.10"}, not: []string{"HelmChartConfig", "169.254.25.10"},
		},
		"secrets are named, not printed": {
			site: site{
				servers: "etcd-s3: true\netcd-s3-bucket: b\netcd-s3-secret-key: live-secret",
				files: map[string]string{rke2.RegistriesPath: "mirrors: {quay.io: {endpoint: ['https://q.example']}}\n" +
					"configs: {q.example: {auth: {username: u, password: live-secret}}}"},
				vars: "docker_image_repo: hub.example/hub\nvault_etcd_s3_secret_key: from-vault\nvault_q_example_password: from-vault-too",
			},
			want: []string{`etcd-s3-secret-key: "from-vault"`, "password: from-vault-too", "https://q.example", "hub.example"},
			not:  []string{"live-secret"},
		},
		"a proxy's exceptions": {
			site: site{vars: "https_proxy: http://p.example:3128", files: map[string]string{
				"/etc/default/rke2-server": "HTTP_PROXY=http://p.example:3128\nNO_PROXY=.corp,10.0.0.0/8\n",
			}},
			want: []string{`HTTP_PROXY="http://p.example:3128"`, ".corp"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			lines, cluster := c.adopt(t)
			if c.host == "" {
				c.host = "s1"
			}
			files := rendered(t, cluster, c.host)
			for _, want := range c.want {
				if !strings.Contains(files, want) {
					t.Errorf("%s is missing from:\n%s", want, files)
				}
			}
			for _, not := range c.not {
				if strings.Contains(files+lines, not) {
					t.Errorf("%s is in the lines, or in:\n%s", not, files)
				}
			}
		})
	}
}

// A new default in the contract must get its line, or adoption would apply it unasked.
func TestNoDefaultSlipsIn(t *testing.T) {
	_, cluster := site{}.adopt(t)
	_, files, _ := strings.Cut(rendered(t, cluster, "s1"), rke2.Header)
	var keys []string
	for _, match := range regexp.MustCompile(`(?m)^([a-zA-Z-]+):|^  - "([a-z0-9-]+)=`).FindAllStringSubmatch(files, -1) {
		keys = append(keys, match[1]+match[2])
	}
	want := strings.Fields(
		`cluster-cidr cluster-dns cluster-domain cni disable ingress-controller kube-controller-manager-arg node-cidr-mask-size-ipv4
		kube-proxy-arg proxy-mode kubelet-arg v node-ip node-name node-taint protect-kernel-defaults service-cidr tls-san token
		apiVersion evictionHard failSwapOn kind kubeReserved shutdownGracePeriod shutdownGracePeriodCriticalPods systemReserved`)
	if !slices.Equal(keys, want) {
		t.Errorf("an adopted server gets %v, want %v", keys, want)
	}
}

func TestWhatTheInventorySetsIsWanted(t *testing.T) {
	s := site{
		servers: "etcd-snapshot-retention: 3", vars: "kube_proxy_mode: ipvs\nrke2_etcd_snapshot_retention: 7\nkube_network_plugin: cilium",
	}
	comparison, _ := s.compare(t, s.inventory(t))
	if want := []string{
		"kube_proxy_mode goes from iptables to ipvs", "etcd-snapshot-retention goes from 3 to 7",
	}; !slices.Equal(comparison.Changes, want) {
		t.Errorf("changes: %q", comparison.Changes)
	}
	if lines := comparison.Lines.String(); strings.Contains(lines, "kube_proxy_mode") ||
		!strings.Contains(lines, "# this replaces the value at a.yml:3\nkube_network_plugin: canal\n") {
		t.Errorf("only a fixed value overrules the inventory:\n%s", lines)
	}
}

func TestObstacles(t *testing.T) {
	s := site{
		own:   map[string]string{"a1": "private-registry: /etc/own.yaml", "a2": "private-registry: " + rke2.RegistriesPath},
		files: map[string]string{"/etc/default/rke2-agent": "GOGC=50\n"}, vars: "http_proxy: http://p.example",
	}
	comparison, _ := s.compare(t, s.inventory(t))
	if got := strings.Join(comparison.Obstacles, "\n"); len(comparison.Obstacles) != 3 ||
		!strings.Contains(got, "a1: it runs with private-registry") || !strings.Contains(got, "also sets GOGC") {
		t.Errorf("obstacles:\n%s", got)
	}
}
