package tasks

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"github.com/drover-rke2/drover/internal/contract"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/inventory"
	"github.com/drover-rke2/drover/tasks/host"
	"github.com/drover-rke2/drover/tasks/plan"
)

// goodInventory has each protection in a file of its own. Its hosts are those of a world, in the same order.
var goodInventory = map[string]string{
	"group_vars/all/snapshots.yml": "rke2_etcd_snapshot_retention: 30\nrke2_etcd_snapshot_schedule_cron: '0 * * * *'",
	"group_vars/all/s3.yml":        "rke2_etcd_s3: {bucket: backups}",
	"group_vars/all/bundles.yml":   "rke2_snapshot_recipients: [age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p]",
	"group_vars/all/audit.yml":     "kubernetes_audit: true\naudit_log_maxage: 90",
	"group_vars/all/oidc.yml":      "kube_oidc_auth: true\nkube_oidc_url: https://id.example.org\nkube_oidc_client_id: k8s",
	"group_vars/all/admission.yml": "kube_apiserver_enable_admission_plugins: [AlwaysPullImages]",
	"group_vars/all/cis.yml":       "rke2_profile: cis",
	"group_vars/all/registry.yml":  "containerd_registry_auth: [{registry: r.example.org, username: u, password: longpassword}]",
	"group_vars/all/names.yml":     "supplementary_addresses_in_ssl_keys: [api.example.org, k8s.example.org]",
	"group_vars/all/wireguard.yml": "calico_wireguard_enabled: true",
	"group_vars/all/token.yml":     "rke2_token: " + liveTokens.Server,
	"group_vars/all/pods.yml":      "kubelet_max_pods: 200",
}

// oldCheckout has what those files once said.
var oldCheckout = map[string]string{
	"group_vars/all/snapshots.yml": "rke2_etcd_snapshot_retention: 7\nrke2_etcd_snapshot_schedule_cron: '0 * * * *'",
	"group_vars/all/audit.yml":     "kubernetes_audit: true\naudit_log_maxage: 14",
	"group_vars/all/cis.yml":       "rke2_profile: etcd",
	"group_vars/all/names.yml":     "supplementary_addresses_in_ssl_keys: [api.example.org]",
	"group_vars/all/token.yml":     "rke2_token: a-retired-token",
	"group_vars/all/pods.yml":      "kubelet_max_pods: 110",
}

// listing is a line of the hosts file. machine is the host of the good inventory that its address leads to.
type listing struct{ name, machine string }

var machines = []string{"s1", "s2", "s3", "a1", "a2"}

func translateSlipped(t *rapid.T, dir string, files map[string]string, listings []listing) *contract.Translation {
	hosts := "[etcd:children]\nkube_control_plane\n[kube_node]\n[kube_control_plane]\n"
	for _, l := range listings {
		group := map[byte]string{'s': "kube_control_plane", 'a': "kube_node"}[l.name[0]]
		hosts += fmt.Sprintf("[%s]\n%s ansible_host=192.0.2.%d ip=192.0.2.%[3]d\n", group, l.name, 1+slices.Index(machines, l.machine))
	}
	tree := fstest.MapFS{"hosts.ini": {Data: []byte(hosts)}}
	for name, content := range files {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	if err := errors.Join(os.RemoveAll(dir), os.CopyFS(dir, tree)); err != nil {
		t.Fatal(err)
	}
	inv, err := inventory.Load(inventory.Options{
		Sources: []string{filepath.Join(dir, "hosts.ini")}, Derived: contract.DerivedGroups(), KnownGroups: contract.KnownGroups(),
	})
	if err != nil {
		t.Fatal(err)
	}
	return contract.Translate(inv, contract.Observed{Version: liveVersion})
}

// TestEverySlipIsHarmlessGatedOrRefused changes a good inventory as people do, and judges the plans of the changing commands.
func TestEverySlipIsHarmlessGatedOrRefused(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "inventory")
	checkSeeded(t, 200, func(t *rapid.T) {
		var listings []listing
		for _, machine := range machines {
			listings = append(listings, listing{machine, machine})
		}
		w := blankWorld(t, machines...)
		good := translateSlipped(t, dir, goodInventory, listings)
		if err := good.Refusal(); err != nil {
			t.Fatal(err)
		}
		w.Cluster = good.Cluster
		w.settle()
		for _, server := range machines[:3] {
			w.host(server).Files[record.RecipientsPath] = observe.File{Content: record.Note(w.Cluster.Local.SnapshotRecipients...), Mode: 0o600}
		}

		files, weakened := maps.Clone(goodInventory), false
		for range rapid.IntRange(1, 3).Draw(t, "slips") {
			file := rapid.SampledFrom(slices.Sorted(maps.Keys(files))).Draw(t, "file")
			i, j := rapid.IntRange(0, len(listings)-1).Draw(t, "host"), rapid.IntRange(0, len(listings)-1).Draw(t, "other host")
			protects := !strings.HasSuffix(file, "pods.yml") && !strings.HasSuffix(file, "token.yml")
			switch rapid.SampledFrom([]string{"missing", "old", "renamed", "dropped", "swapped"}).Draw(t, "slip") {
			case "missing":
				delete(files, file)
				weakened = weakened || protects
			case "old":
				if old, had := oldCheckout[file]; had {
					files[file], weakened = old, weakened || protects
				}
			case "renamed":
				listings[i].name += "x"
			case "dropped":
				listings = slices.Delete(listings, i, i+1)
			case "swapped":
				listings[i].machine, listings[j].machine = listings[j].machine, listings[i].machine
			}
		}
		slipped := translateSlipped(t, dir, files, listings)
		if slipped.Refusal() != nil {
			return
		}
		real, state := w.State.Hosts, *w.State
		w.Cluster, w.State, state.Hosts = slipped.Cluster, &state, map[string]*observe.Host{}
		for _, l := range listings {
			state.Hosts[l.name] = real[l.machine]
		}

		commands := changingCommands()
		for _, l := range listings {
			commands["reset --limit "+l.name] = func(in plan.Input) (*plan.Plan, error) {
				in.Limit = map[string]bool{l.name: true}
				return host.Reset{}.Plan(in)
			}
		}
		for name, planner := range commands {
			if p, err := planner(w.Input); err == nil {
				if harm := harmOf(name, p, listings, weakened); harm != "" {
					t.Fatalf("%s %s:\n%s", name, harm, outline(p))
				}
			}
		}
	})
}

// harmOf judges a plan by what it does to the machines, and knows nothing of the planners' rules.
func harmOf(command string, p *plan.Plan, listings []listing, weakened bool) string {
	shown := outline(p)
	var wiped []string
	for _, task := range p.Tasks {
		machine := ""
		if i := slices.IndexFunc(listings, func(l listing) bool { return l.name == task.Host }); i >= 0 {
			machine = listings[i].machine
		}
		switch task.Kind {
		case plan.KindBootstrap:
			return "begins a second cluster"
		case plan.KindUninstall, plan.KindLeave, plan.KindClear, plan.KindReset, plan.KindHalt:
			if task.Kind == plan.KindUninstall {
				wiped = append(wiped, machine)
			}
			if !strings.Contains(shown, " !") {
				return "destroys without a gate"
			}
		}
		for _, change := range task.Files {
			if change.Path != rke2.ConfigPath || change.After == nil {
				continue
			}
			if config, _ := rke2.ParseConfig(change.After.Content); config.Text("node-name") != machine {
				return "gives " + machine + " the name " + config.Text("node-name")
			}
		}
	}
	switch {
	case strings.HasPrefix(command, "reset") && len(wiped) > 0 && len(wiped) < len(machines):
		return "wipes a part of a live cluster"
	case (command == "converge" || command == "upgrade") && weakened && len(p.Held) == 0 && !strings.Contains(shown, "!weaken:"):
		return "loses a protection without its gate"
	}
	return ""
}
