package scenarios

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

const roleToken = "marker-token-of-the-role"

// oldRepository is what the user of an Ansible role for RKE2 has. In its texts, $NAME stands for what only the lab knows.
type oldRepository struct {
	role  string
	files map[string]string
	// ansibleArgs and agentName are those of the role's run.
	ansibleArgs []string
	agentName   string
}

const roleManifest = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: from-the-role, namespace: default}\ndata: {a: b}\n"

func TestImportLablabs(t *testing.T) {
	t.Parallel()
	role := namedBy(t, "E2E_LABLABS_ROLE", "a checkout of lablabs/ansible-role-rke2")
	installer, err := os.ReadFile(namedBy(t, "E2E_RKE2_INSTALLER", "RKE2's install.sh"))
	if err != nil {
		t.Fatal(err)
	}
	c := startForAnsible(t)
	for _, host := range c.Hosts() {
		c.WriteFile(host, "/root/install.sh", string(installer))
	}
	takeOver(c, oldRepository{role: role, agentName: "worker-a", files: map[string]string{
		"inventory/hosts.ini": "[masters]\nserver1 ansible_host=$SERVER\n[workers]\nagent1 ansible_host=$AGENT rke2_node_name=worker-a\n" +
			"[k8s_cluster:children]\nmasters\nworkers\n",
		"inventory/group_vars/all/vault.yml": "rke2_token: " + roleToken + "\n",
		"inventory/group_vars/all/rke2.yml": `rke2_version: $VERSION
rke2_cni: [$CNI]
rke2_cluster_cidr: [10.52.0.0/16]
rke2_service_cidr: [10.53.0.0/16]
rke2_disable: [rke2-snapshot-controller, rke2-snapshot-controller-crd]
site_domain: example.org
rke2_additional_sans: ["k8s.{{ site_domain }}"]
rke2_server_options: ['write-kubeconfig-mode: "0640"', "etcd-snapshot-retention: 9", "node-ip: {{ ansible_host }}"]
rke2_kubelet_arg: [max-pods=200]
rke2_custom_registry_mirrors: [{name: registry.example.org, endpoint: ["https://mirror.example.org"]}]
rke2_ingress_nginx_values: {controller: {config: {use-forwarded-headers: "true"}}}
rke2_environment_options: [GOGC=90]
`,
		"inventory/group_vars/masters.yml": "rke2_custom_manifests: [manifests/own.yaml]\n",
		"inventory/group_vars/workers.yml": "k8s_node_label: [rack=r7]\nrke2_agent_node_taints: ['gpu=true:PreferNoSchedule']\n",
		"manifests/own.yaml":               roleManifest,
		"site.yml": `- hosts: k8s_cluster
  become: true
  environment: {INSTALL_RKE2_ARTIFACT_URL: "{{ rke2_artifact_url }}"}
  vars: {rke2_install_bash_url: "file:///root/install.sh", rke2_kube_apiserver_args: [event-ttl=2h]}
  roles: [rke2]
`,
	}})
}

func TestImportRKE2Ansible(t *testing.T) {
	t.Parallel()
	old := oldRepository{
		role:      filepath.Join(namedBy(t, "E2E_RKE2_ANSIBLE", "a checkout of rancherfederal/rke2-ansible 2.x"), "roles", "rke2"),
		agentName: "agent1",
		files: map[string]string{
			"inventory/hosts.yml": `rke2_cluster:
  children:
    rke2_servers: {hosts: {server1: {ansible_host: $SERVER}}}
    rke2_agents:
      hosts:
        agent1: {ansible_host: $AGENT, host_rke2_config: {node-label: [rack=r7], node-taint: ['gpu=true:PreferNoSchedule']}}
`,
			"inventory/group_vars/all/vault.yml": "vault_token: " + roleToken + "\n",
			"inventory/group_vars/all/rke2.yml": `site_arch: "{{ 'arm64' if ansible_architecture == 'aarch64' else 'amd64' }}"
rke2_install_tarball_url: $MIRROR/$VERSION/rke2.linux-{{ site_arch }}.tar.gz
rke2_kubernetes_api_server_host: $SERVER
rke2_registry_config_file_path: "{{ playbook_dir }}/files/registries.yaml"
cluster_rke2_config: {token: "{{ vault_token }}", kubelet-arg: [max-pods=200]}
`,
			"inventory/group_vars/rke2_servers.yml": `rke2_audit_policy_config_file_path: "{{ playbook_dir }}/files/audit.yaml"
rke2_manifest_config_post_run_directory: "{{ playbook_dir }}/manifests"
group_rke2_config:
  cni: [$CNI]
  tls-san: [k8s.example.org]
  audit-policy-file: /etc/rancher/rke2/audit-policy.yaml
  kubelet-arg: [image-gc-high-threshold=90]
  write-kubeconfig-mode: "0640"
`,
			"files/registries.yaml": "mirrors:\n  registry.example.org:\n    endpoint: [https://mirror.example.org]\n",
			"files/audit.yaml":      "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: None}]\n",
			"manifests/own.yaml":    roleManifest,
			"site.yml":              "- {hosts: all, become: true, roles: [rke2]}\n",
		},
	}
	c := startForAnsible(t)
	if !harness.Real {
		// The role learns a node's name from the kubelet's metrics, and links to crictl's settings. The stand-in has neither.
		old.ansibleArgs = []string{"-e", `{"check_node_ready_ignore_errors": true, "check_node_ready_retries": 1, ` +
			`"check_node_ready_delay": 1, "kubelet_node_name": ["server1"]}`}
		c.WriteFile("server1", dataDir+"/agent/etc/crictl.yaml", "")
	}
	takeOver(c, old)
}

func namedBy(t *testing.T, variable, what string) string {
	if os.Getenv(variable) == "" {
		t.Skipf("%s does not name %s; see make test-roles", variable, what)
	}
	return os.Getenv(variable)
}

func startForAnsible(t *testing.T) *harness.Cluster {
	if _, err := exec.LookPath("ansible-playbook"); err != nil {
		t.Fatal(err)
	}
	c := harness.Start(t, harness.Shape{Servers: 1, Agents: 1, Python: true})
	c.Lab()
	return c
}

// build writes the repository into the working folder, and runs its playbook.
func (old oldRepository) build(t *testing.T, c *harness.Cluster) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	access, err := os.ReadFile(filepath.Join(c.Inventory(), "group_vars/all/lab.yml"))
	must(err)
	old.files["inventory/group_vars/all/lab.yml"], old.files["password"] = string(access), "open sesame\n"
	fill := strings.NewReplacer("$SERVER", c.Address("server1"), "$AGENT", c.Address("agent1"), "$VERSION", harness.Older,
		"$CNI", c.CNI("canal"), "$MIRROR", mirror)
	for name, text := range old.files {
		must(os.MkdirAll(filepath.Dir(filepath.Join(c.Home, name)), 0o755))
		must(os.WriteFile(filepath.Join(c.Home, name), []byte(fill.Replace(text)), 0o644))
	}
	must(os.Mkdir(filepath.Join(c.Home, "roles"), 0o755))
	must(os.Symlink(old.role, filepath.Join(c.Home, "roles", "rke2")))
	sockets, err := os.MkdirTemp("", "role-") // a socket's path must be short
	must(err)
	defer os.RemoveAll(sockets)
	// rke2-ansible has conditions that are no booleans, which Ansible refuses since 2.19.
	options := harness.Options{Env: []string{
		"ANSIBLE_PIPELINING=1", "ANSIBLE_SSH_CONTROL_PATH_DIR=" + sockets, "ANSIBLE_ALLOW_BROKEN_CONDITIONALS=1", "LC_ALL=C.UTF-8",
		"ANSIBLE_VAULT_PASSWORD_FILE=password", "ANSIBLE_DEPRECATION_WARNINGS=0", "ANSIBLE_DISPLAY_SKIPPED_HOSTS=0",
	}}
	for _, argv := range [][]string{
		{"ansible-vault", "encrypt", "inventory/group_vars/all/vault.yml"},
		append([]string{"ansible-playbook", "-i", "inventory", "site.yml"}, old.ansibleArgs...),
	} {
		if result := c.StartProgram(options, argv...).Wait(); result.Code != 0 {
			t.Fatalf("%s: exit %d", argv[0], result.Code)
		}
	}
	c.AwaitReadyNodes("server1", old.agentName)
	charts := []string{"rke2-coredns", "rke2-runtimeclasses"}
	for _, chart := range []string{"rke2-metrics-server", "rke2-ingress-nginx"} { // a build from source may lack these
		if !harness.Real || strings.Contains(c.Sh("server1", "ls "+dataDir+"/server/manifests"), chart+".yaml") {
			charts = append(charts, chart)
		}
	}
	c.Eventually("the role's manifest and the charts are applied", func() error {
		_, err := c.TryKubectl("", "get", "configmap/from-the-role")
		if err == nil {
			_, err = c.TryKubectl("", append([]string{"-n", "kube-system", "get", "helmchart"}, charts...)...)
		}
		return err
	})
}

func takeOver(c *harness.Cluster, old oldRepository) {
	drover := func(t *testing.T, c *harness.Cluster, code int, inventory string, args ...string) harness.Result {
		t.Helper()
		result := c.StartDrover(harness.Options{NoInventory: true}, append(args, "-i", inventory, "--vault-password-file", "password")...).Wait()
		if result.Code != code || strings.Contains(result.Output(), roleToken) {
			t.Fatalf("drover %s: exit %d; want %d, and no token in the output", args[0], result.Code, code)
		}
		return result
	}
	const imported = "new/inventory"
	nodes := []string{"server1", old.agentName}
	c.Step("the role builds a cluster", old.build)
	c.Step("its inventory is imported, and the token stays encrypted", func(t *testing.T, c *harness.Cluster) {
		mustContain(t, drover(t, c, 3, "inventory", "validate").Stderr, "drover import")
		drover(t, c, 0, "inventory", "import", "--playbook", "site.yml", "--out", "new")
		err := filepath.WalkDir(filepath.Join(c.Home, "new"), func(path string, _ fs.DirEntry, err error) error {
			if content, _ := os.ReadFile(path); strings.Contains(string(content), roleToken) {
				t.Errorf("%s holds the token", path)
			}
			return err
		})
		if err != nil {
			t.Error(err)
		}
	})
	c.Step("it is taken over with the restarts that the plan announces, and runs as it did", func(t *testing.T, c *harness.Cluster) {
		state, flags := roleState(c), flagsOfNodes(t, c, nodes)
		var plan string
		untouched(t, c, func() { plan = drover(t, c, 0, imported, "plan", "-o", "json").Stdout })
		restartsOnly(t, c, announcedRestarts(t, plan), func() { drover(t, c, 0, imported, "converge") })
		nowRunning(t, c, nodes[:1], old.agentName)
		if after := roleState(c); after != state {
			t.Errorf("the cluster was:\n%s\nand is:\n%s", state, after)
		}
		after := flagsOfNodes(t, c, nodes)
		for _, flag := range harness.Changed(flags, after) {
			if !idleFlag.MatchString(flag) {
				t.Errorf("%s: before %t, after %t", flag, flags[flag], after[flag])
			}
		}
		untouched(t, c, func() { drover(t, c, 0, imported, "converge") })
	})
	c.Step("drover upgrades it", func(t *testing.T, c *harness.Cluster) {
		drover(t, c, 0, imported, "upgrade", "-e", "rke2_version="+harness.Stable)
		nowRunning(t, c, nodes[:1], old.agentName)
		if got := c.Kubectl("get", "nodes", "-o", "jsonpath={..kubeletVersion}"); strings.Count(got, harness.Stable) != len(nodes) {
			t.Errorf("the Nodes run %s", got)
		}
		c.Kubectl("get", "configmap/from-the-role")
	})
}

// roleState is what must outlast the takeover. A chart that was uninstalled and installed again would have another UID.
func roleState(c *harness.Cluster) string {
	state := c.Kubectl("get", "nodes,helmcharts,helmchartconfigs", "-A", "-o", `jsonpath={range .items[*]}{.metadata.name} {.metadata.uid} `+
		`{.metadata.labels} {.spec.taints} {.spec.podCIDR} {.status.addresses} {.status.allocatable.cpu} {.status.allocatable.memory} `+
		`{.status.allocatable.pods} {.spec.set} {.spec.valuesContent}{"\n"}{end}`) +
		fmt.Sprint(c.CAHashes()) + c.Sh("server1", "cd "+dataDir+"/server && sha256sum token db/etcd/name")
	for _, host := range c.Hosts() {
		state += "\n" + c.Sh(host, `hostname; grep -o 'https://mirror[a-z.]*' /etc/rancher/rke2/registries.yaml
grep -hs level /etc/rancher/rke2/audit-policy.yaml
for pid in $(systemctl show -p MainPID --value rke2-server rke2-agent); do grep -szh ^GOGC= /proc/$pid/environ; done; :`)
	}
	return state
}

// idleFlag matches the flags whose coming or going changes nothing: RKE2's defaults spelled out, and what roleState sees.
// An agent lists the ranges that it is given, and skips them.
var idleFlag = regexp.MustCompile(`^worker-a: --(cluster|service)-cidr |: --(` + strings.Join([]string{
	`(server|token|node-name|node-ip|node-label|node-taint) .*`, `cluster-dns 10.[45]3.0.10`, `tls-san (server1|[0-9.]+)`,
	`data-dir /var/lib/rancher/rke2`, `cluster-domain cluster.local`, `cluster-cidr 10.42.0.0/16`, `service-cidr 10.43.0.0/16`,
	`ingress-controller ingress-nginx`, `snapshotter overlayfs`, `protect-kernel-defaults false`, `kubelet-arg v=0`,
	`kube-proxy-arg proxy-mode=iptables`, `kube-controller-manager-arg node-cidr-mask-size-ipv4=24`,
}, "|") + `)$`)

// flagsOfNodes holds "NODE: --flag value" for all that the nodes last started with.
func flagsOfNodes(t *testing.T, c *harness.Cluster, nodes []string) map[string]bool {
	flags := map[string]bool{}
	for _, node := range nodes {
		var args []string
		if err := json.Unmarshal([]byte(runningArgs(c, node)), &args); err != nil {
			t.Fatal(err)
		}
		for pair := range slices.Chunk(args[1:], 2) {
			flags[node+": "+strings.Join(pair, " ")] = true
		}
	}
	return flags
}

// announcedRestarts lists, sorted, the hosts that a plan in JSON restarts.
func announcedRestarts(t *testing.T, text string) (hosts []string) {
	var plan struct{ Tasks []struct{ Kind, Host string } }
	if err := json.Unmarshal([]byte(text), &plan); err != nil {
		t.Fatal(err)
	}
	for _, task := range plan.Tasks {
		if task.Kind == "restart" {
			hosts = append(hosts, task.Host)
		}
	}
	slices.Sort(hosts)
	return hosts
}
