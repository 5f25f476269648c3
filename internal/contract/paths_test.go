package contract

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/inventory"
)

// inBothOrders translates a repository with -i common -i prod and the other way round, from its own folder.
func inBothOrders(t *testing.T, content files, check func(t *testing.T, translation *Translation, root string)) {
	t.Helper()
	root := t.TempDir()
	all := files{"prod/hosts": smallCluster, "common/group_vars/etcd.yml": ""}
	maps.Copy(all, content)
	for name, text := range all {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o644))
	}
	t.Chdir(root)
	for _, sources := range [][]string{{"common", "prod"}, {"prod", "common"}} {
		inv, err := inventory.Load(inventory.Options{
			Sources: sources, Ignore: []string{"files", "credentials", "artifacts", "kept"}, Derived: DerivedGroups(), KnownGroups: KnownGroups(),
		})
		must(t, err)
		t.Run(sources[0]+" first", func(t *testing.T) { check(t, Translate(inv, Observed{}), root) })
	}
}

func configMap(name string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}"
}

func TestAPathStartsAtTheInventoryThatNamesIt(t *testing.T) {
	inBothOrders(t, files{
		"common/group_vars/all.yml": `
shared: [{name: a, manifests: files/a.yaml}, {name: c, manifests: "files/{{ site }}.yaml"}]
shared_hooks: [{name: theirs, at: prepare, local: true, script: files/hook.sh}]
rke2_addons: "{{ shared + own }}"
rke2_artifact_dir: files/releases
ansible_ssh_private_key_file: files/key
greeting: "{{ lookup('file', 'greeting') }}"`,
		"prod/group_vars/all.yml": `
site: c
own: [{name: b, manifests: files/b.yaml}, {name: d, manifests: files/d.yaml}]
rke2_files: [{dest: /etc/motd, src: files/motd}, {dest: /etc/greeting, content: "{{ greeting }}"}]
rke2_hooks: "{{ shared_hooks + [{'name': 'ours', 'at': 'prepare', 'local': true, 'run': 'true'}] }}"`,
		"common/files/a.yaml": configMap("a"), "prod/files/b.yaml": configMap("b"), "common/files/c.yaml": configMap("c"),
		// Where the first source's paths have started so far.
		"common/files/d.yaml": configMap("d"),
		"common/files/motd":   "common", "prod/files/motd": "prod", "common/files/greeting": "hello",
		"common/files/hook.sh": "true", "common/files/releases/x": "", "common/files/key": "",
	}, func(t *testing.T, translation *Translation, root string) {
		must(t, translation.Refusal())
		c := translation.Cluster
		site := c.Nodes[0].Site
		equal(t, "add-ons", len(c.Addons), 4)
		equal(t, "files", []string{string(site.Files[0].Content), string(site.Files[1].Content)}, []string{"prod", "hello"})
		equal(t, "paths", []string{site.Hooks[0].LocalDir, site.Hooks[1].LocalDir, c.Release.ArtifactDir, c.Nodes[0].Access.KeyFile},
			[]string{root + "/common", root + "/prod", root + "/common/files/releases", root + "/common/files/key"})
	})
}

func TestAnAddonWithTwoMeaningsIsRefused(t *testing.T) {
	inBothOrders(t, files{
		"prod/group_vars/all.yml": "rke2_addons: [{name: a, manifests: files/a.yaml}]",
		"common/files/a.yaml":     configMap("old"), "prod/files/a.yaml": configMap("new"),
	}, func(t *testing.T, translation *Translation, _ string) {
		if strings.HasSuffix(t.Name(), "prod_first") {
			equal(t, "the object", translation.Cluster.Addons[0].Objects[0].Ref().Name, "new")
		} else {
			wantFindings(t, "common first", translation, "refusal .*can mean each of .*prod/files/a.yaml and .*common/files/a.yaml")
		}
	})
}

func TestCredentialsGoWithTheHostsUnlessTheyAreKeptElsewhere(t *testing.T) {
	const machines = "server1\nagent1\n"
	for name, c := range map[string]struct {
		content        files
		want, findings string
	}{
		"a new cluster":             {files{}, "prod/credentials", ""},
		"common lists the machines": {files{"common/hosts": machines}, "prod/credentials", ""},
		"a relative folder":         {files{"common/group_vars/all.yml": "credentials_dir: kept"}, "prod/kept", ""},
		"a token in common": {
			files{"common/hosts": machines, "common/credentials/rke2_token": "t"}, "common/credentials", "warning .*belong in .*prod/credentials",
		},
		"a token in the working folder": {
			files{"common/group_vars/all.yml": "credentials_dir: kept", "kept/rke2_token": "t"}, "kept", "warning .*belong in .*prod/kept",
		},
		"another token in common": {
			files{"common/credentials/rke2_token": "t", "prod/credentials/rke2_token": "u"}, "prod/credentials", "warning .*the first is taken",
		},
		"two tokens with a claim": {
			files{"common/group_vars/all.yml": "credentials_dir: kept", "kept/rke2_token": "t", "prod/kept/rke2_token": "u"},
			"kept", "refusal .*either could be",
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBothOrders(t, c.content, func(t *testing.T, translation *Translation, root string) {
				local := translation.Cluster.Local
				equal(t, "credentials", strings.TrimPrefix(local.CredentialsDir, root+"/"), c.want)
				equal(t, "artifacts", local.ArtifactsDir, root+"/prod/artifacts")
				wantFindings(t, name, translation, c.findings)
			})
		})
	}
}

func TestStrictRefusesJustWhatNothingReads(t *testing.T) {
	inBothOrders(t, files{
		"common/group_vars/all.yml": `
kubelet_max_pod: 1
acme_emial: a
ansible_usr: root
ansible_python_interpreter: auto
in_a_comment: 1
_anchors: {}
dashboard_enabled: false
size_large: 200
in_a_dead_branch: 1
in_a_file: 1
in_a_disabled_file: 1
kubelet_max_pods: "{{ lookup('vars', 'size_' ~ 'large') if true else in_a_dead_branch }}"
rke2_addons: [{name: a, manifests: files/a.yaml.j2}, {name: b, manifests: files/b.yaml.j2, enabled: false}]`,
		"common/files/a.yaml.j2": "{# in_a_comment #}" + configMap("a{{ in_a_file }}{{ acme_email | default('') }}"),
		"common/files/b.yaml.j2": "{{ in_a_disabled_file }}",
	}, func(t *testing.T, translation *Translation, _ string) {
		must(t, translation.Refusal())
		translation.RefuseUnread()
		var got []string
		for _, f := range translation.Findings {
			got = append(got, fmt.Sprint(f.Severity, " ", f.Variable, " ", strings.TrimPrefix(strings.Split(f.Instead, ".")[0], "Did you mean ")))
		}
		equal(t, "findings", got, []string{
			"refusal acme_emial acme_email?", "refusal ansible_usr ansible_user?", "refusal in_a_comment Remove it",
			"refusal kubelet_max_pod kubelet_max_pods?",
		})
	})
}

func TestOnlyWhatWouldHaveHadAnEffectIsRefused(t *testing.T) {
	const byFact = "bin_dir: \"/usr/{{ 'local/bin' if ansible_distribution != 'Example' else 'bin' }}\"\n"
	for _, vars := range []string{
		byFact + `kube_script_dir: "{{ bin_dir }}/kubernetes-scripts"`, "kubeadm_ignore_preflight_errors: [SystemVerification]",
		`kube_owner: "{{ ansible_user_id }}"`, "typha_enabled: true",
	} {
		wantFindings(t, vars, withVars(t, vars), "")
	}
	for setting, feature := range map[string]string{
		"peers: [{name: vpn}]":               "peer_with_router: true",
		"global_as_num: 65000":               "calico_network_backend: bird",
		"local_as: 65000":                    "calico_ipip_mode: Always",
		"typha_replicas: 3":                  "typha_enabled: true",
		"etcd_events_data_dir: /srv":         "etcd_events_cluster_enabled: true",
		"kubelet_secure_addresses: any":      "kubelet_systemd_hardening: true",
		"kubelet_tracing_endpoint: a:1":      "kubelet_tracing: true",
		"containerd_tracing_endpoint: a:1":   "containerd_tracing_enabled: true",
		"nodelocaldns_second_health_port: 1": "enable_nodelocaldns_secondary: true",
		"kube_encryption_resources: [pods]":  "kube_encrypt_secret_data: true",
	} {
		off := withVars(t, setting)
		wantFindings(t, setting, off, "")
		equal(t, setting, len(off.With(Inactive)), 1)
		wantFindings(t, feature, withVars(t, setting+"\n"+feature), "refusal")
	}
	inv := load(t, files{"hosts": smallCluster, "group_vars/all.yml": `kube_config_dir: "/etc/{{ ansible_hostname }}"`})
	wantFindings(t, "offline", Translate(inv, Observed{}), "")
	// The server is away, and the agent's facts show that the value is not the default.
	reached := Translate(inv, Observed{Facts: map[string]spec.Facts{"agent1": {Hostname: "agent1"}}})
	wantFindings(t, "with facts", reached, "refusal .*kube_config_dir")
}
